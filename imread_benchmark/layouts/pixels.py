"""The pixels that a layout holds, and their way to RGB.

They keep the file's depth and channels: (H, W) for grey, else three or four, in RGB or BGR.
"""

from __future__ import annotations

from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.lib.format import open_memmap, read_array

from imread_benchmark.formats.format import Array, ImageError
from imread_benchmark.formats.images import to_eight_bits

NPY_MAGIC = b"\x93NUMPY"
_TO_RGB: dict[tuple[str, tuple[int, ...]], int] = {
    ("BGR", (3,)): cv2.COLOR_BGR2RGB,
    ("BGR", (4,)): cv2.COLOR_BGRA2RGB,
    ("RGB", (4,)): cv2.COLOR_RGBA2RGB,
    **{(order, grey): cv2.COLOR_GRAY2RGB for order in ("BGR", "RGB") for grey in ((), (1,))},
}


def load_npy(file: str | BinaryIO, *, mapped: bool = False) -> Array:
    """What `np.load` does with an NPY, and nothing of what it does with a pickle."""
    pixels: Array
    try:
        if not isinstance(file, str):
            pixels = read_array(file, allow_pickle=False)
        elif mapped:
            pixels = open_memmap(file, "r").view(np.ndarray)  # a memmap is slow to slice
        else:
            with open(file, "rb", buffering=0) as opened:
                pixels = read_array(opened, allow_pickle=False)
    except (ValueError, EOFError) as error:
        pickled = any(sign in str(error) for sign in ("pickle", "Python objects", "magic string"))
        cause = "not plain pixels, and is never unpickled" if pickled else f"damaged ({error})"
        raise ImageError(f"the NPY is {cause}", "build it again with `dataset npy`") from error
    check_form(pixels.shape, pixels.dtype)
    return pixels


def check_form(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise ImageError("the NPY holds objects, and is never unpickled", "store plain pixels")
    if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (3,), (4,)) or 0 in shape:
        fix = "store height, width, then 1, 3 or 4 channels"
        raise ImageError(f"the shape {shape} is not an image's", fix)
    if dtype.kind not in "uif":
        raise ImageError(f"{dtype} values are not pixels", "store integers or floats")


def channel_count(pixels: Array) -> int:
    return 1 if pixels.ndim == 2 else int(pixels.shape[2])


def to_rgb(pixels: Array, order: str) -> Array:
    """A new array: `uint8`, (H, W, 3). Alpha is dropped, and 16 bits keep their upper 8."""
    pixels = to_eight_bits(pixels)
    code = _TO_RGB.get((order, pixels.shape[2:]))
    return pixels.copy() if code is None else cv2.cvtColor(pixels, code)


def swapped(pixels: Array) -> Array:
    """BGR for RGB, or the other way round. Grey and alpha stay as they are."""
    if (count := channel_count(pixels)) == 1:
        return pixels
    if pixels.dtype in (np.uint8, np.uint16):  # ten times as fast as NumPy
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if count == 3 else cv2.COLOR_BGRA2RGBA)
    return pixels[..., [2, 1, 0, 3][:count]]


def to_unchanged(pixels: Array, order: str) -> Array:
    """A new array with the stored depth and channels: (H, W, C), grey, RGB or RGBA."""
    pixels = np.atleast_3d(swapped(pixels) if order == "BGR" else pixels)
    return np.array(pixels, pixels.dtype.newbyteorder("="), order="C")
