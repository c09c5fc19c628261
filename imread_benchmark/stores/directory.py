"""A store in a directory, which several machines may share."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from imread_benchmark.core import files
from imread_benchmark.core.text import path_text
from imread_benchmark.stores.store import Store, StoreError, Write

_CHUNK = 2**20
_UPLOADS = ".uploads"
_ABANDONED_SECONDS = 86400


class DirectoryStore(Store):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.uri = path_text(path)

    def _put(self, key: str, source: BinaryIO) -> None:
        destination = self.path / key
        with self._failures():
            if not destination.exists() and self._create(destination, source):
                return
            source.seek(0)
            if not (destination.is_file() and _same(destination, source)):
                raise self.conflict(key)

    def _create(self, destination: Path, source: BinaryIO) -> bool:
        uploads = self.path / _UPLOADS
        files.make_directory(uploads)
        _sweep(uploads)
        temporary = uploads / f"{uuid.uuid4().hex}.tmp"
        try:
            with files.open_synced(temporary) as file:
                shutil.copyfileobj(source, file, _CHUNK)
            files.make_directory(destination.parent)
            created = _move_unless_taken(temporary, destination)
            files.sync_directory(destination.parent)
            return created
        finally:
            temporary.unlink(missing_ok=True)

    def _read(self, key: str, write: Write) -> None:
        with self._failures():
            if not (self.path / key).is_file():
                raise self.missing(key)
            source = (self.path / key).open("rb")
        with source:
            while chunk := source.read(_CHUNK):
                write(chunk)

    def _list(self, folder: str) -> Iterator[str]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        with self._failures():
            for directory, _, names in os.walk(self.path / folder, onerror=fail):
                prefix = Path(directory).relative_to(self.path).as_posix()
                yield from (f"{prefix}/{name}" for name in names)

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            fix = "check that it is a mounted directory that you may write to, with free space"
            message = f"the store {self.uri} cannot be used: {error.strerror or error}"
            raise StoreError(message, fix) from error


def _move_unless_taken(temporary: Path, destination: Path) -> bool:
    try:
        os.link(temporary, destination)  # unlike a rename, it fails if the name is taken
    except FileExistsError:
        return False
    except OSError:  # exFAT and some network shares have no hard links
        with FileLock(temporary.with_name("lock")):
            if destination.exists():
                return False
            temporary.rename(destination)
    return True


def _same(path: Path, source: BinaryIO) -> bool:
    with path.open("rb") as stored:
        while (chunk := stored.read(_CHUNK)) == source.read(_CHUNK):
            if not chunk:
                return True
    return False


def _sweep(uploads: Path) -> None:
    """By age: the writer may be on another machine, where its process ID means nothing."""
    for debris in uploads.glob("*.tmp"):
        with contextlib.suppress(OSError):
            if time.time() - debris.stat().st_mtime > _ABANDONED_SECONDS:
                debris.unlink()
