"""Write entries into a folder or an LMDB. Nothing is ever overwritten."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import lmdb

from imread_benchmark.core import files
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.conversion.entries import BadImageError, Encoder, Entry, Picture
from imread_benchmark.layouts.meta import EMPTY_CLASSES, META, portable_key

_FIRST_MAP_BYTES = 2**20
_TRANSACTION_BYTES = 64 * 2**20

Unit = tuple[str, Sequence[Picture]]


class Written(NamedTuple):
    images: int
    entries: int
    deep_images: int
    """Those of more than 8 bits."""


def write_layout(
    units: Iterable[Unit],
    encoder: Encoder,
    directories: Sequence[Path],
    threads: int,
    progress: Progress,
    on_bad_image: Callable[[BadImageError], None],
) -> Written:
    """Fill a directory for HR, and one for LR. On return all is on the disk."""

    def encode(unit: Unit) -> list[list[Entry]] | BadImageError:
        try:
            return encoder.entries(*unit)
        except BadImageError as error:
            return error

    images = entries = deep = 0
    kind = _LmdbWriter if encoder.recipe.container.is_lmdb else _FolderWriter
    with ExitStack() as opened:
        writers = [opened.enter_context(kind.open(directory)) for directory in directories]
        for sides in ordered_map(encode, units, threads):
            if isinstance(sides, BadImageError):
                on_bad_image(sides)
            elif sides[0]:
                for writer, side in zip(writers, sides, strict=True):
                    writer.add(side)
                images, entries = images + 1, entries + len(sides[0])
                deep += not all(side[0].is_eight_bit for side in sides)
            progress.advance()
    for directory in directories:
        files.sync_filesystem(directory)
    return Written(images, entries, deep)


def keep_empty_classes(directory: Path, folders: list[str], *, is_lmdb: bool) -> None:
    """Without them, every later class would get another number."""
    if is_lmdb:
        lines = "".join(f"{portable_key(folder)}\n" for folder in folders)
        files.write_synced(directory / EMPTY_CLASSES, lines.encode())
        return
    for folder in folders:
        (directory / folder).mkdir(parents=True, exist_ok=True)


class _Writer(ABC):
    @abstractmethod
    def add(self, entries: list[Entry]) -> None: ...


class _FolderWriter(_Writer):
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @classmethod
    @contextmanager
    def open(cls, directory: Path) -> Iterator[_Writer]:
        yield cls(directory)

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            path = self._directory / f"{entry.key}{entry.suffix}"
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(entry.data)
            except OSError as error:
                if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG):
                    raise _unstorable(entry.key, error.strerror or "") from error
                raise


class _LmdbWriter(_Writer):
    def __init__(self, environment: lmdb.Environment) -> None:
        self._environment = environment
        self._pending: list[Entry] = []
        self._pending_bytes = 0
        self._lines: list[tuple[str, str]] = []

    @classmethod
    @contextmanager
    def open(cls, directory: Path) -> Iterator[_Writer]:
        try:
            # Format 0.9, which every reader opens, whatever LMDB_DEFAULT_LIB_VERSION says.
            with lmdb.open(
                str(directory), map_size=_FIRST_MAP_BYTES, sync=False, mode=0o666, lib_version=0
            ) as environment:
                yield (writer := cls(environment))
                writer._flush()
        except lmdb.Error as error:
            # A write that is cut short, as on a full disk, comes back as an input/output error.
            raise OSError(errno.ENOSPC, f"the disk may be full ({error})") from error
        (directory / META).write_text("".join(line for _, line in sorted(writer._lines)))

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            if len(entry.key) > (most := self._environment.max_key_size()):
                raise _unstorable(entry.key, f"an LMDB's key holds at most {most} bytes")
            self._pending.append(entry)
            self._pending_bytes += len(entry.data)
        if self._pending_bytes >= _TRANSACTION_BYTES:
            self._flush()

    def _flush(self) -> None:
        while True:
            try:
                with self._environment.begin(write=True) as transaction:
                    for entry in self._pending:
                        if not transaction.put(entry.key.encode(), entry.data, overwrite=False):
                            raise _unstorable(entry.key, "another image has the same key")
                break
            except lmdb.MapFullError:  # the map is address space only: the file grows as it fills
                size = self._environment.info()["map_size"]
                self._environment.set_mapsize(2 * (size + self._pending_bytes))
        self._lines += [(entry.key, entry.meta_line) for entry in self._pending]
        self._pending, self._pending_bytes = [], 0


def _unstorable(key: str, cause: str) -> InputError:
    return InputError(f"{key}: cannot be stored under that name: {cause}", "rename the image")
