"""A source of images: list what it holds, and read the files that are asked for."""

import heapq
import lzma
import os
import stat
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.ids import name_ranker
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import count_text, path_text, plural, printable, size_text
from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.classes import Classes, find_classes
from imread_benchmark.layouts.listing import MAXIMUM_FILE_BYTES, UNREADABLE, file_start, litter

# RuntimeError is zipfile's word for an encrypted member, or an unknown compression.
READ_ERRORS = (
    *(OSError, EOFError, RuntimeError, KeyError, ValueError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)


class Found(NamedTuple):
    """A file that is named like an image. It has not been opened."""

    name: str
    read: Callable[[], bytes]
    position: int = 0
    path: str | None = None
    """Set unless it lies in an archive, so that its header can be read alone."""
    place: str | None = None
    """Its shard and key, or file and row. `name` is then what a folder would call it."""
    label: str | None = None


class Listing(NamedTuple):
    files: Iterable[Found]
    total: int
    is_estimate: bool = False


class Subset(NamedTuple):
    """Of shards or Parquet. None is for the only one there is."""

    split: str | None = None
    field: str | None = None

    @property
    def flags(self) -> list[str]:
        given = (("--split", self.split), ("--field", self.field))
        return [word for flag, value in given if value for word in (flag, value)]


WHOLE = Subset()


Named = TypeVar("Named", Found, tuple[str, str])


class UnreadableError(InputError):
    def __init__(self, source: Path, name: str, cause: str) -> None:
        super().__init__(f"{source / printable(name)}: {cause}", "fix it, or move it away")
        self.name, self.cause = name, cause


class _TooLargeError(Exception):
    pass


class Source:
    suffixes: tuple[str, ...] = IMAGE_SUFFIXES

    def __init__(self, path: Path, files: Iterable[Found]) -> None:
        self.path, self._files = path, files
        self.root = path
        """What the files' names are below."""
        self.image_count = 0
        self.count_is_estimate = False
        self.damaged: dict[str, UnreadableError] = {}
        """By their names, the shards that could not be read to their end."""
        self.skipped: Counter[str] = Counter()
        """Other files, by their kind."""
        self.folders: dict[str, str | None] = {}
        """As `walk` gives them."""
        self._with_images: set[str] = set()

    @property
    def unreadable_folders(self) -> list[str]:
        return [path_text(f"{k}/") for k, state in self.folders.items() if state == UNREADABLE]

    @cached_property
    def classes(self) -> Classes:
        """Once the source has been listed."""
        return find_classes(self.folders, self._with_images)

    @property
    def class_names(self) -> list[str]:
        """As the user knows them, in the order of their numbers."""
        return self.classes.names

    @property
    def empty_classes(self) -> list[str]:
        return self.classes_without(f"{folder}/" if folder else "" for folder in self._with_images)

    def classes_without(self, names: Iterable[str]) -> list[str]:
        """The folders of the classes that hold none of these. Loose images have no classes."""
        used, (prefix, every) = set(map(self.classes.of, names)), self.classes
        return [] if None in used else [prefix + name for name in every if name not in used]

    def images(self) -> Iterator[Found]:
        """List the source, once. It is an error if there is no image."""
        return self._images(self._files)

    def ranked(self, seed: int, count: int = sys.maxsize) -> list[Found]:
        """The first images by a hash of seed and name, so a tree and its archive give the same."""
        return self._first(self._files, seed, count)

    def draw(self, seed: int, count: int) -> Iterable[Found]:
        """A seeded sample, cheap to read in this order."""
        return self.fetch(self.ranked(seed, count))

    def _first(self, files: Iterable[Named], seed: int, count: int) -> list[Named]:
        rank = name_ranker(seed)
        return heapq.nsmallest(count, self._images(files), key=lambda file: rank(file[0]))

    def _images(self, files: Iterable[Named]) -> Iterator[Named]:
        first_skipped: dict[str, str] = {}
        try:
            for file in files:
                name = file[0]
                if kind := litter(name, self.suffixes, _start, file):
                    self.skipped[path_text(kind)] += 1
                    first_skipped.setdefault(kind, name)
                    self.folders.setdefault(name.rpartition("/")[0])
                else:
                    self.image_count += 1
                    self._with_images.add(name.rpartition("/")[0])
                    yield file
        except READ_ERRORS as error:
            where = getattr(error, "filename", None) or self.path
            fix = "check that it is whole and that you may read it"
            raise InputError(f"{where}: cannot be listed: {cause_of(error)}", fix) from error
        for state in filter(None, self.folders.values()):
            self.skipped["unreadable folder" if state == UNREADABLE else state] += 1
        if not self.image_count:
            others = f", only {self.skipped_text()}" if self.skipped else ""
            fix = f"give a folder, ZIP or tar with {', '.join(self.suffixes)} files in it"
            if archive := first_skipped.get(".tar") or first_skipped.get(".zip"):
                fix = f"give one of its archives as the path, such as {self.path / archive}"
            raise InputError(f"{self.path}: no images{others}", fix)

    def skipped_text(self) -> str:
        kinds = ", ".join(f"{n:,} {printable(kind)}" for kind, n in self.skipped.most_common(4))
        more = ", ..." if len(self.skipped) > 4 else ""
        return f"{plural(self.skipped.total(), 'other file')} ({kinds}{more})"

    def skipped_notes(self) -> list[str]:
        return [f"{self.path}: skipped {self.skipped_text()}"] if self.skipped else []

    def fetch(self, wanted: list[Found]) -> list[Found]:
        """The same files, made cheap to read in this order."""
        return wanted

    def spooled(self, wanted: list[Found], resources: ExitStack) -> list[Found]:
        """For a source that can only be read forwards: copy the files out in one pass."""
        # It has no name, so not even a kill leaves the images behind.
        spool = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        copies = {}
        for found in sorted(wanted, key=lambda found: found.position):
            try:
                offset, size = spool.tell(), spool.write(self.read(found).data)
                spool.flush()
            except UnreadableError:
                continue  # reading it again reports it
            except OSError as error:
                with suppress(OSError):  # or closing it later would fail again
                    spool.close()
                message = f"cannot hold the files of {self.path}: {cause_of(error)}"
                fix = "point TMPDIR at a larger disk"
                raise BenchmarkError(f"{tempfile.gettempdir()}: {message}", fix) from error
            read = partial(os.pread, spool.fileno(), size, offset)
            copies[found.position] = found._replace(read=read)
        return [copies.get(found.position, found) for found in wanted]

    def read(self, found: Found) -> NewItem:
        name = path_text(found.place or found.name)
        try:
            data = found.read()
        except _TooLargeError:
            cause = f"over the limit of {size_text(MAXIMUM_FILE_BYTES)} for a file"
            raise UnreadableError(self.root, name, cause) from None
        except READ_ERRORS as error:
            raise UnreadableError(self.root, name, f"cannot be read: {cause_of(error)}") from error
        label = self.label_of(found)
        return NewItem(name, label and path_text(label), data)

    def label_of(self, found: Found) -> str | None:
        return self.classes.of(found.name)

    def in_stored_order(self) -> list[Found]:
        """Every image, in the order that is cheapest to read once through."""
        return sorted(self.images(), key=lambda found: (found.position, os.fsencode(found.name)))

    def stream(self) -> Listing:
        """The same, for a reader that keeps none of them."""
        files = self.in_stored_order()
        return Listing(files, len(files))

    def in_package_order(self) -> Listing:
        """Every image, in an order that does not depend on the filesystem or the locale."""
        files = sorted(self.images(), key=lambda found: os.fsencode(found.name))
        return Listing(self.fetch(files), len(files))

    def read_all(self, progress: Progress) -> Iterator[NewItem]:
        files, total, is_estimate = self.in_package_order()
        progress.stage(f"packaging {count_text(total, 'file', is_estimate)} of {self.path}", total)
        for found in files:
            yield self.read(found)
            progress.advance()


def _start(file: Found | tuple[str, str]) -> bytes:
    try:
        if not isinstance(file, Found):
            return file_start(file[1])
        return file_start(file.path) if file.path else file.read()
    except (_TooLargeError, *READ_ERRORS):
        return b""


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def check_size(size: int) -> int:
    if size > MAXIMUM_FILE_BYTES:
        raise _TooLargeError
    return size


def read_regular(path: str) -> bytes:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError("not a regular file")  # a pipe would block for ever
    size = check_size(status.st_size)
    with open(path, "rb") as file:
        return file.read(size)
