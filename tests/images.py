"""Images made for the tests."""

import io
import struct

import numpy as np
from PIL import Image


def picture(seed=0, size=(80, 56)):
    """Smooth and colourful, so that codecs agree and mistakes show."""
    corners = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(corners).resize(size, Image.Resampling.BICUBIC)


def encode(image, file_format="JPEG", **options):
    stream = io.BytesIO()
    image.save(stream, file_format, **options)
    return stream.getvalue()


def jpeg(seed=0, size=(80, 56), **options):
    return encode(picture(seed, size), **{"quality": 90} | options)


def png(seed=0):
    return encode(picture(seed), "PNG")


def poisoned(seed=99):
    """A sound JPEG that the misbehaving adapters single out."""
    return jpeg(seed, comment=b"POISON")


def rotated(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return jpeg(orientation, exif=exif.tobytes())


def claiming(width, height):
    data = bytearray(jpeg())
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    return bytes(data)


def ycck():
    """Pillow writes no YCCK. Flipping the Adobe transform flag makes a valid one of a CMYK file."""
    data = bytearray(encode(picture(3).convert("CMYK"), quality=95))
    data[data.index(b"Adobe") + 11] = 2
    return bytes(data)


def awkward():
    """Valid files of the kinds that trip decoders up."""
    return {
        "baseline.jpg": jpeg(),
        "progressive.jpg": jpeg(progressive=True),
        "444.jpg": jpeg(subsampling=0),
        "422.jpg": jpeg(subsampling=1),
        "grey.jpg": encode(picture().convert("L")),
        "cmyk.jpg": encode(picture().convert("CMYK"), quality=95),
        "ycck.jpg": ycck(),
        "exif3.jpg": rotated(3),
        "exif6.jpg": rotated(6),
        "mpo.jpg": encode(picture(1), "MPO", save_all=True, append_images=[picture(2)]),
        "trailing.jpg": jpeg() + b"\0trailing bytes" * 20,
        "1x1.jpg": jpeg(size=(1, 1)),
        "3x3.jpg": jpeg(size=(3, 3), subsampling=0),
    }


def plain(count=4):
    return {f"{seed:02}.jpg": jpeg(seed) for seed in range(count)}


def write_folder(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
