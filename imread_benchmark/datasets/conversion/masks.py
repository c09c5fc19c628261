"""Tell a segmentation mask from a picture, and shrink it without blending its classes."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image

from imread_benchmark.formats.format import ORIENTATION_TAG, Array
from imread_benchmark.formats.images import format_of

_FORMATS = ("png", "bmp", "gif", "pnm", "tiff", "webp")
"""Those that Pillow can write without loss."""
_FLAT_PIXELS, _FLAT_VALUES, _FEW_VALUES = 0.9, 0.5, 32


def looks_like_a_mask(data: bytes, pixels: Array) -> bool:
    """It is mostly flat. So is a drawing, but that has many values which only smooth its edges."""
    if not (kind := format_of(data)) or kind.name not in _FORMATS:
        return False
    values = np.atleast_3d(pixels)
    inner = values[:-1, :-1]
    is_flat = ((inner == values[1:, :-1]) & (inner == values[:-1, 1:])).all(axis=2)
    if is_flat.mean() < _FLAT_PIXELS:
        return False
    # Each region has a flat pixel beside one that is not, so the edges show every value.
    is_rim = is_flat & ~(np.roll(is_flat, -1, 0) & np.roll(is_flat, -1, 1))
    flat, every = (len(np.unique(inner[chosen], axis=0)) for chosen in (is_rim, is_rim | ~is_flat))
    return every <= _FEW_VALUES or flat >= _FLAT_VALUES * every


def in_its_own_format(
    data: bytes, pixels: Array, size: tuple[int, int], metadata: dict[str, bytes]
) -> bytes | None:
    """With its palette. None if Pillow does not read it as it is stored."""
    with suppress(OSError):
        mask, stream = Image.open(io.BytesIO(data)), io.BytesIO()
        is_turned = mask.format == "TIFF" and mask.getexif().get(ORIENTATION_TAG, 1) != 1
        if np.asarray(mask).itemsize == pixels.itemsize and not is_turned:
            smaller = mask.resize(size[::-1], Image.Resampling.NEAREST)
            # To optimise a GIF would renumber its palette.
            smaller.save(stream, mask.format, lossless=True, exact=True, optimize=False, **metadata)
            return stream.getvalue()
    return None


def nearest(pixels: Array, size: tuple[int, int]) -> Array:
    steps = zip(pixels.shape, size, strict=False)
    places = [((np.arange(new) + 0.5) * old / new).astype(int) for old, new in steps]
    return pixels[np.ix_(*places)]
