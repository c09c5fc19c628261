"""Recognise an image by its contents, and read its header or its pixels, or say why not."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from imread_benchmark.formats.format import Array, Decode, Format, Header, ImageError
from imread_benchmark.formats.jpeg_markers import JPEG_START
from imread_benchmark.plugins import instances_in

MAXIMUM_PIXELS = 178_956_970
"""Pillow, the reference, refuses more. No decoder is shown a file that claims more."""
SIGNATURE_BYTES = 64


FORMATS = tuple(instances_in("imread_benchmark.formats", Format))
IMAGE_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)
SIGNATURES = tuple(each.signature for each in FORMATS)


def is_image(start: bytes) -> bool:
    return any(re.match(signature, start, re.DOTALL) for signature in SIGNATURES)


def format_of(start: bytes) -> Format | None:
    """By a file's first bytes. Its name may say otherwise."""
    return next((each for each in FORMATS if re.match(each.signature, start, re.DOTALL)), None)


def format_by_suffix(name: str) -> Format | None:
    return next((each for each in FORMATS if name.lower().endswith(each.suffixes)), None)


def format_title(name: str) -> str:
    return next((each.title for each in FORMATS if each.name == name), name.upper())


def any_header(file: BinaryIO) -> Header:
    """Even of a file whose pixels are refused."""
    start = file.read(SIGNATURE_BYTES)
    file.seek(0)
    with _reading(start) as kind:
        return kind.header(file)


def read_header(file: BinaryIO) -> Header:
    """Of one picture, whose pixels can be read with nothing lost."""
    header = any_header(file)
    check_size(header.height, header.width)
    if cause := not_one_picture(header):
        raise ImageError(cause, "save each picture as a file of its own, in grey or RGB")
    return header


def orientation_of(data: bytes) -> int:
    try:
        return any_header(io.BytesIO(data)).orientation
    except ImageError:  # only the user's own function knows this format
        return 1


def not_one_picture(header: Header) -> str | None:
    if header.frames > 1:
        return f"has {header.frames} frames, and all but one would be lost"
    return header.refusal


def check_size(height: int, width: int) -> None:
    if not (height and width):
        raise ImageError(f"its header claims a size of {width}x{height}")
    if height * width > MAXIMUM_PIXELS:
        raise ImageError(f"{width}x{height} is over the limit of {MAXIMUM_PIXELS:,} pixels")


def read_pixels(data: bytes, *, palette_indices: bool = False) -> Array:
    """With the stored depth, channels and orientation: (H, W) for grey, or else RGB or RGBA."""
    header = read_header(io.BytesIO(data))
    with _reading(data) as kind:
        if palette_indices and kind.indices and header.colour == "palette":
            return kind.indices(data)
        return kind.pixels(data)


def check_pixels(data: bytes) -> None:
    """Raise as `read_pixels` would, at less cost where the format allows."""
    read_header(io.BytesIO(data))
    with _reading(data) as kind:
        (kind.check or kind.pixels)(data)


def read_rgb(data: bytes, decode: Decode | None = None) -> Array:
    """`uint8`, (H, W, 3). `decode` is given only the files that all libraries read alike."""
    if decode and data.startswith(JPEG_START):
        return decode(data)
    return _other_rgb(data, decode)


def _other_rgb(data: bytes, decode: Decode | None) -> Array:
    if decode and read_header(io.BytesIO(data)).is_ordinary:
        try:
            return decode(data)
        except MemoryError:
            raise
        except Exception:  # the format's own library reads it, or names the cause
            pass
    pixels = to_eight_bits(read_pixels(data))
    return pixels[..., None].repeat(3, 2) if pixels.ndim == 2 else pixels[..., :3].copy()


def to_eight_bits(pixels: Array) -> Array:
    if (pixels.dtype.kind, pixels.dtype.itemsize) == ("u", 2):
        return (pixels >> 8).astype("uint8")
    if pixels.dtype != "uint8":
        message = f"its {pixels.dtype} values have no known range, so no 8-bit form"
        raise ImageError(message, "read it with unchanged=True")
    return pixels


@contextmanager
def _reading(start: bytes) -> Iterator[Format]:
    """The file's format. Whatever its library then raises becomes an `ImageError`."""
    if (kind := format_of(start)) is None:
        known = ", ".join(each.title for each in FORMATS)
        raise ImageError(
            f"not an image in a known format ({known})" if start else "the file is empty"
        )
    try:
        yield kind
    except (ImageError, MemoryError):
        raise
    except ImportError as error:
        package = {"cv2": "opencv-python-headless", "PIL": "pillow"}.get(error.name or "")
        message = f"reading {kind.title} needs {error.name}: pip install {package or error.name}"
        raise ImageError(message) from error
    except Exception as error:  # each library has kinds of its own
        cause = re.sub(r" ?<[^<>]* at 0x[0-9a-f]+>", "", str(error)).strip() or "it is cut short"
        raise ImageError(f"a damaged {kind.title}: {cause}") from error
