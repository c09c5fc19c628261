"""One file that Pillow has opened, and the cheapest way to the pixels that are wanted of it."""

import io
import math
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from imread_benchmark.speedups.cache import Entry
from imread_benchmark.speedups.cached import HIT, MISS, Cached, may_fill
from imread_benchmark.speedups.calls.cache import CACHE
from imread_benchmark.speedups.calls.png import PNG, Png
from imread_benchmark.speedups.calls.region import REGION, Jpeg
from imread_benchmark.speedups.calls.resample import RESAMPLE, resize_packed
from imread_benchmark.speedups.recipes import (
    Box,
    Repeats,
    Resize,
    Size,
    Steps,
    apply_all,
    first_crop,
    fixed_part,
)
from imread_benchmark.speedups.speedup import Speedup, job, spending, unaided

PIXEL_BYTES = {"L": 1, "P": 1, "LA": 2, "I;16": 2, "RGB": 3, "RGBA": 4, "CMYK": 4, "I": 4}
_LEAST_GAIN = 0.2
"""Pillow's own call takes longer by this share, or more."""
_repeats = Repeats()


@dataclass(eq=False)
class Source:
    kind: Any
    """The class that opened it."""
    data: bytes
    file: Any
    """Its `stat`, if it has one."""
    mode: str
    size: Size
    shrink: int
    """As `draft` has scaled it."""
    allows_truncation: bool
    state: dict[str, Any] = field(default_factory=dict, init=False)
    """What loading it does to the image's other attributes."""
    helpers: set[Speedup] = field(default_factory=set, init=False)
    """The speed-ups that its pixels came through."""
    seconds: float = field(default=0, init=False)
    """That its decode took."""
    whole: Any = field(default=None, init=False)
    """The script never holds this image itself."""
    _uses: int = field(default=0, init=False)
    _was_used_again: ClassVar[bool] = False

    @cached_property
    def cached(self) -> Cached:
        from PIL import __version__

        call = __version__, self.kind.__name__, self.mode, self.size, self.allows_truncation
        data = self.data  # so that no cycle keeps this alive
        return Cached(call, lambda: data, self.file)

    @cached_property
    def known(self) -> Entry | None:
        """If some of it has been cached. Then Pillow accepts it, and the entry holds its state."""
        return self.cached.get() if CACHE.is_on else None

    @cached_property
    def jpeg(self) -> Jpeg | None:
        if self.kind.format in ("JPEG", "MPO") and REGION.is_on:
            with REGION:
                return Jpeg.if_sound(self.data, self.mode, self.size, self.shrink)
        return None

    def decode_if_png(self) -> bool:
        if self.kind.format == "PNG" and PNG.is_on and (png := Png.of(self.data)):
            self.whole = self._with(PNG, png.for_pillow)
        return self.whole is not None

    def original(self) -> Any:
        """As Pillow decodes it."""
        from PIL import ImageFile

        image = self.kind(io.BytesIO(self.data))
        if (image.mode, image.size) != (self.mode, self.size):
            image.draft(self.mode, (image.width // self.shrink, image.height // self.shrink))
        before = ImageFile.LOAD_TRUNCATED_IMAGES
        try:
            ImageFile.LOAD_TRUNCATED_IMAGES = self.allows_truncation
            unaided(image.load)
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = before
        return image._new(image.im)

    def pixels(self, steps: Steps) -> Any:
        """A new image."""
        self._uses += 1
        fixed = fixed_part(steps, self.size) if CACHE.is_on else ()
        for done in dict.fromkeys((fixed, ())) if self.known else ():
            if (image := self._from_cache(done, steps[len(done) :])) is not None:
                return image
        if CACHE.is_on and self._uses == 1:
            CACHE.count(why=MISS)
        # If something else of it is cached, the steps did not repeat.
        if self.known or self._uses > 1 or not (fixed and _repeats.seem_fixed(fixed, self.size)):
            fixed = ()
        size = fixed[-1].size if fixed else self.size
        if CACHE.is_on and may_fill(math.prod(size) * PIXEL_BYTES[self.mode]):
            kept = apply_all(fixed, self._whole())
            self._store(fixed, kept)
            image = apply_all(steps[len(fixed) :], kept)
        else:
            box, steps = first_crop(steps, self.size)
            image = apply_all(steps, self._region(box))
        return image.copy() if image is self.whole else image

    def _from_cache(self, done: Steps, steps: Steps) -> Any:
        import numpy as np

        if not (job.cache and (entry := self.cached.get(done))):
            return None
        size, pixel = done[-1].size if done else self.size, PIXEL_BYTES[self.mode]
        (left, top, right, bottom), steps = first_crop(steps, size)
        stride, skipped, began = size[0] * pixel, left * pixel, time.perf_counter()
        rows = np.empty((bottom - top) * stride, np.uint8)
        if not job.cache.read(entry, rows[: len(rows) - skipped].data, top * stride + skipped):
            return None
        self.helpers.add(CACHE)
        if self._uses == 1:
            CACHE.count(why=HIT)
            job.saved_seconds += max(entry.facts - (time.perf_counter() - began), 0)
        return self._from_rows(rows, (right - left, bottom - top), stride, steps)

    def _from_rows(self, rows: Any, size: Size, stride: int, steps: Steps) -> Any:
        """A resize reads them where they lie, which saves a large image two passes over memory."""
        from PIL import Image

        first = steps[0] if steps and self.mode == "RGB" and RESAMPLE.is_on else None
        if isinstance(first, Resize) and not first.box:
            how = rows.ctypes.data, size, stride, first.size, first.resample
            if (image := self._with(RESAMPLE, resize_packed, *how)) is not None:
                return apply_all(steps[1:], image)
        image = Image.new(self.mode, size, None)
        image.frombytes(rows.data, "raw", self.mode, stride, 1)
        return apply_all(steps, image)

    def _store(self, done: Steps, image: Any) -> None:
        if not self.cached.get(done):
            with CACHE, spending():
                self.cached.put(done, self.seconds, image.tobytes())
                self.cached.put(None, self.state)

    def _region(self, box: Box) -> Any:
        """Where images are cropped several times, as the last one was, each is decoded whole."""
        is_used_again, Source._was_used_again = Source._was_used_again, self._uses > 1
        is_only_use = self.whole is None and self._uses == 1 and not is_used_again
        if is_only_use and (image := self._decoded(box)) is not None:
            return image
        return self._whole() if box == (0, 0, *self.size) else self._whole().crop(box)

    def _whole(self) -> Any:
        if self.whole is None:
            began = time.perf_counter()
            self.whole = self._decoded((0, 0, *self.size))
            if self.whole is None and not self.decode_if_png():
                self.whole = self.original()
            self.seconds = time.perf_counter() - began
        return self.whole

    def _decoded(self, box: Box) -> Any:
        return self._with(REGION, self.jpeg.decode, box) if self.jpeg else None

    def _with(self, speedup: Speedup, call: Any, *arguments: Any) -> Any:
        """None if it passes the image on."""
        with speedup:
            began, image = time.perf_counter(), call(*arguments)
            if image is not None:
                job.saved_seconds += _LEAST_GAIN * (time.perf_counter() - began)
                self.helpers.add(speedup)
                speedup.count()
            return image
        return None
