"""Decode only a part of a JPEG, perhaps at a smaller scale, with libturbojpeg 3."""

import ctypes
from functools import cache
from typing import Any

import numpy as np


class Region(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("x", "y", "w", "h")]


class Scale(ctypes.Structure):
    _fields_ = [("numerator", ctypes.c_int), ("denominator", ctypes.c_int)]


@cache
def turbojpeg(path: str) -> Any:
    library = ctypes.CDLL(path)
    library.tj3Init.restype = ctypes.c_void_p
    return library


def decode_region(
    data: bytes, size: tuple[int, int], box: tuple[int, ...], shrink: int, library: str
) -> Any:
    """`box` is left, top, right and bottom in the image as shrunk, and `size` is that image's."""
    turbo, (left, top, right, bottom) = turbojpeg(library), box
    # A region starts on a block, of up to 32 pixels. Its chroma is upsampled from just beyond it.
    x, y = max(left - 2, 0) // 32 * 32, max(top - 2, 0)
    region = Region(x, y, min(right + 2, size[0]) - x, min(bottom + 2, size[1]) - y)
    pixels = np.empty((region.h, region.w, 3), np.uint8)
    handle, length = ctypes.c_void_p(turbo.tj3Init(1)), ctypes.c_size_t(len(data))
    try:
        if (
            turbo.tj3DecompressHeader(handle, data, length)
            or turbo.tj3SetScalingFactor(handle, Scale(1, shrink))
            or turbo.tj3SetCroppingRegion(handle, region)
            or turbo.tj3Decompress8(handle, data, length, ctypes.c_void_p(pixels.ctypes.data), 0, 0)
        ):
            raise ValueError("libturbojpeg refuses this file, or warns of it")
    finally:
        turbo.tj3Destroy(handle)
    return pixels[top - y : bottom - y, left - x : right - x]
