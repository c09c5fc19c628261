"""Stored pixels, as OpenCV holds them, and their way to RGB.

Stored pixels keep the file's depth and channels: (H, W) for grey, else BGR or BGRA.
"""

from __future__ import annotations

import io
from typing import Any, BinaryIO, TypeAlias

import cv2
import numpy as np
from numpy.lib.format import open_memmap, read_array
from numpy.typing import NDArray

from imread_benchmark.layouts.errors import LayoutError

Array: TypeAlias = NDArray[Any]

NPY_MAGIC = b"\x93NUMPY"
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BITS, _PHOTOMETRIC, _SAMPLES, _PLANAR = 258, 262, 277, 284
_AS_PNG = "save it as a 16-bit PNG"
_UINT8 = np.dtype(np.uint8)
_TO_RGB: dict[tuple[str, tuple[int, ...]], int] = {
    ("BGR", (3,)): cv2.COLOR_BGR2RGB,
    ("BGR", (4,)): cv2.COLOR_BGRA2RGB,
    ("RGB", (4,)): cv2.COLOR_RGBA2RGB,
    **{(order, grey): cv2.COLOR_GRAY2RGB for order in ("BGR", "RGB") for grey in ((), (1,))},
}


def decode_stored(data: bytes | memoryview) -> Array:
    """An image file or an NPY file, with nothing lost and no EXIF rotation."""
    if data[: len(NPY_MAGIC)] == NPY_MAGIC:
        return load_npy(io.BytesIO(data))
    if data[:4] in TIFF_MAGIC and (plain := _tiff(data)) is not None:
        return plain
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError(str(error)) from error
        pixels = None
    if pixels is None:
        raise LayoutError("OpenCV cannot decode it", "it is damaged, or of a rare kind")
    if data[4:8] == b"ftyp" and pixels.dtype != _UINT8:
        raise LayoutError(
            "an AVIF of 10 or 12 bits, which would pass for a dark one of 16", _AS_PNG
        )
    check_form(pixels.shape, pixels.dtype)
    return pixels


def _tiff(data: bytes | memoryview) -> Array | None:
    """None where OpenCV is right. It multiplies alpha into colours, and drops it from grey."""
    from PIL import Image, TiffImagePlugin

    try:
        tags = TiffImagePlugin.ImageFileDirectory_v2(
            bytes(data[: 16 if b"+" in bytes(data[:4]) else 8])
        )
        (stream := io.BytesIO(data)).seek(tags.next)
        tags.load(stream)
        deep, samples = np.max(tags.get(_BITS, 1)) > 8, tags.get(_SAMPLES, 1)
        planar, inverted = samples > 1 and tags.get(_PLANAR) == 2, tags.get(_PHOTOMETRIC) == 0
        if not deep and samples in (2, 4) and (image := Image.open(stream)).has_transparency_data:
            return cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    except MemoryError:
        raise
    except Exception as error:  # Pillow has many kinds for a damaged file
        raise LayoutError(f"a TIFF that cannot be read: {error}", "save it as a PNG") from error
    if deep and (planar or inverted or samples == 2):
        kind = "in planes" if planar else "with white as 0" if inverted else "of grey and alpha"
        raise LayoutError(f"a TIFF of over 8 bits {kind}, which OpenCV reads wrongly", _AS_PNG)
    return None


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
        raise LayoutError(f"the NPY is {cause}", "build it again with `dataset npy`") from error
    check_form(pixels.shape, pixels.dtype)
    return pixels


def check_form(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise LayoutError("the NPY holds objects, and is never unpickled", "store plain pixels")
    if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (3,), (4,)) or 0 in shape:
        fix = "store height, width, then 1, 3 or 4 channels"
        raise LayoutError(f"the shape {shape} is not an image's", fix)
    if dtype.kind not in "uif":
        raise LayoutError(f"{dtype} values are not pixels", "store integers or floats")


def channel_count(pixels: Array) -> int:
    return 1 if pixels.ndim == 2 else int(pixels.shape[2])


def to_rgb(pixels: Array, order: str) -> Array:
    """A new array: `uint8`, (H, W, 3). Alpha is dropped, and 16 bits keep their upper 8."""
    if pixels.dtype != _UINT8:
        if (pixels.dtype.kind, pixels.dtype.itemsize) != ("u", 2):
            message = f"its {pixels.dtype} values have no known range, so no 8-bit form"
            raise LayoutError(message, "read it with unchanged=True")
        pixels = (pixels >> 8).astype(np.uint8)
    code = _TO_RGB.get((order, pixels.shape[2:]))
    return pixels.copy() if code is None else cv2.cvtColor(pixels, code)


def to_unchanged(pixels: Array, order: str) -> Array:
    """A new array with the stored depth and channels: (H, W, C), grey, RGB or RGBA."""
    pixels = np.atleast_3d(pixels)
    if order == "BGR" and pixels.shape[2] > 1:
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    return np.array(pixels, pixels.dtype.newbyteorder("="), order="C")
