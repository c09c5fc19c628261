"""What a layout is: a container, which holds whole images or their tiles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from imread_benchmark.layouts.container import Container
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.plugins import instances_in

TILE_SIZE, TILE_STEP = 480, 240
CONTAINERS = sorted(
    instances_in("imread_benchmark.layouts.containers", Container),
    key=lambda container: (container != FILES, container.is_lmdb, container.name),
)


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def shrunk(self, scale: int) -> Box:
        return Box(*(value // scale for value in self))


@dataclass(frozen=True)
class Tiling:
    size: int = TILE_SIZE
    step: int = TILE_STEP
    threshold: int = 0
    keep_small: bool = False
    """Whether a side shorter than the tile is kept whole. If not, the image has no tile."""

    def origins(self, length: int) -> list[int]:
        if length < self.size:
            return [0] if self.keep_small else []
        origins = list(range(0, length - self.size + 1, self.step))
        if length - origins[-1] - self.size > self.threshold:
            origins.append(length - self.size)
        return origins

    def boxes(self, height: int, width: int) -> list[Box]:
        """Row by row."""
        shape = min(height, self.size), min(width, self.size)
        return [Box(y, x, *shape) for y in self.origins(height) for x in self.origins(width)]


@dataclass(frozen=True)
class Layout:
    container: Container
    tiling: Tiling | None = None

    @property
    def name(self) -> str:
        if self.tiling is None:
            return self.container.name
        return "tiles" if self.container == FILES else f"tiles-{self.container.name}"

    @property
    def converts(self) -> bool:
        """False for the plain files, which are the source's own bytes."""
        return self.container != FILES or self.tiling is not None

    def extent(self, height: int, width: int) -> tuple[int, int]:
        """How many entries an image gives, and how many pixels they hold."""
        if (tiling := self.tiling) is None:
            return 1, height * width
        count = len(tiling.origins(height)) * len(tiling.origins(width))
        return count, count * min(height, tiling.size) * min(width, tiling.size)

    def cuts(self, key: str, height: int, width: int) -> dict[str, Box]:
        """An image's entries, by key. A pair's are cut from its HR size, and shrunk for LR."""
        if self.tiling is None:
            return {key: Box(0, 0, height, width)}
        boxes = self.tiling.boxes(height, width)
        return {f"{key}_s{number:03}": box for number, box in enumerate(boxes, start=1)}


def layouts(tiling: Tiling) -> dict[str, Layout]:
    """Every layout, by name."""
    every = (Layout(container, each) for each in (None, tiling) for container in CONTAINERS)
    return {layout.name: layout for layout in every}
