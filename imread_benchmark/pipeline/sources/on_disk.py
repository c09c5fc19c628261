"""A layout of the workload on a disk, read through a warm or a cold page cache."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from imread_benchmark.layouts.container import Container
from imread_benchmark.layouts.layout import (
    SHORTER_SIDE,
    TILE_SIZE,
    TILE_STEP,
    Layout,
    Tiling,
    layouts,
)
from imread_benchmark.pipeline.memory import WorkloadSize
from imread_benchmark.pipeline.parts import Source

COLD_SHARE, WARM_SHARE = 0.01, 0.99
"""The most of a cold layout that is in the page cache, and the least of a warm one."""


@dataclass(frozen=True, kw_only=True)
class OnDisk(Source):
    layout: str
    cache: str
    disk: str | None = None
    """As the plan names it. None is the artifact root's."""
    tile_size: int | None = None
    tile_step: int | None = None
    mmap: bool | None = None
    readahead: bool | None = None
    lr_workload: str | None = None
    scale: int | None = None
    shorter_side: int | None = None
    """Of a resized copy."""
    labelled: bool | None = None
    """Each sample comes with its class, which is a second tensor for each batch."""

    @property
    def stored_as(self) -> Layout:
        # Small images are kept, so that every layout holds the same ones.
        size, step = self.tile_size or TILE_SIZE, self.tile_step or TILE_STEP
        tiling = Tiling(size, step, keep_small=True)
        return layouts(tiling, self.shorter_side or SHORTER_SIDE)[self.layout]

    @property
    def container(self) -> Container:
        return self.stored_as.container

    @property
    def is_cold(self) -> bool:
        return self.cache == "cold"

    @property
    def switch(self) -> str | None:
        """The container's second way to be read, if that is on."""
        return self.container.switch if self.mmap or self.readahead else None

    @property
    def as_files(self) -> OnDisk:
        """The same images in the same place, not converted."""
        return OnDisk(
            layout="files",
            cache=self.cache,
            disk=self.disk,
            lr_workload=self.lr_workload,
            scale=self.scale,
            labelled=self.labelled,
        )

    @property
    def name(self) -> str:
        words = [self.layout]
        if (self.tile_size, self.tile_step) not in ((None, None), (TILE_SIZE, TILE_STEP)):
            words.append(f"{self.tile_size}/{self.tile_step}")
        if self.shorter_side:
            words.append(str(self.shorter_side))
        if self.switch:
            words.append(self.switch)
        return " ".join(words)

    @property
    def words(self) -> list[str]:
        pairs = [f"pairs at x{self.scale}"] if self.scale else []
        disk = [f"on {self.disk}"] if self.disk else []
        labels = ["labelled"] if self.labelled else []
        return [*pairs, *labels, f"{self.cache} cache", *disk]

    def held_bytes(self, workload: WorkloadSize) -> int:
        """The shuffle buffers of all the workers together."""
        return workload.compressed_bytes if self.container.stream else 0

    @property
    def requirements(self) -> Mapping[str, str]:
        return {"cv2": "opencv-python-headless", **self.container.requirements}
