"""The one reader of shards or Parquet, for the commands and the Datasets alike."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple, TypeAlias

from imread_benchmark.formats.images import IMAGE_SUFFIXES, format_of
from imread_benchmark.formats.jpeg_markers import JPEG_START
from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.listing import NPY_SUFFIXES

Label: TypeAlias = "int | str | None"

TRIED_FILES = 16
"""To find one that is not damaged."""


class Extent(NamedTuple):
    """Bytes that can be read later, with no other image."""

    path: str
    offset: int
    size: int

    def read(self) -> bytes:
        with open(self.path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), self.size, self.offset)


class StoredImage(NamedTuple):
    path: str
    number: int
    """Of its sample or row."""
    place: str
    """Within its file."""
    name: str
    """What it would be called in a folder."""
    label: Label
    data: bytes | Extent
    file_total: float
    """How many images its file holds, as far as is known by now."""
    fault: str | None = None
    """Why it has no data."""

    @property
    def where(self) -> str:
        return f"{self.path}/{self.place}"

    def read(self) -> bytes:
        if self.fault:
            raise LayoutError(f"{self.where}: {self.fault}", "`dataset check` finds such samples")
        return self.data if isinstance(self.data, bytes) else self.data.read()


class Span(NamedTuple):
    """Consecutive images of a shard, or of a row group."""

    path: str
    part: int
    start: int = 0
    stop: int | None = None


class Stream(ABC):
    """A file has parts, and a part can be read without those before it. It can be pickled."""

    SUFFIXES: tuple[str, ...]
    KNOWS_TOTALS = False
    """Whether a file says how many images it holds."""

    def __init__(self, root: str, paths: Sequence[str], field: str | None = None) -> None:
        """`root` is the dataset's folder."""
        self.root, self.paths, self.field = root, list(paths), field
        self.first = self.paths[0]
        """The file that chose the field."""
        self.has_text_labels = self.is_seekable = False
        self._prepare()
        self.class_names = self.names_in(self.first)

    @abstractmethod
    def _prepare(self) -> None:
        """Choose the field, by the first file that can be read."""

    @abstractmethod
    def names_in(self, path: str) -> list[str]:
        """The classes by their numbers. Empty if they are not named."""

    @abstractmethod
    def part_count(self, path: str) -> int: ...

    @abstractmethod
    def image_count(self, path: str, part: int) -> int: ...

    @abstractmethod
    def labels(self, path: str) -> Iterable[Label]:
        """At less cost than with the images."""

    @abstractmethod
    def images(
        self, path: str, part: int, skipped: Counter[str], read_from: float = float("inf")
    ) -> Iterator[StoredImage]:
        """Those before `read_from` may be left on the disk. Damage raises the library's error."""

    def check_end(self, path: str) -> None:  # noqa: B027
        """Raise if a file that is read only in part shows, at little cost, that it is cut short."""

    def check_classes(self, path: str) -> None:
        if self.names_in(path) not in ([], self.class_names):
            message = f"{path}: has other classes than {os.path.relpath(self.first, self.root)}"
            fix = "give the files of one dataset; or give a Dataset every name, as classes=[...]"
            raise LayoutError(message, fix)

    def spans(self) -> list[Span]:
        spans = []
        for path in self.paths:
            with naming_damage(path):
                spans += [Span(path, part) for part in range(self.part_count(path))]
        if not spans:
            raise LayoutError(f"{self.first}: has no image")
        return spans

    def read(self, span: Span) -> Iterator[StoredImage]:
        skipped, image = Counter[str](), None
        with naming_damage(span.path):
            images = self.images(span.path, span.part, skipped, span.start)
            for image in islice(images, span.start, span.stop):
                yield image
        if skipped.total() and not image:
            message = f"{span.path}: has no image, only {listed(sorted(skipped))}"
            raise LayoutError(message, "name the images' field, as in field='left.png'")

    def _several_fields(self, names: list[str]) -> LayoutError:
        fix = f"choose one, as in --field {names[0]} (in Python, field={names[0]!r})"
        return LayoutError(f"{self.first}: has several image fields: {listed(names)}", fix)

    def _no_such_field(self, names: Iterable[str]) -> LayoutError:
        fix = f"choose from: {listed(sorted(names))}"
        return LayoutError(f"{self.first}: has no image field '{self.field}'", fix)


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (LayoutError, MemoryError):
        raise
    except Exception as error:  # tarfile, each decompressor and Arrow have kinds of their own
        fix = "write or download it again; in a Git clone, run `git lfs pull`"
        raise LayoutError(f"{path}: cannot be read: {error}", fix) from error


def missing_suffix(name: str, data: bytes | None) -> str:
    """What to add to a name that does not say what kind of file it is."""
    if name.lower().endswith(IMAGE_SUFFIXES + NPY_SUFFIXES):
        return ""
    if data and data.startswith(JPEG_START):  # trying each format costs a sixth of reading a row
        return ".jpg"
    kind = format_of(data or b"")
    return kind.suffixes[0] if kind else ""
