"""Find the images in a folder, a ZIP or a tar, and read those that are asked for."""

import io
import lzma
import os
import stat
import tarfile
import tempfile
import threading
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural, printable, size_text
from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.layouts.listing import JPEG_AND_PNG, litter, walk

MAXIMUM_FILE_BYTES = 128 * 2**20

_GIVE_A_SOURCE = "give a folder, ZIP or tar of images"
# RuntimeError is zipfile's word for an encrypted member, or an unknown compression.
_READ_ERRORS = (
    *(OSError, EOFError, RuntimeError, KeyError, ValueError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)


class Found(NamedTuple):
    """A file that is named like an image. It has not been opened."""

    name: str
    read: Callable[[], bytes]
    position: int = 0
    path: str | None = None
    """Where it is a file of its own, so that its header can be read alone."""


class UnreadableError(InputError):
    def __init__(self, source: Path, name: str, cause: str) -> None:
        super().__init__(f"{source / printable(name)}: {cause}", "mend it, or move it away")
        self.name, self.cause = name, cause


class _TooLargeError(Exception):
    pass


class Source(ABC):
    suffixes: tuple[str, ...] = JPEG_AND_PNG

    def __init__(self, path: Path) -> None:
        self.path = path
        self.image_count = 0
        self.skipped: Counter[str] = Counter()
        """Other files, by their kind."""
        self.unreadable_folders: list[str] = []

    def images(self) -> Iterator[Found]:
        """List the source, once. It is an error if there is no image."""
        try:
            for found in self._files():
                if kind := litter(found.name, self.suffixes):
                    self.skipped[path_text(kind)] += 1
                else:
                    self.image_count += 1
                    yield found
        except _READ_ERRORS as error:
            where = getattr(error, "filename", None) or self.path
            fix = "check that it is whole and that you may read it"
            raise InputError(f"{where}: cannot be listed: {_cause(error)}", fix) from error
        if not self.image_count:
            others = f", only {self.skipped_text()}" if self.skipped else ""
            fix = f"give a folder, ZIP or tar with {', '.join(self.suffixes)} files in it"
            raise InputError(f"{self.path}: no images{others}", fix)

    def skipped_text(self) -> str:
        kinds = ", ".join(f"{n:,} {printable(kind)}" for kind, n in self.skipped.most_common(4))
        more = ", ..." if len(self.skipped) > 4 else ""
        return f"{plural(self.skipped.total(), 'other file')} ({kinds}{more})"

    def fetch(self, wanted: list[Found]) -> list[Found]:
        """The same files, made cheap to read in this order."""
        return wanted

    def read(self, found: Found) -> NewItem:
        name = path_text(found.name)
        try:
            data = found.read()
        except _TooLargeError:
            cause = f"over the limit of {size_text(MAXIMUM_FILE_BYTES)} for a file"
            raise UnreadableError(self.path, name, cause) from None
        except _READ_ERRORS as error:
            raise UnreadableError(self.path, name, f"cannot be read: {_cause(error)}") from error
        folder, separator, _ = name.partition("/")  # the class, as ImageFolder takes it
        return NewItem(name, folder if separator else None, data)

    def in_stored_order(self) -> list[Found]:
        """Every image, in the order that is cheapest to read once through."""
        return sorted(self.images(), key=lambda found: (found.position, os.fsencode(found.name)))

    def read_all(self, progress: Progress) -> Iterator[NewItem]:
        """Every image, in an order that does not depend on the filesystem or the locale."""
        ordered = sorted(self.images(), key=lambda found: os.fsencode(found.name))
        progress.stage(f"packaging {plural(len(ordered), 'file')} of {self.path}", len(ordered))
        for found in self.fetch(ordered):
            yield self.read(found)
            progress.advance()

    @abstractmethod
    def _files(self) -> Iterator[Found]: ...


def check_source(path: Path) -> None:
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path}: no such folder or file", _GIVE_A_SOURCE)


def check_outside(written: Path, source: Path, fix: str) -> None:
    if Path(os.path.realpath(written)).is_relative_to(os.path.realpath(source)):
        message = f"{written}: lies inside the source {source}, which is never changed"
        raise InputError(message, fix)


@contextmanager
def open_source(path: Path, suffixes: tuple[str, ...] = JPEG_AND_PNG) -> Iterator[Source]:
    check_source(path)
    fix = _GIVE_A_SOURCE
    with ExitStack() as resources:
        source: Source
        try:
            if path.is_dir():
                source = _Tree(path)
            elif path.name.lower().endswith(suffixes):
                source = _OneFile(path)
            elif tarfile.is_tarfile(path):  # first: a tar that ends with a ZIP looks like one
                source = _Tar(path, resources)
            elif zipfile.is_zipfile(path):
                source = ZipSource(path, resources)
            else:
                raise InputError(f"{path}: not a folder, nor a whole ZIP or tar", fix)
        except _READ_ERRORS as error:
            raise InputError(f"{path}: cannot be opened: {_cause(error)}", fix) from error
        source.suffixes = suffixes
        yield source


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _member_name(name: str) -> str:
    """An archive's names are only ever shown, never used as paths."""
    parts = name.replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


class _OneFile(Source):
    def _files(self) -> Iterator[Found]:
        yield Found(self.path.name, partial(_read_regular, str(self.path)))


class _Tree(Source):
    def _files(self) -> Iterator[Found]:
        def unreadable(name: str) -> None:
            self.skipped["unreadable folder"] += 1
            self.unreadable_folders.append(path_text(name))

        for name, path in walk(str(self.path), lambda: self.skipped.update(["hidden"]), unreadable):
            yield Found(name, partial(_read_regular, path), path=path)


def _check_size(size: int) -> int:
    if size > MAXIMUM_FILE_BYTES:
        raise _TooLargeError
    return size


def _read_regular(path: str) -> bytes:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError("not a regular file")  # a pipe would block for ever
    size = _check_size(status.st_size)
    with open(path, "rb") as file:
        return file.read(size)


class ZipSource(Source):
    def __init__(self, path: Path, resources: ExitStack) -> None:
        super().__init__(path)
        self._resources = resources
        self._archives = {threading.get_ident(): resources.enter_context(zipfile.ZipFile(path))}

    @property
    def _archive(self) -> zipfile.ZipFile:
        """One for each thread: in some releases of Python, a shared one reads at wrong offsets."""
        if (thread := threading.get_ident()) not in self._archives:
            self._archives[thread] = self._resources.enter_context(zipfile.ZipFile(self.path))
        return self._archives[thread]

    def members(self) -> Iterator[tuple[Found, zipfile.ZipInfo]]:
        """Every file, with its size and CRC. They may be read from several threads."""
        for member in self._archive.infolist():
            if not member.filename.endswith("/"):
                name = _member_name(member.filename)
                yield Found(name, partial(self._read, member), member.header_offset), member

    def _files(self) -> Iterator[Found]:
        return (found for found, _ in self.members())

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        """Reading a member to its end checks its CRC."""
        size = _check_size(member.file_size)
        with self._archive.open(member) as file:
            return file.read(size + 1)


class _Tar(Source):
    def __init__(self, path: Path, resources: ExitStack) -> None:
        super().__init__(path)
        self._resources = resources
        self._archive = resources.enter_context(tarfile.open(path))  # noqa: SIM115

    def _files(self) -> Iterator[Found]:
        while member := self._archive.next():
            self._archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all
            if not member.isdir():
                yield Found(_member_name(member.name), partial(self._read, member), member.offset)
        # tarfile takes a missing or damaged header for the end, and would drop the rest silently.
        stream = self._archive.fileobj
        if stream.tell() - self._archive.offset < tarfile.BLOCKSIZE or any(stream.read(64)):
            raise tarfile.ReadError("it is cut short or damaged")

    def _read(self, member: tarfile.TarInfo) -> bytes:
        if member.islnk() or member.issym():
            # Its target is looked up by name, which needs the list of members after all.
            file = self._listed().extractfile(self._listed().getmember(member.name))
        else:
            file = self._archive.extractfile(member)
        if file is None:
            raise OSError("not a regular file")
        with file:
            size = _check_size(file.seek(0, os.SEEK_END))  # of the target, for a link
            file.seek(0)
            return file.read(size)

    def _listed(self) -> tarfile.TarFile:
        if not hasattr(self, "_with_members"):
            self._with_members = self._resources.enter_context(tarfile.open(self.path))  # noqa: SIM115
        return self._with_members

    def fetch(self, wanted: list[Found]) -> list[Found]:
        """A compressed tar starts again at every step back, so copy the files out in one pass."""
        if isinstance(self._archive.fileobj, io.BufferedReader):
            return wanted
        spool = Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        copies = {}
        for found in sorted(wanted, key=lambda found: found.position):
            copy = spool / str(found.position)
            try:
                copy.write_bytes(self.read(found).data)
            except UnreadableError:
                continue  # reading it again reports it
            except OSError as error:
                message = f"{spool}: cannot hold the files of {self.path}: {_cause(error)}"
                raise BenchmarkError(message, "point TMPDIR at a larger disk") from error
            copies[found.position] = found._replace(read=partial(_read_regular, str(copy)))
        return [copies.get(found.position, found) for found in wanted]
