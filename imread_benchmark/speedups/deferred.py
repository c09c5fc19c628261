"""A Pillow image that has no pixels yet. Whatever asks for them gets them, made then and there."""

import weakref
from collections import deque
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from imread_benchmark.speedups.calls.reduce import REDUCE, note_error, reduced
from imread_benchmark.speedups.interceptor import patches
from imread_benchmark.speedups.recipes import Steps, apply_all
from imread_benchmark.speedups.sources import Source
from imread_benchmark.speedups.speedup import Speedup, spending, unaided

_PENDING = "_imread_benchmark_pending"
_MOST_PARTS = 64
_wholes: deque[weakref.ref[Any]] = deque()
_parts: deque[weakref.ref[Any]] = deque()
"""Each of these may hold on to far more memory than its own pixels would take."""


class Recipe(NamedTuple):
    source: Source
    steps: Steps
    owner: Speedup

    def make(self) -> Any:
        """The same pixels as the calls would have given, unless `reduce` was chosen."""
        smaller = None
        if REDUCE.is_on:
            with REDUCE:
                smaller = reduced(self.source, self.steps)
        if not smaller:
            return self._exactly()
        image = Recipe(*smaller, self.owner)._exactly()
        if REDUCE.is_due():
            with REDUCE:
                note_error(image, self._original())
        return image

    def _exactly(self) -> Any:
        source, image = self.source, None
        with self.owner:
            image = source.pixels(self.steps)
        if image is None:
            return self._original()
        helpers = sorted(source.helpers, key=lambda helper: helper.name)
        kind = (
            *(helper.name for helper in helpers),
            source.kind.format,
            source.mode,
            len(self.steps),
        )
        if helpers and self.owner.is_due(kind):
            with spending():
                ours, image = image, self._original()
            is_same = (ours.size, unaided(ours.tobytes)) == (image.size, unaided(image.tobytes))
            for helper in helpers:
                helper.confirm(is_same)
        return image

    def _original(self) -> Any:
        return unaided(apply_all, self.steps, self.source.original())


@dataclass
class Pending:
    """One image's pixels. What `load` has returned keeps them, even if the image gets others."""

    recipe: Recipe
    _core: Any = None

    @property
    def core(self) -> Any:
        if self._core is None:
            made = self.recipe.make().im
            self._core = made if self._core is None else self._core  # another thread's
        return self._core


class _Core:
    """On the class, so Python asks it only for an image that has no attribute of its name."""

    def __get__(self, image: Any, _kind: object = None) -> Any:
        if image is None:
            return self
        attributes = vars(image)
        if pending := attributes.get(_PENDING):
            attributes.setdefault(core_name(), pending.core)
            attributes.pop(_PENDING, None)
        try:
            return attributes[core_name()]
        except KeyError:
            raise AttributeError(core_name()) from None


@cache
def core_name() -> str:
    """The attribute in which this Pillow keeps an image's pixels."""
    from PIL import Image

    return "_im" if "_im" in vars(Image.Image()) else "im"


def pending_of(image: Any) -> Pending | None:
    """None once it has pixels, or has gone on to another frame."""
    attributes = vars(image)
    pending: Pending | None = attributes.get(_PENDING)
    return None if core_name() in attributes or attributes.get("tile") else pending


def defer(image: Any, recipe: Recipe) -> Any:
    from PIL import Image

    if core_name() not in vars(Image.Image):
        patches.add(Image.Image, core_name(), _Core())
    vars(image)[_PENDING] = Pending(recipe)
    del vars(image)[core_name()]
    (_parts if recipe.steps else _wholes).append(weakref.ref(image))
    _finish(_parts, _MOST_PARTS)
    return image


def derive(image: Any, recipe: Recipe, steps: Steps) -> Any:
    """As Pillow makes the result of a call on `image`."""
    size = steps[-1].size if steps else image.size
    result = image._new(SimpleNamespace(mode=image.mode, size=size))
    return defer(result, recipe._replace(steps=recipe.steps + steps))


def finish_waiting() -> None:
    """An image that outlives its batch is an ordinary one."""
    _finish(_parts, 0)
    _finish(_wholes, 0)


def _finish(waiting: deque[weakref.ref[Any]], most: int) -> None:
    while len(waiting) > most:
        if (image := waiting.popleft()()) is not None:
            getattr(image, core_name())
            vars(image).pop(_PENDING, None)
