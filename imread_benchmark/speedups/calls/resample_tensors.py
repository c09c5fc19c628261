"""torchvision v2's antialiased resize of RGB bytes, laid out as its decoders leave them."""

import sys
from functools import cache
from typing import Any

from imread_benchmark.speedups.kernels import kernel
from imread_benchmark.speedups.pillow_images import are_numbers
from imread_benchmark.speedups.speedup import PassOn, Speedup, unaided
from imread_benchmark.speedups.torch_tensors import V2, is_plain, v2_calls

_FILTERS = {"bilinear": 2, "bicubic": 3}  # as in kernels/resample.c
_LONGEST = 2**14


def resize(
    image: Any, /, size: Any, interpolation: Any, max_size: Any = None, antialias: Any = None
) -> Any:
    if max_size is not None or not _is_interleaved(image):
        return NotImplemented
    _, height, width = image.shape
    if are_numbers(size, 1, int):  # of the shorter side
        short, long = size[0], int(size[0] * max(height, width) / min(height, width))
        size = (long, short) if width <= height else (short, long)
    return resized_crop(image, 0, 0, height, width, size, interpolation, antialias)


def resized_crop(
    image: Any,
    /,
    top: Any,
    left: Any,
    height: Any,
    width: Any,
    size: Any,
    interpolation: Any,
    antialias: Any = None,
) -> Any:
    if not ((chosen := _mode_of(interpolation)) and antialias is True and _is_interleaved(image)):
        return NotImplemented
    if not (are_numbers((top, left, height, width), 4, int) and are_numbers(size, 2, int)):
        return NotImplemented
    _, whole_height, whole_width = image.shape
    if not (0 <= top <= whole_height - height and 0 <= left <= whole_width - width):
        return NotImplemented
    sides = height, width, *size
    if not 1 < min(sides) <= max(sides) <= _LONGEST or (height, width) == tuple(size):
        return NotImplemented
    if not _resizes_bytes(chosen):
        raise PassOn("on this processor, your torchvision resizes in floats")
    stride = image.stride(1)
    is_planar = stride != 3 * width and _gaps_make_planes()
    strides = (size[0] * size[1], size[1], 1) if is_planar else (1, 3 * size[1], 3)
    result = image.new_empty_strided((3, *size), strides)
    source = image.data_ptr() + top * stride + 3 * left, stride, height, width
    if kernel("resample_tensor")(
        *source, result.data_ptr(), *size, is_planar, _FILTERS[chosen.value]
    ):
        return NotImplemented
    return result


def _mode_of(interpolation: Any) -> Any:
    """Versions differ in which names and numbers they take for a mode."""
    geometry = sys.modules[V2]._geometry
    try:
        mode = geometry._check_interpolation(interpolation)
    except (ValueError, KeyError):
        return None
    return mode if mode.value in _FILTERS else None


def _is_interleaved(image: Any) -> bool:
    if not is_plain(image, sys.modules["torch"].uint8) or image.ndim != 3:
        return False
    (channels, height, width), strides = image.shape, image.stride()
    has_rows = min(height, width) > 0 and strides[1] >= 3 * width
    return bool(channels == 3 and strides[::2] == (1, 3) and has_rows)


@cache
def _resizes_bytes(mode: Any) -> bool:
    """That depends on the mode, the processor and the version. Floats round otherwise."""
    torch, functional = sys.modules["torch"], sys.modules[V2]
    image = torch.arange(3 * 32 * 32, device="cpu").pow(2).remainder(251).byte().view(1, 3, 32, 32)
    in_bytes = torch.nn.functional.interpolate(image, 21, mode=mode.value, antialias=True)
    return bool(unaided(functional.resize, image, [21, 21], mode, antialias=True).equal(in_bytes))


@cache
def _gaps_make_planes() -> bool:
    """Up to 2.14 at least, torch keeps the channels last only for a crop of whole rows."""
    torch, functional = sys.modules["torch"], sys.modules[V2]
    image = torch.zeros(8, 8, 3, dtype=torch.uint8, device="cpu").permute(2, 0, 1)
    resized = unaided(functional.resized_crop, image, 1, 1, 6, 6, [4, 4], antialias=True)
    return bool(resized.is_contiguous())


RESAMPLE_TENSORS = Speedup(
    "resample-tensors",
    "torchvision's resize of tensors",
    [*v2_calls("resize", resize), *v2_calls("resized_crop", resized_crop)],
    needs_kernels=True,
)
