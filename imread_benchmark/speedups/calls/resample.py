"""Pillow's resize, with every filter that is a convolution."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any

from imread_benchmark.speedups.kernels import kernel, rows_over
from imread_benchmark.speedups.pillow_images import (
    are_numbers,
    core_of,
    new_core,
    require_our_rounding,
    run,
)
from imread_benchmark.speedups.pillow_memory import rows_of
from imread_benchmark.speedups.speedup import Call, PassOn, Speedup, unaided

Size = tuple[int, int]
_LANCZOS, _BILINEAR, _BICUBIC, _BOX, _HAMMING = _FILTERS = range(1, 6)
_MODES = ("RGB", "L", "RGBa")  # Pillow resizes RGBA as RGBa, with a call that comes here too
_LEAST_PIXELS = 64 * 64
_LONGEST = 2**14


def resize(
    image: Any, /, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
) -> Any:
    """As `image.resize`, for a loaded image. Returns NotImplemented for what it does not cover."""
    resample = _BICUBIC if resample is None else resample
    if not (isinstance(resample, int) and resample in _FILTERS and are_numbers(size, 2, int)):
        return NotImplemented
    size = width, height = tuple(size)
    core = core_of(image, _MODES, 1 if width * height >= _LEAST_PIXELS else _LEAST_PIXELS)
    if core is None or reducing_gap is not None or not (box is None or are_numbers(box, 4)):
        return NotImplemented
    # Some versions have one more order of passes for a very tall image.
    if not 0 < min(size) <= max(size) <= _LONGEST or core.size[1] > 100 * core.size[0]:
        return NotImplemented
    if box is None and size == core.size:
        return NotImplemented
    if box is not None or resample != _BILINEAR:  # whose weights add nothing to a product
        require_our_rounding()
    return _resized(image, core, size, resample, box, _order_of_passes()(core.size, size))


def resize_packed(address: int, old: Size, stride: int, size: Size, resample: int | None) -> Any:
    """From RGB of three bytes a pixel, as the cache holds it. None for what it does not cover."""
    from PIL import Image

    resample = _BICUBIC if resample is None else resample
    # The pass across is the one that widens them to Pillow's four.
    if resample not in _FILTERS or size[0] == old[0] or old[1] > 100 * old[0]:
        return None
    if resample != _BILINEAR:
        require_our_rounding()
    image, rows = Image.new("RGB", size, None), rows_over(address, *old, 3, stride)
    how = 3, resample, 0, 0, *old, _order_of_passes()(old, size)
    return None if kernel("resample")(rows, rows_of(image.im), *how) else image


def _resized(image: Any, core: Any, size: Size, resample: int, box: Any, down_first: bool) -> Any:
    target, box = new_core(core.mode, size), box or (0, 0, *core.size)
    return run("resample", image, core, target, core.bands, resample, *box, down_first)


def _always_across_first(_old: Size, _new: Size) -> bool:
    return False


def _down_first_if_it_saves_work(old: Size, new: Size) -> bool:
    return old[1] - new[1] > max(0, 2 * (old[0] - new[0]))


@cache
def _order_of_passes() -> Callable[[Size, Size], bool]:
    """Each pass rounds, so their order shows. Pillow 13 chooses it by the shape."""
    from PIL import Image

    image = Image.frombytes("L", (40, 40), random.Random(0).randbytes(1600))
    sizes = [(35, 30), (35, 29), (10, 20), (50, 39), (50, 41), (39, 5)]
    expected = {size: unaided(image.resize, size, _BILINEAR).tobytes() for size in sizes}
    for rule in (_always_across_first, _down_first_if_it_saves_work):
        ours = (_resized(image, image.im, s, _BILINEAR, None, rule(image.size, s)) for s in sizes)
        if all(result.tobytes() == expected[result.size] for result in ours):
            return rule
    RESAMPLE.turn_off(why := "this Pillow resizes in a way that is not known")
    raise PassOn(why)


RESAMPLE = Speedup(
    "resample", "Pillow's resize", [Call("PIL.Image", "Image.resize", resize)], needs_kernels=True
)
