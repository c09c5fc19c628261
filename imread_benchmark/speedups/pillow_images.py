"""Which Pillow images the C kernels may read, and how their results become images."""

import sys
from functools import cache
from typing import Any

from imread_benchmark.speedups.kernels import kernel
from imread_benchmark.speedups.pillow_memory import rows_of
from imread_benchmark.speedups.speedup import PassOn, unaided

# Once these are loaded, loading again does nothing. Another class may override any method.
_PLAIN = {
    ("PIL.Image", "Image"),
    ("PIL.JpegImagePlugin", "JpegImageFile"),
    ("PIL.PngImagePlugin", "PngImageFile"),
    ("PIL.BmpImagePlugin", "BmpImageFile"),
}


def core_of(image: Any, modes: tuple[str, ...], least_pixels: int) -> Any:
    """The image's `im`, or None if it is not for us. Loading may fail, so it is left to Pillow."""
    kind = type(image)
    if (kind.__module__, kind.__name__) not in _PLAIN:
        return None
    state = image.__dict__
    width, height = size = state["_size"]
    if width * height < least_pixels or state.get("tile") or state.get("palette"):
        return None
    core = image._im if hasattr(image, "_im") else image.im  # a deferred image is made here
    if type(core).__name__ != "ImagingCore" or core.size != size:
        return None
    return core if core.mode in modes and core.mode == image.mode else None


def new_core(mode: str, size: tuple[int, int]) -> Any:
    return sys.modules["PIL.Image"].core.new(mode, size)


def run(name: str, image: Any, core: Any, target: Any, *arguments: Any) -> Any:
    """Fill `target` from `core`. Returns an image with the `info` of `image`, or NotImplemented."""
    if kernel(name)(rows_of(core), rows_of(target), *arguments):
        return NotImplemented
    return image._new(target)


def are_numbers(values: Any, count: int, kinds: Any = (int, float)) -> bool:
    """Whether it is a tuple or list of plain numbers, none of them huge or NaN."""
    if type(values) not in (tuple, list) or len(values) != count:
        return False
    return all(isinstance(value, kinds) and -1e9 < value < 1e9 for value in values)


def require_our_rounding() -> None:
    """A Pillow built with fused multiply-add, as for Arm, differs too rarely for checks to see."""
    if not _rounds_twice():
        raise PassOn("this Pillow was built with fused multiply-add, which rounds otherwise")


@cache
def _rounds_twice() -> bool:
    from PIL import Image

    # 10 - 10 * 0.8f is 2 if the product is rounded first, and else just below.
    blended = unaided(Image.blend, Image.new("L", (1, 1), 10), Image.new("L", (1, 1), 0), 0.8)
    return bool(blended.getpixel((0, 0)) == 2)
