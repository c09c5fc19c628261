"""Put off Pillow's decode, crops and resizes until the pixels are wanted.

Only work that is known to succeed is put off, so every error stays where it was. The cache and the
faster decoders then know which pixels are needed.
"""

import contextlib
import copy
import io
import numbers
import os
import time
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any

from imread_benchmark.speedups.cached import SMALL_PIXELS
from imread_benchmark.speedups.calls.cache import CACHE
from imread_benchmark.speedups.calls.png import PNG
from imread_benchmark.speedups.calls.reduce import REDUCE
from imread_benchmark.speedups.deferred import (
    Pending,
    Recipe,
    core_name,
    defer,
    derive,
    finish_waiting,
    pending_of,
)
from imread_benchmark.speedups.recipes import Crop, Resize, Steps
from imread_benchmark.speedups.sources import PIXEL_BYTES, Source
from imread_benchmark.speedups.speedup import PASSED_OVER, Around, PassOn, Speedup, unaided

_KINDS = ("JpegImageFile", "MpoImageFile", "PngImageFile", "WebPImageFile")
_FILES = (io.BufferedReader, io.BytesIO, io.FileIO, zipfile.ZipExtFile)
_SET_BY_ANY_LOAD = ("im", "_im", "fp", "tile", "map", "readonly", "_readonly", "decoderconfig")
_MOST_PIXELS, _MOST_FILE_BYTES = 80_000_000, 2**28
"""Under the size at which Pillow warns of a decompression bomb."""
_FILTERS = (None, *range(6))


class _PixelAccess:
    """What `load` returns. Hardly any caller looks at it; once one has, all get Pillow's own."""

    is_wanted = False

    def __init__(self, image: Any, pending: Pending) -> None:
        self._image, self._pending = image, pending

    def __getitem__(self, place: Any) -> Any:
        return self._real()[place]

    def __setitem__(self, place: Any, colour: Any) -> None:
        self._real()[place] = colour

    def _real(self) -> Any:
        _PixelAccess.is_wanted = True
        if pending_of(self._image):  # or a later crop would not see what is written here
            getattr(self._image, core_name())
        return self._pending.core.pixel_access(0)


def _load(original: Any, image: Any, /) -> Any:
    """A palette, even one that the script has just put there, is installed by Pillow's `load`."""
    if (pending := _open(image)) and not (_PixelAccess.is_wanted or image.palette):
        return _PixelAccess(image, pending)
    return original(image)


def _open(image: Any) -> Pending | None:
    """Load it, as far as a script can tell. Pillow's own errors are raised."""
    attributes = vars(image)
    if attributes.get(core_name(), True) is not None or not attributes.get("fp"):
        return pending_of(image)
    source = state = None
    if _is_small(image):
        DEFER.count(PASSED_OVER, "small images")
        return None
    with DEFER:
        source = _source_of(image)
        state = dict(source.known.facts) if source.known else {} if source.jpeg else None
        if state is not None and not DEFER.is_due(image.format):
            source.state = state
            _mark_loaded(image, state)
            return _take_over(image, source)
    if not (source and (state is not None or CACHE.is_on or REDUCE.is_on or PNG.is_on)):
        return None
    before = {k: copy.copy(v) if isinstance(v, dict | list) else v for k, v in attributes.items()}
    began = time.perf_counter()
    _load_now(image, source)
    with DEFER:
        source.seconds, source.state = time.perf_counter() - began, _changes(before, attributes)
        is_as_marked = not (image.tile or image.fp or image.readonly)
        if state is not None and not DEFER.confirm(is_as_marked and _agree(state, source.state)):
            return None
        if is_as_marked and (image.mode, image.size) == (source.mode, source.size):
            source.whole = source.whole or image._new(image.im)
            if not image.palette:
                return _take_over(image, source)
            source.pixels(())  # only to cache them: the palette now lies in the image's own core
    return None


def _is_small(image: Any) -> bool:
    width, height = image._size
    return bool(width * height < SMALL_PIXELS)


def _load_now(image: Any, source: Source) -> None:
    from PIL import ImageFile

    if not source.decode_if_png():
        unaided(image.load)
        return
    # Pillow copies one pixel, and then reads the chunks after the rest as it always does.
    tile = "raw", (0, 0, 1, 1), image.tile[0][2], image.mode
    image.tile = [ImageFile._Tile(*tile) if hasattr(ImageFile, "_Tile") else tile]
    try:
        unaided(image.load)
    finally:
        image.im = source.whole.im


def _source_of(image: Any) -> Source:
    from PIL import Image, ImageFile

    kind, (width, height), file = type(image), image.size, image.fp
    if kind.__name__ not in _KINDS or not kind.__module__.startswith("PIL."):
        raise PassOn(f"{image.format} files")
    is_still = image.format == "MPO" or not getattr(image, "is_animated", False)
    is_huge = width * height > min(Image.MAX_IMAGE_PIXELS or _MOST_PIXELS, _MOST_PIXELS)
    if is_huge or image.mode not in PIXEL_BYTES or not is_still or image.tell():
        raise PassOn("images that are huge, animated or of a rare mode")
    if not isinstance(file, _FILES) or type(file).__module__ not in ("_io", "tarfile", "zipfile"):
        raise PassOn("file objects of other libraries")
    # A WebP has a tile only within its own `load`, where `file` holds the decoded pixels.
    tiles = [] if image.format == "WEBP" else [(0, 0, width, height)]
    if [tuple(tile[1]) for tile in image.tile] != tiles:
        raise PassOn("images whose tiles were changed")
    raw = getattr(file, "raw", file)
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        identity = os.fstat(raw.fileno()) if type(raw) is io.FileIO else None
        if (size := identity.st_size if identity else file.seek(0, os.SEEK_END)) < _MOST_FILE_BYTES:
            file.seek(0)
            data, shrink = file.read(size), image.decoderconfig[0] if image.decoderconfig else 1
            is_tolerant = bool(ImageFile.LOAD_TRUNCATED_IMAGES)
            return Source(kind, data, identity, image.mode, image.size, shrink, is_tolerant)
    raise PassOn("a file that cannot be read")


def _changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """Of `info`, only the keys that have changed."""
    changed = {
        name: value
        for name, value in after.items()
        if name not in _SET_BY_ANY_LOAD and (name not in before or before[name] != value)
    }
    if "info" in changed:
        changed["info"] = {k: v for k, v in after["info"].items() if before["info"].get(k) is not v}
    return copy.deepcopy(changed)


def _agree(expected: dict[str, Any], found: dict[str, Any]) -> bool:
    """Private counters, such as of the bytes left in a chunk, mean nothing after a load."""
    names = (name for name in {*expected, *found} if "__" not in name)
    return all(expected.get(name, ...) == found.get(name, ...) for name in names)


def _mark_loaded(image: Any, state: dict[str, Any]) -> None:
    vars(image).update(state, info=image.info)
    image.info.update(state.get("info", {}))
    image.tile, image.map, image.readonly = [], None, 0
    if image._exclusive_fp and image._close_exclusive_fp_after_loading:
        image.fp.close()
    image.fp = None


def _take_over(image: Any, source: Source) -> Pending | None:
    from PIL import Image

    defer(image, Recipe(source, (), DEFER))
    if image.palette:  # it is put beside the pixels now
        Image.Image.load(image)
    return pending_of(image)


def _derive(
    steps_of: Callable[..., Steps | None], original: Any, image: Any, /, *given: Any, **named: Any
) -> Any:
    attributes = vars(image)
    is_waiting = attributes.get(core_name()) is None and image.mode in ("RGB", "L")
    if is_waiting and not (attributes.get("fp") and _is_small(image)):
        steps = None
        with DEFER, contextlib.suppress(TypeError, ValueError, OverflowError):
            steps = steps_of(image, *given, **named)
        if steps is not None and (pending := _open(image)):
            with DEFER:
                return derive(image, pending.recipe, steps)
    return original(image, *given, **named)


def _copy(_image: Any) -> Steps:
    return ()


def _convert(image: Any, mode: Any = None) -> Steps | None:
    return () if mode == image.mode else None


def _crop(image: Any, box: Any) -> Steps | None:
    if not (isinstance(box, tuple | list) and all(isinstance(n, numbers.Real) for n in box)):
        return None
    left, top, right, bottom = (int(round(side)) for side in box)  # noqa: RUF046
    is_inside = 0 <= left < right <= image.width and 0 <= top < bottom <= image.height
    return (Crop((left, top, right, bottom)),) if is_inside else None


def _resize(
    image: Any, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
) -> Steps | None:
    if not (isinstance(size, tuple | list) and all(isinstance(n, numbers.Integral) for n in size)):
        return None
    width, height = map(int, size)
    is_plain = box is None and reducing_gap is None and isinstance(resample, int | None)
    if not (is_plain and resample in _FILTERS and 0 < min(size) <= max(size) <= 2**13):
        return None
    return () if (width, height) == image.size else (Resize((width, height), resample),)


DEFER = Speedup(
    "defer",
    "Pillow's loading",
    [
        Around("PIL.ImageFile", "ImageFile.load", _load),
        Around("PIL.WebPImagePlugin", "WebPImageFile.load", _load),
        Around("PIL.Image", "Image.copy", partial(_derive, _copy)),
        Around("PIL.Image", "Image.convert", partial(_derive, _convert)),
        Around("PIL.Image", "Image.crop", partial(_derive, _crop)),
        Around("PIL.Image", "Image.resize", partial(_derive, _resize)),
    ],
    after_batch=finish_waiting,
)
