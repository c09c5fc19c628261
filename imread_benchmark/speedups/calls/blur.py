"""Pillow's Gaussian blur, and the smoothing that ImageEnhance.Sharpness starts from."""

import sys
from typing import Any

from imread_benchmark.speedups.pillow_images import (
    are_numbers,
    core_of,
    new_core,
    require_our_rounding,
    run,
)
from imread_benchmark.speedups.speedup import Call, Speedup

_LEAST_PIXELS = 32 * 32
_SMOOTH = (3, 3), 13, 0, (1, 1, 1, 1, 5, 1, 1, 1, 1)


def filter_image(image: Any, /, filter: Any) -> Any:  # noqa: A002
    filters = sys.modules.get("PIL.ImageFilter")
    if not filters or (core := core_of(image, ("RGB", "L"), _LEAST_PIXELS)) is None:
        return NotImplemented
    if filter is filters.SMOOTH and filter.filterargs == _SMOOTH:
        return run("smooth", image, core, new_core(core.mode, core.size))
    is_plain = type(filter) is filters.GaussianBlur and type(filter.radius) in (int, float)
    if is_plain and are_numbers([filter.radius], 1):
        require_our_rounding()
        return run("gaussian_blur", image, core, new_core(core.mode, core.size), filter.radius)
    return NotImplemented


BLUR = Speedup(
    "blur",
    "Pillow's Gaussian blur and sharpness",
    [Call("PIL.Image", "Image.filter", filter_image)],
    needs_kernels=True,
)
