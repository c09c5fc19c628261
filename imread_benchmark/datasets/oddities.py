"""What is unusual about a file, as far as its headers tell. Decoders disagree on most of these."""

import warnings
from collections.abc import Iterator

from PIL import Image

from imread_benchmark.datasets.descriptor import MAXIMUM_PIXELS, ItemDescriptor
from imread_benchmark.datasets.jpeg import JpegHeader

_ORIENTATION = 0x0112
_TINY_EDGE = 16

ODDITIES = {
    "unreadable": "cannot be read",
    "empty": "empty",
    "not-an-image": "neither a JPEG nor a PNG",
    "no-frame": "has no usable image header",
    "too-large": f"claims over {MAXIMUM_PIXELS:,} pixels",
    "truncated": "has no end marker, so it is probably cut short",
    "wrong-suffix": "its suffix is another format's",
    "deep": "more than 8 bits a sample",
    "cmyk": "CMYK or YCCK",
    "arithmetic": "arithmetic coding",
    "unusual-subsampling": "an unusual chroma subsampling",
    "exif-rotated": "EXIF asks for a rotation or a flip, which some libraries apply",
    "alpha": "has an alpha channel",
    "grey": "grey",
    "tiny": f"under {_TINY_EDGE} pixels on an edge",
    "trailing-data": "data after the image's end, such as an MPO's other frames",
    "duplicate": "the same bytes as an earlier file",
}
"""The gravest first."""


def oddities(
    name: str, data: bytes, descriptor: ItemDescriptor, header: JpegHeader | None
) -> Iterator[str]:
    if descriptor.format not in ("jpeg", "png"):
        yield "not-an-image" if data else "empty"
        return
    if not descriptor.pixels:
        yield "no-frame"
        return
    checks = {
        "too-large": descriptor.too_large,
        "wrong-suffix": name.lower().endswith(".png") != (descriptor.format == "png"),
        "deep": (descriptor.bits_per_sample or 8) > 8,
        "tiny": min(descriptor.width or 0, descriptor.height or 0) < _TINY_EDGE,
    }
    if header:
        usual = ("4:2:0", "4:2:2", "4:4:4", "gray")
        checks |= {
            "truncated": header.end is None,
            "cmyk": descriptor.components == 4,
            "arithmetic": bool(descriptor.arithmetic),
            "unusual-subsampling": descriptor.subsampling not in usual,
            "exif-rotated": _orientation(header.exif) in range(2, 9),
            "grey": descriptor.components == 1,
            "trailing-data": bool(header.end and data[header.end :].strip(b"\0")),
        }
    else:
        colour_type = data[25]
        checks |= {
            "truncated": data.rfind(b"\0\0\0\0IEND") < 0,
            "alpha": colour_type in (4, 6),
            "grey": colour_type in (0, 4),
        }
    yield from (kind for kind, holds in checks.items() if holds)


def _orientation(segment: bytes) -> object:
    if not segment:
        return None
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            exif.load(segment)
            return exif.get(_ORIENTATION)
    except Exception:  # damaged EXIF is common, and harms no pixel
        return None
