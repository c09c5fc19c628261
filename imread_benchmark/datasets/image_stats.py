"""A set of images in a few numbers, from their descriptors."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from imread_benchmark.core.documents import Record
from imread_benchmark.datasets.descriptor import ItemDescriptor

N = TypeVar("N", int, float)

POINTS = {"min": 0, "p10": 10, "median": 50, "p90": 90, "max": 100}

Spread = dict[str, int | float] | None


class ImageStats(Record):
    file_count: int
    bytes: int
    formats: dict[str, int]
    long_edge: Spread
    megapixels: Spread
    bits_per_pixel: Spread
    quality_estimate: Spread
    subsampling: dict[str, int]
    progressive_share: float | None
    """Of the JPEGs that have a frame header."""


@dataclass
class Tally:
    """Counts by value, so that its memory does not follow the number of files."""

    byte_count: int = 0
    formats: Counter[str] = field(default_factory=Counter)
    resolutions: Counter[tuple[int, int]] = field(default_factory=Counter)
    bits_per_pixel: Counter[float] = field(default_factory=Counter)
    quality_estimates: Counter[int] = field(default_factory=Counter)
    subsampling: Counter[str] = field(default_factory=Counter)
    progressive_count: int = 0

    def add(self, descriptor: ItemDescriptor, size: int) -> None:
        self.byte_count += size
        self.formats[descriptor.format] += 1
        if descriptor.width and descriptor.height and not descriptor.too_large:
            self.resolutions[descriptor.width, descriptor.height] += 1
            self.bits_per_pixel[round(descriptor.bits_per_pixel or 0, 2)] += 1
        if descriptor.quality_estimate:
            self.quality_estimates[descriptor.quality_estimate] += 1
        if descriptor.subsampling:
            self.subsampling[descriptor.subsampling] += 1
            self.progressive_count += bool(descriptor.progressive)

    def stats(self) -> ImageStats:
        jpegs = self.subsampling.total()
        return ImageStats(
            file_count=self.formats.total(),
            bytes=self.byte_count,
            formats=dict(self.formats.most_common()),
            long_edge=self._of_sizes(max),
            megapixels=self._of_sizes(lambda width, height: width * height / 1e6),
            bits_per_pixel=percentiles(self.bits_per_pixel),
            quality_estimate=percentiles(self.quality_estimates),
            subsampling=dict(self.subsampling.most_common()),
            progressive_share=self.progressive_count / jpegs if jpegs else None,
        )

    def _of_sizes(self, measure: Callable[[int, int], float]) -> Spread:
        counts = Counter[float]()
        for size, count in self.resolutions.items():
            counts[measure(*size)] += count
        return percentiles(counts)


def percentiles(counts: Counter[N]) -> Spread:
    """By nearest rank, so that each is the value of a real file."""
    total, seen, found = counts.total(), 0, dict[str, int | float]()
    for value, count in sorted(counts.items()):
        seen += count
        for name, percent in POINTS.items():
            if 100 * seen >= percent * total:
                found.setdefault(name, value)
    return found or None
