"""Colour jitter on Pillow's images: each of torchvision's adjustments in one call, and `blend`."""

import sys
from typing import Any

from imread_benchmark.speedups.pillow_images import (
    are_numbers,
    core_of,
    new_core,
    require_our_rounding,
    run,
)
from imread_benchmark.speedups.pillow_memory import rows_of
from imread_benchmark.speedups.speedup import Call, Speedup
from imread_benchmark.speedups.torch_tensors import v2_call

_BRIGHTNESS, _CONTRAST, _SATURATION, _GREY, _HUE = range(5)  # as in kernels/colour.c
_LEAST_TO_BRIGHTEN, _LEAST_TO_BLEND = 96 * 96, 200 * 200  # pixels; the other calls always gain


def adjust_brightness(img: Any, brightness_factor: Any) -> Any:
    return _adjusted(img, _BRIGHTNESS, brightness_factor, _LEAST_TO_BRIGHTEN)


def adjust_contrast(img: Any, contrast_factor: Any) -> Any:
    return _adjusted(img, _CONTRAST, contrast_factor)


def adjust_saturation(img: Any, saturation_factor: Any) -> Any:
    return _adjusted(img, _SATURATION, saturation_factor)


def adjust_hue(img: Any, hue_factor: Any) -> Any:
    if not (are_numbers([hue_factor], 1) and -0.5 <= hue_factor <= 0.5):
        return NotImplemented
    return _adjusted(img, _HUE, int(hue_factor * 255))


def to_grayscale(img: Any, num_output_channels: Any) -> Any:
    is_three = type(num_output_channels) is int and num_output_channels == 3
    return _adjusted(img, _GREY, 0) if is_three else NotImplemented


def _adjusted(image: Any, kind: int, amount: Any, least_pixels: int = 1) -> Any:
    core = core_of(image, ("RGB",), least_pixels)
    if core is None or not are_numbers([amount], 1) or "transparency" in image.info:
        return NotImplemented
    require_our_rounding()
    # All but one of the originals start from a new image, which has no `info`.
    parent = image if kind == _SATURATION else sys.modules["PIL.Image"].Image()
    return run("adjust", parent, core, new_core("RGB", core.size), kind, amount)


def blend(im1: Any, im2: Any, alpha: Any) -> Any:
    if (first := core_of(im1, ("RGB", "RGBA"), _LEAST_TO_BLEND)) is None:
        return NotImplemented
    second = core_of(im2, (first.mode,), _LEAST_TO_BLEND)
    if second is None or second.size != first.size or not are_numbers([alpha], 1):
        return NotImplemented
    require_our_rounding()
    return run("blend", im1, first, new_core(first.mode, first.size), rows_of(second), alpha)


def point(image: Any, /, lut: Any, mode: Any = None) -> Any:
    """With a list, as ImageOps solarises, posterises and equalises."""
    core = core_of(image, ("RGB",), 1)
    if core is None or mode is not None or type(lut) is not list or len(lut) != 768:
        return NotImplemented
    try:
        tables = bytes(lut)
    except (TypeError, ValueError):
        return NotImplemented
    return run("look_up", image, core, new_core("RGB", core.size), tables)


_V1 = "torchvision.transforms._functional_pil"
_IN_V2_TABLE = (adjust_contrast, adjust_saturation, adjust_hue)
COLOUR = Speedup(
    "colour",
    "colour jitter",
    [
        Call("PIL.Image", "blend", blend),
        Call("PIL.Image", "Image.point", point),
        *(Call(_V1, f.__name__, f) for f in (adjust_brightness, to_grayscale, *_IN_V2_TABLE)),
        *(v2_call(f.__name__, "PIL.Image.Image", f) for f in _IN_V2_TABLE),
    ],
    needs_kernels=True,
)
