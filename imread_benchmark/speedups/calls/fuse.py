"""The way from an image to a normalised tensor, in torchvision's v1 and v2: one pass a call."""

import ctypes
import struct
import sys
from collections.abc import Callable
from typing import Any

from imread_benchmark.speedups.kernels import kernel, rows_over
from imread_benchmark.speedups.pillow_images import are_numbers, core_of
from imread_benchmark.speedups.pillow_memory import rows_of
from imread_benchmark.speedups.speedup import Call, Speedup
from imread_benchmark.speedups.torch_tensors import is_plain, v2_calls

_LEAST_PIXELS = 128 * 128
_new_bytes: Callable[[None, int], bytes] = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t
)(("PyBytes_FromStringAndSize", ctypes.pythonapi))


def to_bytes(image: Any, /, *arguments: Any, **options: Any) -> Any:
    """NumPy's `array`, `pil_to_tensor` and `to_image` all get an image's pixels from this."""
    if arguments or options or (core := core_of(image, ("RGB",), _LEAST_PIXELS)) is None:
        return NotImplemented
    rows = rows_of(core)
    kernel("pack_rgb")(rows, packed := _new_bytes(None, 3 * rows.width * rows.height))
    return packed


def to_tensor(pic: Any) -> Any:
    torch, numpy = sys.modules["torch"], sys.modules["numpy"]
    if type(pic) is numpy.ndarray:
        # torch warns of an array that is read-only.
        if pic.dtype != numpy.uint8 or pic.shape[2:] != (3,) or not pic.flags.carray:
            return NotImplemented
        channels, (height, width) = 3, pic.shape[:2]
        if min(height, width) < 2 or pic.size >= 2**31:
            return NotImplemented
        rows = rows_over(pic.ctypes.data, width * height, 1, 3, pic.size)
    elif (core := core_of(pic, ("RGB", "L"), 1)) is not None and min(core.size) > 1:
        channels, (width, height), rows = core.bands, core.size, rows_of(core)
    else:
        return NotImplemented
    strides = (height * width if channels > 1 else 1, width, 1)
    result = torch.empty_strided((channels, height, width), strides, device="cpu")
    if not is_plain(result, torch.float32):  # as under another default dtype
        return NotImplemented
    kernel("to_planes")(rows, result.data_ptr())
    return result


def convert_image_dtype(image: Any, dtype: Any = ...) -> Any:
    return _scaled(image, dtype, divides=True)


def to_dtype(image: Any, /, dtype: Any = ..., scale: Any = False) -> Any:
    return _scaled(image, dtype, divides=False) if scale is True else NotImplemented


def _scaled(image: Any, dtype: Any, divides: bool) -> Any:
    torch = sys.modules["torch"]
    if not (dtype is torch.float32 or dtype is ...) or not _is_dense(image, torch.uint8):
        return NotImplemented
    result = torch.empty_like(image, dtype=torch.float32)
    kernel("to_floats")(image.data_ptr(), result.data_ptr(), image.numel(), divides)
    return result


def normalize(tensor: Any, mean: Any, std: Any, inplace: Any = False) -> Any:
    torch = sys.modules["torch"]
    if inplace is not False or not _is_dense(tensor, torch.float32):
        return NotImplemented
    channels, height, width = tensor.shape
    mean, std = _per_channel(mean, channels), _per_channel(std, channels)
    if not mean or not std or min(map(abs, std)) < 1e-30:
        return NotImplemented
    result, numbers = torch.empty_like(tensor), struct.pack(f"{2 * channels}f", *mean, *std)
    layout = height * width, channels, not tensor.is_contiguous()
    kernel("normalize")(tensor.data_ptr(), result.data_ptr(), *layout, numbers)
    return result


def _per_channel(values: Any, channels: int) -> Any:
    if is_plain(values, sys.modules["torch"].float32) and values.ndim == 1:  # as timm gives them
        values = values.tolist()
    if are_numbers(values, channels):
        return values
    return values * channels if are_numbers(values, 1) else None


def _is_dense(tensor: Any, dtype: Any) -> bool:
    """One image, with no gaps, and with strides that leave torch no choice for its result's."""
    if not is_plain(tensor, dtype) or tensor.ndim != 3:
        return False
    channels, height, width = tensor.shape
    if channels < 1 or height < 2 or width < 2:
        return False
    planar, interleaved = (height * width, width, 1), (1, channels * width, channels)
    return bool(tensor.stride() in ((planar, interleaved) if channels in (1, 3) else (planar,)))


_V1 = "torchvision.transforms._functional_tensor"
FUSE = Speedup(
    "fuse",
    "the way to a normalised tensor",
    [
        Call("PIL.Image", "Image.tobytes", to_bytes),
        Call("torchvision.transforms.functional", "to_tensor", to_tensor),
        Call(_V1, "convert_image_dtype", convert_image_dtype),
        Call(_V1, "normalize", normalize),
        *v2_calls("to_dtype", to_dtype),
        *v2_calls("normalize", normalize),
    ],
    needs_kernels=True,
)
