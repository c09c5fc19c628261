"""What a layout is: a container, which holds whole images, their tiles or smaller copies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from imread_benchmark.layouts.container import Container
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.containers.npy import NPY
from imread_benchmark.plugins import instances_in

TILE_SIZE, TILE_STEP = 480, 240
SHORTER_SIDE = 800
_FOUND = sorted(
    instances_in("imread_benchmark.layouts.containers", Container),
    key=lambda container: (container != FILES, container.is_lmdb, container.name),
)
CONTAINERS = [container for container in _FOUND if not container.stream]
"""Those that are read by key. Only they hold tiles and pairs."""
STREAMED = [container for container in _FOUND if container.stream]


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


class Resizing(NamedTuple):
    """The copy that `dataset resize` makes. A container of decoded pixels holds that copy's."""

    shorter_side: int
    format: str
    crop: int | None = None
    """The resized crop after which it is compared with its source."""


@dataclass(frozen=True)
class Layout:
    container: Container
    tiling: Tiling | None = None
    resizing: Resizing | None = None
    file_count: int = 1
    """Of a container that is read in order."""

    @property
    def name(self) -> str:
        if self.resizing:
            held = self.resizing.format if self.container == FILES else self.container.name
            return f"resized-{held}"
        if self.tiling is None:
            return self.container.name
        return "tiles" if self.container == FILES else f"tiles-{self.container.name}"

    @property
    def converts(self) -> bool:
        """False for the plain files, which are the source's own bytes."""
        return self != Layout(FILES)

    @property
    def holds_files(self) -> bool:
        """Whether its entries are the image files that it is given, byte for byte."""
        return self.tiling is None and (self.container == FILES or bool(self.container.stream))

    @property
    def is_lossy(self) -> bool:
        return self.resizing is not None

    @property
    def image_format(self) -> str | None:
        """What a decoder must read. None for the source's own bytes, and for decoded pixels."""
        if self.container.pre_decoded:
            return None
        if self.resizing:
            return self.resizing.format
        return None if self.holds_files else "png"

    def extent(self, height: int, width: int) -> tuple[int, int]:
        """How many entries an image gives, and how many pixels they hold."""
        if self.resizing:
            ratio = min(1, self.resizing.shorter_side / min(height, width))
            return 1, round(height * width * ratio**2)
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


def layouts(tiling: Tiling, shorter_side: int = SHORTER_SIDE) -> dict[str, Layout]:
    """Every layout, by name."""
    every = [Layout(container) for container in CONTAINERS + STREAMED]
    for container, image_format in ((FILES, "jpeg"), (FILES, "webp"), (NPY, "jpeg")):
        every.append(Layout(container, resizing=Resizing(shorter_side, image_format)))
    every += [Layout(container, tiling) for container in CONTAINERS]
    return {layout.name: layout for layout in every}
