"""Count what a source holds, from the headers of every file. No pixel is decoded."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.datasets.descriptor import describe
from imread_benchmark.datasets.image_stats import Tally
from imread_benchmark.datasets.oddities import ODDITIES, oddities
from imread_benchmark.datasets.source import Source, UnreadableError


@dataclass
class Inspection:
    skipped: Counter[str]
    tally: Tally = field(default_factory=Tally)
    odd_files: dict[str, list[str]] = field(default_factory=lambda: {k: [] for k in ODDITIES})
    _digests: set[bytes] = field(default_factory=set)

    def add(self, item: NewItem) -> None:
        data = item.data
        descriptor = describe(data)[0]
        self.tally.add(descriptor, len(data))
        for kind in oddities(item.name, data, descriptor):
            self.odd_files[kind].append(item.name)
        digest = hashlib.sha256(data).digest()[:16]
        if data and digest in self._digests:
            self.odd_files["duplicate"].append(item.name)
        self._digests.add(digest)


def take_census(source: Source, progress: Progress) -> Inspection:
    listed = source.in_stored_order()
    census = Inspection(source.skipped)
    census.odd_files["empty-class"] += map(path_text, source.empty_classes)
    census.odd_files["unreadable"] += source.unreadable_folders
    progress.stage(f"reading {plural(len(listed), 'file')}", len(listed))
    for found in listed:
        try:
            census.add(source.read(found))
        except UnreadableError as error:
            census.odd_files["unreadable"].append(error.name)
        progress.advance()
    return census
