"""What every store gives: create-only objects under keys."""

import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.files import open_synced

LARGEST_DOCUMENT_BYTES = 256 * 2**20
_SIGN = "imread-benchmark-store"
_PART = re.compile(r"\w[\w.+=@-]{0,199}", re.ASCII)

Write = Callable[[bytes], object]


class StoreError(BenchmarkError):
    """The store cannot be reached, read or written. That says nothing of what it holds."""


class ConflictError(BenchmarkError):
    """The key is taken, by other bytes."""


class MissingObjectError(InputError):
    """The store answers, and has nothing under the key."""


class _FullError(Exception):
    pass


class Store(ABC):
    uri: str

    def put(self, key: str, content: bytes | Path) -> None:
        """Create an object, whole or not at all. The same bytes again are no conflict."""
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
            self._put(check_key(key), source)

    def get(self, key: str) -> bytes:
        """A document. One past the limit is cut, so that it fails its check."""
        document = bytearray()

        def write(data: bytes) -> None:
            document.extend(data)
            if len(document) > LARGEST_DOCUMENT_BYTES:
                raise _FullError

        with suppress(_FullError):
            self._read(check_key(key), write)
        return bytes(document[:LARGEST_DOCUMENT_BYTES])

    def download(self, key: str, destination: Path) -> str:
        """Copy an object to a new, synced file in a single read, and return its SHA-256."""
        check_key(key)
        digest = hashlib.sha256()

        def write(data: bytes) -> None:
            digest.update(data)
            file.write(data)

        with open_synced(destination) as file:
            self._read(key, write)
        return digest.hexdigest()

    def list(self, folder: str) -> list[str]:
        """Every key under `folder/`, sorted."""
        return sorted(filter(is_key, self._list(check_key(folder))))

    def check_writable(self) -> bool:
        """Fail now, and not after the work whose results it should take. True if it is new."""
        try:
            new = not self.get(_SIGN)
        except MissingObjectError:
            new = True
        self.put(_SIGN, b"The objects here are create-only. Edit none.\n")
        return new

    def check_still_there(self) -> None:
        """After `check_writable`. A share that is no longer mounted looks like an empty store."""
        try:
            self.get(_SIGN)
        except MissingObjectError:
            raise StoreError(f"the store {self.uri} has gone", "mount it again") from None

    def where(self, key: str) -> str:
        return f"{self.uri.rstrip('/')}/{key}"

    def conflict(self, key: str) -> ConflictError:
        message = f"{self.where(key)}: already holds other bytes"
        fix = "objects are never overwritten: use another prefix, or remove that one yourself"
        return ConflictError(message, fix)

    def missing(self, key: str) -> MissingObjectError:
        return MissingObjectError(f"{self.where(key)}: no such object", "check the store and key")

    @abstractmethod
    def _put(self, key: str, source: BinaryIO) -> None: ...

    @abstractmethod
    def _read(self, key: str, write: Write) -> None:
        """Pass the object to `write`, once, from its start to its end."""

    @abstractmethod
    def _list(self, folder: str) -> Iterator[str]: ...


def is_key(key: str) -> bool:
    """A key is also safe as a relative path: no part is empty, hidden or `..`."""
    return len(key) <= 900 and all(map(_PART.fullmatch, key.split("/")))


def check_key(key: str) -> str:
    if not is_key(key):
        fix = "write names of letters, digits, '.', '_' and '-' with '/' between, and no '..'"
        raise InputError(f"'{key}' cannot be a key in a store", fix)
    return key
