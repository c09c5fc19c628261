"""Tell a segmentation mask from a picture, and shrink it without blending its classes."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image

from imread_benchmark.formats.format import Array, Header
from imread_benchmark.formats.images import format_of

_FORMATS = ("png", "bmp", "gif", "pnm", "tiff", "webp")
"""Those that Pillow can write without loss."""
_FLAT_PIXELS, _FLAT_VALUES = 0.9, 0.5


def looks_like_a_mask(data: bytes, header: Header, pixels: Array) -> bool:
    """It is flat regions. So is a drawing, but most of that one's values only smooth its edges."""
    kind = format_of(data)
    if not (kind and kind.name in _FORMATS) or (kind.name == "tiff" and header.orientation != 1):
        return False
    values = np.atleast_3d(pixels)
    inner = values[:-1, :-1]
    is_flat = ((inner == values[1:, :-1]) & (inner == values[:-1, 1:])).all(axis=2)
    if is_flat.mean() < _FLAT_PIXELS:
        return False
    # Each region has a flat pixel beside one that is not, so the edges show every value.
    is_rim = is_flat & ~(np.roll(is_flat, -1, 0) & np.roll(is_flat, -1, 1))
    flat, every = (len(np.unique(inner[chosen], axis=0)) for chosen in (is_rim, is_rim | ~is_flat))
    return flat >= _FLAT_VALUES * every and _pillow_keeps_depth(data, pixels)


def _pillow_keeps_depth(data: bytes, pixels: Array) -> bool:
    with suppress(OSError):
        return np.asarray(Image.open(io.BytesIO(data))).itemsize == pixels.itemsize
    return False


def smaller_mask(data: bytes, size: tuple[int, int], metadata: dict[str, bytes]) -> bytes:
    """In its own format and mode. To optimise a GIF would renumber its palette."""
    mask, stream = Image.open(io.BytesIO(data)), io.BytesIO()
    smaller = mask.resize(size[::-1], Image.Resampling.NEAREST)
    smaller.save(stream, mask.format, lossless=True, exact=True, optimize=False, **metadata)
    return stream.getvalue()
