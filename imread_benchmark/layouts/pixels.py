"""The pixels that a layout holds, and their way to RGB.

They keep the file's depth and channels: (H, W) for grey, else three or four, in RGB or BGR.
"""

import numpy as np

from imread_benchmark.formats.format import Array
from imread_benchmark.formats.images import to_eight_bits

_TO_RGB: dict[tuple[str, tuple[int, ...]], str] = {
    ("BGR", (3,)): "COLOR_BGR2RGB",
    ("BGR", (4,)): "COLOR_BGRA2RGB",
    ("RGB", (4,)): "COLOR_RGBA2RGB",
    **{(order, grey): "COLOR_GRAY2RGB" for order in ("BGR", "RGB") for grey in ((), (1,))},
}

LEAST_PSNR = 35
"""In dB. Nothing is advised whose worst sample lies further from the original's."""


def channel_count(pixels: Array) -> int:
    return 1 if pixels.ndim == 2 else int(pixels.shape[2])


def to_rgb(pixels: Array, order: str) -> Array:
    """A new array: `uint8`, (H, W, 3). Alpha is dropped, and 16 bits keep their upper 8."""
    pixels = to_eight_bits(pixels)
    if (conversion := _TO_RGB.get((order, pixels.shape[2:]))) is None:
        return pixels.copy()
    import cv2  # here, so that code which reads only image files does not need it

    return cv2.cvtColor(pixels, getattr(cv2, conversion))


def swapped(pixels: Array) -> Array:
    """BGR for RGB, or the other way round. Grey and alpha stay as they are."""
    import cv2

    if (count := channel_count(pixels)) == 1:
        return pixels
    if pixels.dtype in (np.uint8, np.uint16):  # ten times as fast as NumPy
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if count == 3 else cv2.COLOR_BGRA2RGBA)
    return pixels[..., [2, 1, 0, 3][:count]]


def to_unchanged(pixels: Array, order: str) -> Array:
    """A new array with the stored depth and channels: (H, W, C), grey, RGB or RGBA."""
    pixels = np.atleast_3d(swapped(pixels) if order == "BGR" else pixels)
    return np.array(pixels, pixels.dtype.newbyteorder("="), order="C")
