"""What shards and Parquet have in common: they are read forwards, a file at a time."""

import heapq
import math
import os
import posixpath
import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import name_ranker
from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.sharded.labels import Label, Labels
from imread_benchmark.datasets.source import (
    READ_ERRORS,
    Found,
    Listing,
    Source,
    UnreadableError,
    cause_of,
    check_size,
)
from imread_benchmark.formats.images import IMAGE_SUFFIXES, format_of
from imread_benchmark.formats.jpeg_markers import JPEG_START
from imread_benchmark.layouts.classes import Classes
from imread_benchmark.layouts.errors import listed
from imread_benchmark.layouts.listing import NPY_SUFFIXES

_SAMPLED_PARTS = 16
_SAMPLED_BYTES = 128 * 2**20
_LEAST_COST = 64 * 2**10
"""What an image counts for, if it is smaller or only its header is read: 2,048 make the budget."""

Rank = Callable[[str], bytes]


class StoredImage(NamedTuple):
    number: int
    """Of its sample or row."""
    place: str
    """Within its file."""
    name: str
    """What it would be called in a folder."""
    label: Label
    data: bytes | Callable[[], bytes]
    """A function, if it can be read later with no other image."""
    file_total: float
    """How many images its file holds, as far as is known by now."""


class _Address(NamedTuple):
    file: str
    part: int
    number: int


class ShardedSource(Source, ABC):
    """A file has parts, and a part can be read without those before it."""

    LAYOUT: str
    """As `storage compare` names it."""
    SUFFIXES: tuple[str, ...]
    SUFFIX_DECIDES = False
    """Whether such files can be nothing else, even if none can be opened."""
    KNOWS_TOTALS = False
    """Whether a file says how many images it holds."""

    def __init__(
        self, path: Path, root: Path, files: list[str], field: str | None, resources: ExitStack
    ) -> None:
        """`files` are names below `root`."""
        super().__init__(path, ())
        self.root, self.files, self.field, self._resources = root, files, field, resources
        self.labels = Labels()
        self._used_labels: set[Label] = set()
        self._cursor: Iterator[tuple[_Address, StoredImage]] = iter(())
        self._at: tuple[_Address, StoredImage] | None = None
        self._lock = threading.Lock()
        self._saw_all = False

    @classmethod
    @abstractmethod
    def holds_dataset(cls, path: Path, *, is_alone: bool) -> bool:
        """Whether a file is of this kind. It `is_alone` if it was given as the path."""

    @abstractmethod
    def prepare(self, first: str) -> None:
        """Choose the field and find the class names, by this file."""

    @abstractmethod
    def part_count(self, file: str) -> int: ...

    @abstractmethod
    def stored_images(self, file: str, part: int, skipped: Counter[str]) -> Iterator[StoredImage]:
        """It raises one of `READ_ERRORS` where the file is damaged."""

    def check_end(self, file: str) -> None:
        """Raise if a file that is read only in part shows, at little cost, that it is cut short."""

    def several_fields(self, names: list[str]) -> InputError:
        message = f"{self.path}: has several image fields: {listed(names)}"
        return InputError(message, f"choose one, as in --field {names[0]}")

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
        names, files = UniqueNames(), {file: n for n, file in enumerate(self.files)}
        for address, image in self._every_image():
            self._used_labels.add(image.label)
            if isinstance(image.data, bytes):
                image = image._replace(data=partial(self._read_again, address))  # noqa: PLW2901
            found = self._found(address, image)
            self._with_images.add(found.name.rpartition("/")[0])
            name = names.take(*posixpath.splitext(found.name))
            yield found._replace(name=name, position=files[address.file] << 64 | address.number)
        for number, (name, error) in enumerate(self.damaged.items(), len(files)):
            unused = names.take(f"damaged-{number}")
            yield Found(unused, partial(_raise, error), number << 64, place=name)

    def ranked(self, seed: int, count: int = sys.maxsize) -> list[Found]:
        rank = name_ranker(seed)
        return sorted(self.images(), key=lambda found: rank(found.name))[:count]

    def fetch(self, wanted: list[Found]) -> list[Found]:
        if all(first.position < second.position for first, second in pairwise(wanted)):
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
        self.count_is_estimate = bool(unseen) or not (self._saw_all or self.KNOWS_TOTALS)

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
                self.check_end(file)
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
            return range(self.part_count(file))
        except READ_ERRORS as error:
            self._note_damage(file, error)
            return range(0)

    def _numbered(
        self, file: str, part: int, skipped: Counter[str]
    ) -> Iterator[tuple[_Address, StoredImage]]:
        last = None
        try:
            for last in self.stored_images(file, part, skipped):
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

    def _found(self, address: _Address, image: StoredImage) -> Found:
        name = image.name
        if folder := self.labels.folder(image.label):
            name = f"{folder}/{name.removeprefix(f'{folder}/')}"
        elif image.label is not None:
            name = name.replace("/", "_")  # it has no class, so it must lie in no folder
        read = image.data
        if cause := self.labels.fault(image.label):
            read = failing(cause)
        elif isinstance(read, bytes):
            read = partial(_checked, read)
        place = f"{address.file}/{image.place}"
        return Found(name, read, place=place, label=self.labels.name(image.label))

    def _read_again(self, address: _Address) -> bytes:
        """Goes on from the last image that was read, if it can."""
        with self._lock:
            at = self._at
            if not at or at[0][:2] != address[:2] or at[0].number > address.number:
                self._cursor, at = self._numbered(address.file, address.part, Counter()), None
            if not at or at[0] != address:
                at = next((pair for pair in self._cursor if pair[0] == address), None)
            self._at = at
        if not (at and isinstance(at[1].data, bytes)):
            raise OSError("its file has changed")
        return _checked(at[1].data)

    def _size(self, file: str) -> int:
        try:
            return os.stat(os.path.join(self.root, file)).st_size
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


def failing(cause: str) -> Callable[[], bytes]:
    """Stands for the data of an image that cannot be used."""
    return partial(_raise, OSError(cause))


def _raise(error: Exception) -> bytes:
    raise error


def missing_suffix(name: str, data: bytes | None) -> str:
    """What to add to a name that does not say what kind of file it is."""
    if name.lower().endswith(IMAGE_SUFFIXES + NPY_SUFFIXES):
        return ""
    if data and data.startswith(JPEG_START):  # trying each format costs a sixth of reading a row
        return ".jpg"
    kind = format_of(data or b"")
    return kind.suffixes[0] if kind else ""


def _checked(data: bytes) -> bytes:
    check_size(len(data))
    return data
