"""Take a seeded sample of a source, reading only the files that are taken."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.datasets.package import Package, Workload
from imread_benchmark.datasets.source import Source, UnreadableError

_FEWEST_FILES = 16


@dataclass
class PackagedSample:
    """The workload that a job measures."""

    package: Package
    workload_id: str
    found: int = 0
    """How many images the whole dataset has."""
    found_is_estimate: bool = False

    @cached_property
    def workload(self) -> Workload:
        return self.package.workload(self.workload_id)

    @property
    def taken(self) -> int:
        return len(self.workload.entries)


@dataclass
class Sample:
    """Files are taken by rank until a limit is met, so a larger sample holds every smaller one."""

    source: Source
    seed: int
    file_limit: int
    byte_limit: int
    pixel_limit: int | None = None
    unreadable: list[UnreadableError] = field(default_factory=list)
    cut_by_memory: bool = False

    def items(self) -> Iterator[NewItem]:
        taken = size = pixels = 0
        for found in self.source.draw(self.seed, self.file_limit):
            if self.pixel_limit and pixels >= self.pixel_limit and taken >= _FEWEST_FILES:
                break
            try:
                item = self.source.read(found)
            except UnreadableError as error:
                self.unreadable.append(error)
                continue
            size += len(item.data)
            if taken and size > self.byte_limit:
                self.cut_by_memory = True
                break
            descriptor, _ = item.description
            pixels += 0 if descriptor.too_large else descriptor.pixels
            taken += 1
            yield item
        if not taken:
            raise self.unreadable[0]
