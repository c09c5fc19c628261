"""JPEG, through libjpeg-turbo in simplejpeg, which reports the damage that others pass over."""

from __future__ import annotations

import re
from typing import BinaryIO

from imread_benchmark.formats.format import (
    Array,
    DamagedError,
    Format,
    Header,
    ImageError,
    without_grey_alpha,
)
from imread_benchmark.formats.jpeg_markers import JPEG_START, parse_jpeg
from imread_benchmark.formats.with_pillow import exif_orientation, pillow_pixels

FILLED_GREY = 128
"""What libjpeg gives for the blocks that a file lacks."""
_JPEG_HEAD_BYTES = 2**17
# libjpeg's warnings after which it fills the rest of a scan in. Its others harm no pixel.
_JPEG_DAMAGE = re.compile(r"premature end|bad (Huffman|arithmetic) code|instead of RST", re.I)


def _jpeg_header(file: BinaryIO) -> Header:
    markers = parse_jpeg(head := file.read(_JPEG_HEAD_BYTES), to_first_scan=True)
    if not markers.scan_count:  # after a large profile or preview
        markers = parse_jpeg(head + file.read(), to_first_scan=True)
    if (frame := markers.frame) is None:
        raise ImageError("a damaged JPEG: it has no frame header")
    count = len(frame.sampling)
    return Header(
        frame.height,
        frame.width,
        count,
        frame.precision,
        colour={1: "grey", 4: "cmyk"}.get(count, "rgb"),
        orientation=exif_orientation(markers.exif),
    )


def _jpeg_pixels(data: bytes, *, reduced: bool = False) -> Array:
    """Reduced, it is only a check."""
    import simplejpeg

    markers = parse_jpeg(data, to_first_scan=True)
    if markers.frame and markers.frame.precision != 8:
        raise ImageError(f"a JPEG of {markers.frame.precision} bits", "save it as a 16-bit PNG")
    for start, end in reversed(markers.junk):  # it stops at its first warning
        data = data[:start] + data[end:]
    colours = "GRAY" if markers.frame and len(markers.frame.sampling) == 1 else "RGB"
    least = {"min_height": 1, "min_width": 1} if reduced else {}
    try:
        pixels: Array = simplejpeg.decode_jpeg(data, colours, strict=True, **least)
    except ValueError as error:
        if _JPEG_DAMAGE.search(str(error)):
            raise DamagedError(f"a damaged JPEG, of which a part is missing ({error})") from error
        return _odd_jpeg_pixels(data)
    return without_grey_alpha(pixels)


def _odd_jpeg_pixels(data: bytes) -> Array:
    """A harmless warning may hide a later one. More data changes only an unfinished picture."""
    pixels = pillow_pixels(data)
    if (pixels[-1, -1] == FILLED_GREY).all() and (end := parse_jpeg(data).end):
        longer = data[: end - 2] + b"U" * 64 + data[end - 2 :]
        if (pillow_pixels(longer) != pixels).any():
            raise DamagedError("a damaged JPEG, of which a part is missing")
    return pixels


def check_jpeg(data: bytes) -> None:
    _jpeg_pixels(data, reduced=True)


JPEG = Format(
    "jpeg",
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    JPEG_START,
    _jpeg_header,
    _jpeg_pixels,
    end=lambda data: parse_jpeg(data).end,
    check=check_jpeg,
)
