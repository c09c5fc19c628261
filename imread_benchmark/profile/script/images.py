"""Watch the images that a Dataset opens: their files, their sizes and the lines that open them."""

import builtins
import contextlib
import io
import math
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from imread_benchmark.profile.script.sources import frames, is_fetch, is_users, place_of
from imread_benchmark.profile.script.stages import OPENED_AT
from imread_benchmark.speedups.patches import Patches

_DECODERS = {"cv2": ("imread", "imdecode"), "torchvision.io.image": ("decode_image", "decode_jpeg")}
_OPEN_FILES = {"cv2": ("imread",), "torchvision.io.image": ("read_file",)}


@dataclass
class Decoded:
    values: int = 0
    """Pixels times channels."""
    was_clipped: bool = False
    """Pillow clips a 16-bit image that it converts to 8 bits."""


@contextlib.contextmanager
def watching_decodes() -> Iterator[Decoded]:
    seen, patches = Decoded(), Patches()

    def counting(decode: Any) -> Any:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            pixels = decode(*arguments, **options)
            seen.values += math.prod(getattr(pixels, "shape", [0]))
            return pixels

        return wrapper

    def opening(make: Any) -> Any:
        def wrapper(image: Any, *others: Any, **options: Any) -> None:
            make(image, *others, **options)
            seen.values += image.width * image.height * len(image.getbands())
            setattr(image, OPENED_AT, _line_in_fetch())

        return wrapper

    def converting(convert: Any) -> Any:
        def wrapper(image: Any, mode: str | None = None, *others: Any, **options: Any) -> Any:
            if image.mode.startswith("I") and mode in ("RGB", "L") and image.getextrema()[1] > 255:
                seen.was_clipped = True
            return convert(image, mode, *others, **options)

        return wrapper

    patches.after_import("PIL.ImageFile", lambda m: patches.wrap(m.ImageFile, "__init__", opening))
    patches.after_import("PIL.Image", lambda m: patches.wrap(m.Image, "convert", converting))
    _wrap_all(patches, _DECODERS, counting)
    try:
        yield seen
    finally:
        patches.undo()


def _line_in_fetch() -> str:
    for frame in frames(sys._getframe(1)):
        if is_fetch(frame):
            break
        if is_users(file := frame.f_code.co_filename):
            return place_of(file, frame.f_lineno)
    return ""


def redirect_files(choose: Callable[[str], str]) -> Patches:
    """Until that is undone, Python, OpenCV and torchvision open the file that `choose` names."""

    def redirecting(original: Any) -> Any:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            if arguments and isinstance(arguments[0], str | os.PathLike):
                arguments = choose(os.path.abspath(arguments[0])), *arguments[1:]
            return original(*arguments, **options)

        return wrapper

    patches = Patches()
    _wrap_all(patches, _OPEN_FILES, redirecting)
    for module in (builtins, io):
        patches.wrap(module, "open", redirecting)
    return patches


def _wrap_all(
    patches: Patches, functions: dict[str, Any], wrapper_of: Callable[[Any], Any]
) -> None:
    for module in filter(None, map(sys.modules.get, functions)):
        for name in functions[module.__name__]:
            patches.wrap(module, name, wrapper_of)
    patches.reach_aliases()
