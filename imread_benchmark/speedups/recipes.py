"""The calls that have been put off on an image, and a guess at which of them will repeat."""

from collections.abc import Iterator
from typing import Any, NamedTuple

Box = tuple[int, int, int, int]
Size = tuple[int, int]
_MOST_SIZES, _MOST_TRUST = 4096, 8
_MOST_GROWTH = 2


class Crop(NamedTuple):
    box: Box

    @property
    def size(self) -> Size:
        return self.box[2] - self.box[0], self.box[3] - self.box[1]

    def apply(self, image: Any) -> Any:
        return image.crop(self.box)


class Resize(NamedTuple):
    size: Size
    resample: int | None
    box: tuple[float, ...] | None = None

    def apply(self, image: Any) -> Any:
        return image.resize(self.size, self.resample, self.box)


Steps = tuple[Crop | Resize, ...]


def apply_all(steps: Steps, image: Any) -> Any:
    for step in steps:
        image = step.apply(image)
    return image


def first_crop(steps: Steps, size: Size) -> tuple[Box, Steps]:
    """The part of an image that the steps need, and what is then left to do."""
    box = (0, 0, *size)
    while steps and isinstance(crop := steps[0], Crop):
        left, top, right, bottom = crop.box
        box, steps = (box[0] + left, box[1] + top, box[0] + right, box[1] + bottom), steps[1:]
    return box, steps


def fixed_part(steps: Steps, size: Size) -> Steps:
    """Up to the last resize that no off-centre crop comes before. A wrong guess costs a miss."""
    ends = [0]
    for count, (step, before) in enumerate(zip(steps, _sizes(steps, size), strict=False), 1):
        if isinstance(step, Crop):
            left, top, right, bottom = step.box
            if abs(left + right - before[0]) > 1 or abs(top + bottom - before[1]) > 1:
                break
        elif step.size[0] * step.size[1] <= _MOST_GROWTH * size[0] * size[1]:
            ends.append(count)
    return steps[: ends[-1]]


def _sizes(steps: Steps, size: Size) -> Iterator[Size]:
    yield size
    yield from (step.size for step in steps)


class Repeats:
    """A fixed resize treats two images of one size alike, and a random one does not."""

    def __init__(self) -> None:
        self._latest: dict[Size, Steps] = {}
        self._trust = 0

    def seem_fixed(self, steps: Steps, size: Size) -> bool:
        if size in self._latest:
            self._trust += 1 if self._latest[size] == steps else -3
            self._trust = max(-_MOST_TRUST, min(self._trust, _MOST_TRUST))
        elif len(self._latest) > _MOST_SIZES:
            self._latest.clear()
        self._latest[size] = steps
        return self._trust >= 0
