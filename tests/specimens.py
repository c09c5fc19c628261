"""One picture in every format and variant, with the pixels that were put into each file."""

import io

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from tests import images

RGB = np.array(images.picture(5, (64, 48)))
GREY = RGB[..., 0].copy()
RGBA = np.dstack([RGB, 255 - GREY // 2])
INDICES = np.array([0, 1, 2, 255], np.uint8)[GREY // 64]
PALETTE = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
TURN = [(274, "H", 1, 6, True)]


def deep(pixels):
    """In 16 bits, with lower bytes of their own."""
    return pixels.astype(np.uint16) << 8 | pixels[::-1]


def as_rgb(pixels):
    pixels = np.atleast_3d(pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    return pixels[..., [0, 0, 0] if pixels.shape[2] == 1 else [0, 1, 2]]


def saved(pixels, kind, **options):
    return images.encode(Image.fromarray(pixels), kind, **options)


def tiff(pixels, photometric="rgb", **options):
    tifffile.imwrite(stream := io.BytesIO(), pixels, photometric=photometric, **options)
    return stream.getvalue()


def pnm(values, white, comment=""):
    kind = "P5" if values.ndim == 2 else "P6"
    header = f"{kind}\n{comment}{values.shape[1]} {values.shape[0]}\n{white}\n"
    return header.encode() + values.astype(">u2" if white > 255 else "u1").tobytes()


def mask(kind="PNG"):
    image = Image.fromarray(INDICES)
    image.putpalette(PALETTE.tobytes())
    return images.encode(image, kind, **({"optimize": False} if kind == "GIF" else {}))


def exif(orientation):
    (found := Image.Exif())[274] = orientation
    return found


def large_text():
    (text := PngImagePlugin.PngInfo()).add_text("History", "x" * 2**21, zip=True)
    return text


def half_grey_jpeg(damage=b"\xff\xd9"):
    """Its scan stops half way, at the end marker or at a stray restart marker."""
    whole = images.jpeg(size=(128, 128))
    middle = (whole.index(b"\xff\xda") + len(whole)) // 2
    return whole[:middle] + damage + whole[middle + 2 :] * (damage != b"\xff\xd9")


def _stretched(pixels, white):
    """Values up to `white`, and what they are when white is the type's maximum."""
    values = np.rint(pixels / 255 * white).astype(np.uint16)
    kind = np.uint8 if white < 256 else np.uint16
    return values, np.rint(values / white * np.iinfo(kind).max).astype(kind)


def _with_preview():
    with tifffile.TiffWriter(stream := io.BytesIO()) as writer:
        writer.write(RGB, photometric="rgb")
        writer.write(RGB[::4, ::4], photometric="rgb", subfiletype=1)
    return stream.getvalue()


def plain():
    """An 8-bit colour file of each format, by the format's name. All but the JPEG are exact."""
    return {
        "jpeg": saved(RGB, "JPEG", quality=100, subsampling=0),
        "png": saved(RGB, "PNG"),
        "webp": saved(RGB, "WEBP", lossless=True),
        "avif": imagecodecs.avif_encode(RGB, 100),
        "tiff": tiff(RGB),
        "bmp": saved(RGB, "BMP"),
        "gif": mask("GIF"),
        "pnm": saved(RGB, "PPM"),
        "jxl": imagecodecs.jpegxl_encode(RGB, lossless=True),
    }


def lossless():
    """Each file's bytes and stored pixels: grey, RGB or RGBA."""
    two, black_white = RGBA[..., 2:].copy(), GREY > 128
    bits, four = black_white * np.uint8(255), two[..., [0, 0, 0, 1]]
    colours, (ten, ten_full) = PALETTE[INDICES], _stretched(RGB, 1023)
    twelve, twelve_full = _stretched(GREY, 4095)
    ascii_values = " ".join(map(str, _stretched(GREY, 15)[0].ravel()))
    return {
        **{f"plain-{name}.{name}": (data, RGB) for name, data in plain().items() if name != "jpeg"},
        "plain-gif.gif": (mask("GIF"), colours),
        "grey.png": (saved(GREY, "PNG"), GREY),
        "rgba.png": (saved(RGBA, "PNG"), RGBA),
        "grey-alpha.png": (saved(two, "PNG"), four),
        "one-bit.png": (saved(black_white, "PNG"), bits),
        "palette.png": (mask(), colours),
        "deep-grey.png": (saved(deep(GREY), "PNG"), deep(GREY)),
        "deep-rgb.png": (imagecodecs.png_encode(deep(RGB)), deep(RGB)),
        "large-text.png": (saved(RGB, "PNG", pnginfo=large_text()), RGB),
        "turned.png": (saved(RGB, "PNG", exif=exif(6)), RGB),
        "rgba-web.webp": (saved(RGBA, "WEBP", lossless=True, exact=True), RGBA),
        "turned-web.webp": (saved(RGB, "WEBP", lossless=True, exif=exif(6)), RGB),
        "ten-bits.avif": (imagecodecs.avif_encode(ten, 100, bitspersample=10), ten_full),
        "grey-bitmap.bmp": (saved(GREY, "BMP"), GREY),
        "palette-bitmap.bmp": (mask("BMP"), colours),
        "deep.pgm": (pnm(deep(GREY), 65535), deep(GREY)),
        "deep-colour.ppm": (pnm(deep(RGB), 65535, "# a comment\n"), deep(RGB)),
        "white-15.ppm": (pnm(_stretched(RGB, 15)[0], 15), _stretched(RGB, 15)[1]),
        "white-1023.ppm": (pnm(ten, 1023), ten_full),
        "white-4095.pgm": (pnm(twelve, 4095), twelve_full),
        "text.pgm": (f"P2 64 48 15\n{ascii_values}\n".encode(), _stretched(GREY, 15)[1]),
        "bits.pbm": (saved(black_white, "PPM"), bits),
        "grey-xl.jxl": (imagecodecs.jpegxl_encode(GREY, lossless=True), GREY),
        "rgba-xl.jxl": (imagecodecs.jpegxl_encode(RGBA, lossless=True, usecontainer=True), RGBA),
        "deep-xl.jxl": (imagecodecs.jpegxl_encode(deep(RGB), lossless=True), deep(RGB)),
        "ten-xl.jxl": (imagecodecs.jpegxl_encode(ten, lossless=True, bitspersample=10), ten_full),
        "lzw.tif": (saved(RGB, "TIFF", compression="tiff_lzw"), RGB),
        "lzma.tif": (tiff(RGB, compression="lzma"), RGB),
        "jpeg2000.tif": (tiff(RGB, compression="jpeg2000"), RGB),
        "png-strips.tif": (tiff(RGB, compression="png"), RGB),
        "fax.tif": (saved(black_white, "TIFF", compression="group4"), bits),
        "small-tiles.tif": (tiff(RGB, tile=(16, 16)), RGB),
        "big-endian.tif": (tiff(deep(RGB), bigtiff=True, byteorder=">"), deep(RGB)),
        "turned-strips.tif": (tiff(RGB, extratags=TURN), RGB),
        "turned-tiles.tif": (tiff(RGB, extratags=TURN, tile=(32, 32)), RGB),
        "planes.tif": (tiff(deep(RGB).transpose(2, 0, 1), planarconfig="separate"), deep(RGB)),
        "white-as-0.tif": (tiff(~deep(GREY), "miniswhite"), deep(GREY)),
        "twelve-bits.tif": (tiff(twelve, "minisblack", bitspersample=12), twelve_full),
        "alpha.tif": (tiff(RGBA, extrasamples=["unassalpha"]), RGBA),
        "two.tif": (tiff(deep(two), "minisblack", extrasamples=["unassalpha"]), deep(four)),
        "colour-map.tif": (mask("TIFF"), colours),
        "inks.tif": (images.encode(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB),
        "with-preview.tif": (_with_preview(), RGB),
    }


def refused():
    """Each file's bytes, and words of the cause."""
    bands, stack = np.dstack([RGB, RGB[..., :2]]), np.stack([GREY, ~GREY, GREY // 2])
    measured = {"photometric": "minisblack", "planarconfig": "contig"}
    moving = {"save_all": True, "append_images": [Image.fromarray(~RGB)]}
    return {
        "empty.png": (b"", "the file is empty"),
        "page.jpg": (b"<html>", "not an image"),
        "huge.jpg": (images.claiming(65500, 65500), "over the limit of 178,956,970 pixels"),
        "2-bands.tif": (tiff(bands[..., :2], **measured), "has 2 bands"),
        "3-bands.tif": (tiff(deep(RGB), **measured), "has 3 bands"),
        "4-bands.tif": (tiff(deep(RGBA), **measured), "has 4 bands"),
        "rgb-and-2.tif": (tiff(bands, planarconfig="contig", extrasamples=[0, 0]), "has 5 bands"),
        "rows-as-pages.tif": (tiff(bands / 255, "minisblack"), "has 48 frames"),
        "pages.tif": (tiff(np.stack([RGB] * 3)), "has 3 frames"),
        "float-pages.tif": (tiff(stack / 255, "minisblack"), "has 3 frames"),
        "imagej.tif": (tiff(stack, "minisblack", imagej=True, truncate=True), "has 3 frames"),
        "lab.tif": (tiff(RGB, "cielab"), "CIELAB"),
        "two-pictures.pgm": (pnm(GREY, 255) * 2, "several frames"),
        **{
            f"moving-{name}.{name}": (saved(RGB, name, **moving), "has 2 frames")
            for name in ("png", "gif", "webp", "avif")
        },
        "moving-xl.jxl": (imagecodecs.jpegxl_encode(np.stack([RGB, ~RGB])), "animation"),
        **{
            f"cut-{name}.{name}": (data[: len(data) // 2], "a damaged")
            for name, data in plain().items()
        },
        "half-grey.jpg": (half_grey_jpeg(), "a part is missing"),
        "stray-marker.jpg": (half_grey_jpeg(b"\xff\xd3"), "a part is missing"),
    }
