"""Count what a source holds, from the headers of every file. No pixel is decoded."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.datasets.descriptor import describe, describe_jpeg
from imread_benchmark.datasets.jpeg import SIGNATURE, parse_jpeg
from imread_benchmark.datasets.oddities import ODDITIES, oddities
from imread_benchmark.datasets.sources import Source, UnreadableError


@dataclass
class Census:
    """Counts by value, so that its memory follows neither the bytes nor much of the files."""

    skipped: Counter[str]
    file_count: int = 0
    byte_count: int = 0
    formats: Counter[str] = field(default_factory=Counter)
    resolutions: Counter[tuple[int, int]] = field(default_factory=Counter)
    bits_per_pixel: Counter[float] = field(default_factory=Counter)
    quality_estimates: Counter[int] = field(default_factory=Counter)
    subsampling: Counter[str] = field(default_factory=Counter)
    progressive_count: int = 0
    odd_files: dict[str, list[str]] = field(default_factory=lambda: {k: [] for k in ODDITIES})
    _digests: set[bytes] = field(default_factory=set)

    @property
    def progressive_share(self) -> float | None:
        """Of the JPEGs that have a frame header."""
        jpegs = self.subsampling.total()
        return self.progressive_count / jpegs if jpegs else None

    def add(self, item: NewItem) -> None:
        data = item.data
        header = parse_jpeg(data) if data.startswith(SIGNATURE) else None
        descriptor = describe_jpeg(header, len(data)) if header else describe(data)[0]
        self.byte_count += len(data)
        self.formats[descriptor.format] += 1
        for kind in oddities(item.name, data, descriptor, header):
            self.odd_files[kind].append(item.name)
        digest = hashlib.sha256(data).digest()[:16]
        if data and digest in self._digests:
            self.odd_files["duplicate"].append(item.name)
        self._digests.add(digest)
        if descriptor.width and descriptor.height and not descriptor.too_large:
            self.resolutions[descriptor.width, descriptor.height] += 1
            self.bits_per_pixel[round(descriptor.bits_per_pixel or 0, 2)] += 1
        if descriptor.quality_estimate:
            self.quality_estimates[descriptor.quality_estimate] += 1
        if descriptor.subsampling:
            self.subsampling[descriptor.subsampling] += 1
            self.progressive_count += bool(descriptor.progressive)


def take_census(source: Source, progress: Progress) -> Census:
    listed = source.in_stored_order()
    census = Census(source.skipped, file_count=len(listed))
    progress.stage(f"reading {plural(len(listed), 'file')}", len(listed))
    for found in listed:
        try:
            census.add(source.read(found))
        except UnreadableError as error:
            census.odd_files["unreadable"].append(error.name)
        progress.advance()
    return census
