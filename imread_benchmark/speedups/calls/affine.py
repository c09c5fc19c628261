"""Pillow's bilinear and bicubic affine transform, which rotates, shears and shifts."""

import struct
import sys
from typing import Any

from imread_benchmark.speedups.pillow_images import are_numbers, core_of, require_our_rounding, run
from imread_benchmark.speedups.speedup import Call, Speedup

_AFFINE, _BILINEAR, _BICUBIC = 0, 2, 3
_LEAST_PIXELS = 32 * 32
_LONGEST = 2**14


def transform(
    image: Any,
    /,
    size: Any,
    method: Any,
    data: Any = None,
    resample: Any = 0,
    fill: Any = 1,  # Pillow ignores it too
    fillcolor: Any = None,
) -> Any:
    if not are_numbers((method, resample), 2, int) or resample not in (_BILINEAR, _BICUBIC):
        return NotImplemented
    if method != _AFFINE or (core := core_of(image, ("RGB",), 1)) is None:
        return NotImplemented
    if not (are_numbers(data, 6) and are_numbers(size, 2, int) and type(size) is tuple):
        return NotImplemented
    if not 0 < min(size) <= max(size) <= _LONGEST or size[0] * size[1] < _LEAST_PIXELS:
        return NotImplemented
    is_a_colour = type(fillcolor) is tuple and are_numbers(fillcolor, 3, int)
    if not (fillcolor is None or is_a_colour or are_numbers([fillcolor], 1, int)):
        return NotImplemented
    require_our_rounding()
    target = sys.modules["PIL.Image"].core.fill(core.mode, size, fillcolor or 0)
    return run("affine", image, core, target, struct.pack("6d", *data), resample == _BICUBIC)


AFFINE = Speedup(
    "affine",
    "Pillow's rotations, shears and shifts",
    [Call("PIL.Image", "Image.transform", transform)],
    needs_kernels=True,
)
