"""Shards or Parquet as a source of images. They are read forwards, a file at a time."""

import heapq
import math
import os
import posixpath
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import name_ranker
from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.sharded.labels import Labels
from imread_benchmark.datasets.source import (
    READ_ERRORS,
    Found,
    Listing,
    Source,
    UnreadableError,
    cause_of,
    check_size,
)
from imread_benchmark.layouts.classes import Classes
from imread_benchmark.layouts.container import Container
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.numbering import is_part_of_more, text_labels
from imread_benchmark.layouts.stream_files import StreamFiles
from imread_benchmark.layouts.streams import Label, StoredImage

_SAMPLED_PARTS = 16
_SAMPLED_BYTES = 128 * 2**20
_LEAST_COST = 64 * 2**10
"""What an image counts for, if it is smaller or only its header is read: 2,048 make the budget."""

Rank = Callable[[str], bytes]


class _Address(NamedTuple):
    file: str
    part: int
    number: int


class ShardedSource(Source):
    def __init__(
        self,
        path: Path,
        container: Container,
        files: StreamFiles,
        field: str | None,
        resources: ExitStack,
    ) -> None:
        super().__init__(path, ())
        assert container.stream
        self.container, self.reader = container, container.stream(files.root, files.paths, field)
        self.root, self._every_split, self._resources = (
            Path(files.root),
            files.every_split,
            resources,
        )
        self._paths = {os.path.relpath(file, self.root): file for file in files.paths}
        self.files = list(self._paths)
        self.labels = Labels(list(map(path_text, self.reader.class_names)))
        self.has_unnumbered_labels = self.reader.has_text_labels and not self.labels.names
        self._used_labels: set[Label] = set()
        self._cursor: Iterator[tuple[_Address, StoredImage]] = iter(())
        self._at: tuple[_Address, StoredImage] | None = None
        self._lock = threading.Lock()
        self._saw_all = False

    def stream(self) -> Listing:
        """In constant memory. The count comes from the start of a few files."""
        for _ in self._starts(name_ranker(0), _SAMPLED_PARTS, _SAMPLED_BYTES // 16):
            pass
        files = starmap(self._found, self._every_image())
        return Listing(files, self.image_count, self.count_is_estimate)

    def in_package_order(self) -> Listing:
        return self.stream()

    def images(self) -> Iterator[Found]:
        """Under names that differ. They hold no bytes, so `fetch` them before they are read.

        The rest of a damaged file follows as one unreadable image, so no copy loses it silently.
        """
        if self.has_unnumbered_labels:
            self.labels = Labels(self._text_classes())
        names, files = UniqueNames(), {file: n for n, file in enumerate(self.files)}
        for address, image in self._every_image():
            self._used_labels.add(self._label(image))
            found = self._found(address, image, is_held=False)
            self._with_images.add(found.name.rpartition("/")[0])
            name = names.take(*posixpath.splitext(found.name))
            yield found._replace(name=name, position=files[address.file] << 64 | address.number)
        for number, (name, error) in enumerate(self.damaged.items(), len(files)):
            unused = names.take(f"damaged-{number}")
            yield Found(unused, partial(_raise, error), number << 64, place=name)

    def may_number_otherwise(self) -> bool:
        return self.has_unnumbered_labels and is_part_of_more(self.reader, self._every_split)

    def _text_classes(self) -> list[str]:
        """Of every split, so that their copies agree on the numbers."""
        labels: set[str] = set()
        for path in self._every_split:
            with suppress(*READ_ERRORS):  # it is named when its split is read
                labels |= text_labels(self.reader, path)
        return sorted(labels)

    def ranked(self, seed: int, count: int = sys.maxsize) -> list[Found]:
        rank = name_ranker(seed)
        return sorted(self.images(), key=lambda found: rank(found.name))[:count]

    def fetch(self, wanted: list[Found]) -> list[Found]:
        in_order = all(first.position < second.position for first, second in pairwise(wanted))
        if in_order or self.reader.is_seekable:
            return wanted
        return self.spooled(wanted, self._resources)

    @cached_property
    def classes(self) -> Classes:
        names = self.labels.folders(self._used_labels)
        return Classes("", names) if names else super().classes

    @property
    def class_names(self) -> list[str]:
        is_numbered = any(isinstance(label, int) and label >= 0 for label in self._used_labels)
        return (is_numbered and self.labels.names) or self.classes.names

    def label_of(self, found: Found) -> str | None:
        return found.label

    def draw(self, seed: int, count: int) -> Iterator[Found]:
        return self.draw_by(name_ranker(seed), count)

    def draw_by(self, rank: Rank, count: int) -> Iterator[Found]:
        """The first by rank, among the images at the start of a few parts.

        It looks further only when those are used up. A small dataset is seen whole at once, and so
        gives the same sample as a folder with the same names.
        """
        given: set[_Address] = set()
        parts, budget = _SAMPLED_PARTS, _SAMPLED_BYTES
        while True:
            seen = (pair for pair in self._starts(rank, parts, budget) if pair[0] not in given)
            pool = ((self._found(*pair), pair[0]) for pair in seen)
            for found, address in heapq.nsmallest(
                count - len(given), pool, key=lambda pair: rank(pair[0].name)
            ):
                given.add(address)
                yield found
            if len(given) == count or self._saw_all:
                break
            parts, budget = 2 * parts, 4 * budget
        if not given:
            raise self._no_images()

    def _starts(
        self, rank: Rank, parts: int, budget: int
    ) -> Iterator[tuple[_Address, StoredImage]]:
        """The images at the start of that many parts. Then `image_count` is the whole dataset's."""
        self._start_over()
        files = heapq.nsmallest(parts, self.files, key=rank)
        self._saw_all = len(files) == len(self.files)
        totals: dict[str, float] = {}
        for file in files:
            shares = math.ceil(parts / len(files))
            yield from self._start_of(file, rank, shares, budget // len(files), totals)
        whole = [file for file in files if path_text(file) not in self.damaged]
        unseen = set(self.files).difference(files)
        per_byte = sum(totals[file] for file in whole) / max(1, sum(map(self._size, whole)))
        self.image_count = round(sum(totals.values()) + per_byte * sum(map(self._size, unseen)))
        self.count_is_estimate = bool(unseen) or not (self._saw_all or self.reader.KNOWS_TOTALS)

    def _start_of(
        self, file: str, rank: Rank, shares: int, budget: int, totals: dict[str, float]
    ) -> Iterator[tuple[_Address, StoredImage]]:
        parts = sorted(self._parts(file), key=lambda part: rank(f"{file}/{part}"))
        share = budget // max(1, min(shares, len(parts)))
        count, total, is_whole = 0, 0.0, True
        for part in parts:
            if budget <= 0:
                is_whole = False
                break
            left = share
            for address, image in self._numbered(file, part, self.skipped):
                if left <= 0:
                    is_whole = False
                    break
                yield address, image
                left -= max(_LEAST_COST, len(image.data) if isinstance(image.data, bytes) else 0)
                count, total = count + 1, image.file_total
            budget -= share - left
        totals[file] = count if is_whole else total
        if not is_whole:
            self._saw_all = False
            try:
                self.reader.check_end(self._paths[file])
            except READ_ERRORS as error:
                self._note_damage(file, error)

    def _start_over(self) -> None:
        self.skipped.clear()
        self.image_count, self.count_is_estimate = 0, False

    def _every_image(self) -> Iterator[tuple[_Address, StoredImage]]:
        self._start_over()
        for file in self.files:
            for part in self._parts(file):
                for pair in self._numbered(file, part, self.skipped):
                    self.image_count += 1
                    yield pair
        if not self.image_count:
            raise self._no_images()

    def _parts(self, file: str) -> range:
        try:
            self.reader.check_classes(self._paths[file])
            return range(self.reader.part_count(self._paths[file]))
        except LayoutError as error:
            raise InputError(error.message, error.fix) from error
        except READ_ERRORS as error:
            self._note_damage(file, error)
            return range(0)

    def _numbered(
        self, file: str, part: int, skipped: Counter[str]
    ) -> Iterator[tuple[_Address, StoredImage]]:
        last = None
        try:
            for last in self.reader.images(self._paths[file], part, skipped):
                yield _Address(file, part, last.number), last
        except READ_ERRORS as error:
            self._note_damage(file, error, f" after {path_text(last.place)}" if last else "")

    def _note_damage(self, file: str, error: Exception, where: str = "") -> None:
        name, cause = path_text(file), " ".join(cause_of(error).split())
        self.damaged[name] = UnreadableError(self.root, name, f"cannot be read{where}: {cause}")

    def _no_images(self) -> InputError:
        if self.damaged:
            return next(iter(self.damaged.values()))
        others = f", only {self.skipped_text()}" if self.skipped else ""
        return InputError(f"{self.path}: no images{others}", "name their field with --field")

    def _label(self, image: StoredImage) -> Label:
        return self.labels.number(image.label, is_text=self.reader.has_text_labels)

    def _found(self, address: _Address, image: StoredImage, *, is_held: bool = True) -> Found:
        name, label = image.name, self._label(image)
        if folder := self.labels.folder(label):
            name = f"{folder}/{name.removeprefix(f'{folder}/')}"
        elif label is not None:
            name = name.replace("/", "_")  # it has no class, so it must lie in no folder
        read: Callable[[], bytes] = partial(_checked, image)
        if cause := image.fault or self.labels.fault(label):
            read = partial(_raise, OSError(path_text(cause)))
        elif isinstance(image.data, bytes) and not is_held:
            read = partial(self._read_again, address)
        place = f"{address.file}/{image.place}"
        return Found(name, read, place=place, label=self.labels.name(label))

    def _read_again(self, address: _Address) -> bytes:
        """Goes on from the last image that was read, if it can."""
        with self._lock:
            at = self._at
            if not at or at[0][:2] != address[:2] or at[0].number > address.number:
                self._cursor, at = self._numbered(address.file, address.part, Counter()), None
            if not at or at[0] != address:
                at = next((pair for pair in self._cursor if pair[0] == address), None)
            self._at = at
        if not at:
            raise OSError("its file has changed")
        return _checked(at[1])

    def _size(self, file: str) -> int:
        try:
            return os.stat(self._paths[file]).st_size
        except OSError:  # a broken link, which is named when it is opened
            return 0


class UniqueNames:
    """Two shards may use one key, and two rows one file name."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def take(self, stem: str, suffix: str = "") -> str:
        name = first = stem + suffix
        while self._uses[name]:
            self._uses[first] += 1
            name = f"{stem}-{self._uses[first]}{suffix}"
        self._uses[name] = 1
        return name


def _raise(error: Exception) -> bytes:
    raise error


def _checked(image: StoredImage) -> bytes:
    check_size(len(image.data) if isinstance(image.data, bytes) else image.data.size)
    return image.read()
