"""The remote commit: payloads under their hashes, then a create-only marker that names them.

Nothing is visible before its marker, so an orphaned payload blocks nothing. Of a name's markers,
the first sound one counts. A damaged one is superseded by the next number, never overwritten.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import Field

from imread_benchmark.core.documents import (
    Document,
    DocumentError,
    Id,
    NewerSchemaError,
    Record,
    parse_document,
)
from imread_benchmark.core.ids import hash_bytes, hash_file
from imread_benchmark.stores.store import ConflictError, MissingObjectError, Store

T = TypeVar("T")

_COMMITS = "commits"
_MARKER = re.compile(rf"{_COMMITS}/(.+)/COMMITTED-(\d{{4,9}})\.json")


class Payload(Record):
    sha256: Id
    copy_number: int = Field(default=0, ge=0, lt=10**9)
    """Above 0 where the earlier copies in the store were damaged."""

    @property
    def key(self) -> str:
        return f"payloads/{self.sha256}" + (f".{self.copy_number}" if self.copy_number else "")


class Marker(Document):
    kind: Literal["commit"] = "commit"
    name: str
    files: dict[str, Payload]


@dataclass(frozen=True)
class Commit:
    """Reads a marker's files. Any damage is a DocumentError."""

    store: Store
    marker: Marker

    def read(self, file: str) -> bytes:
        try:
            data = self.store.get(self.payload(file).key)
        except MissingObjectError as error:
            raise DocumentError(f"{file}: its payload is missing") from error
        self._check(file, hash_bytes(data))
        return data

    def download(self, file: str, destination: Path) -> None:
        try:
            self._check(file, self.store.download(self.payload(file).key, destination))
        except MissingObjectError as error:
            raise DocumentError(f"{file}: its payload is missing") from error

    def payload(self, file: str) -> Payload:
        if file not in self.marker.files:
            raise DocumentError(f"it does not list {file}")
        return self.marker.files[file]

    def _check(self, file: str, digest: str) -> None:
        if digest != self.payload(file).sha256:
            raise DocumentError(f"{file}: does not match its hash")


@dataclass
class Found(Generic[T]):
    value: T | None = None
    """What the first sound commit gave."""
    damaged: list[str] = field(default_factory=list)
    """Each earlier marker, and what is wrong with it."""
    next_number: int = 1


@dataclass(frozen=True)
class Commits:
    store: Store

    def names(self, folder: str) -> list[str]:
        markers = map(_MARKER.fullmatch, self.store.list(f"{_COMMITS}/{folder}"))
        return sorted({marker[1] for marker in markers if marker})

    def find(self, name: str, load: Callable[[Commit], T]) -> Found[T]:
        """`load` reads a commit, and raises a DocumentError if it is not sound."""
        markers = map(_MARKER.fullmatch, self.store.list(f"{_COMMITS}/{name}"))
        found = Found[T]()
        for number, key in sorted((int(m[2]), m[0]) for m in markers if m and m[1] == name):
            found.next_number, where = number + 1, self.store.where(key)
            try:
                marker = parse_document(Marker, self.store.get(key), Path(key))
                if marker.name != name:
                    raise DocumentError(f"it commits {marker.name}")
                found.value = load(Commit(self.store, marker))
                break
            except NewerSchemaError as error:  # it may be sound, so it is not ours to supersede
                raise NewerSchemaError(f"{where}: {error.message}", error.fix) from error
            except DocumentError as error:
                found.damaged.append(f"{where}: {error.message.removeprefix(f'{key}: ')}")
        return found

    def add(self, name: str, number: int, files: Mapping[str, bytes | Path]) -> bool:
        """Commit under the `next_number` of a search. False if another writer took it first."""
        marker = Marker(name=name, files={file: self._upload(c) for file, c in files.items()})
        try:
            self.store.put(f"{_COMMITS}/{name}/COMMITTED-{number:04}.json", marker.to_bytes())
        except ConflictError:
            return False
        return True

    def _upload(self, content: bytes | Path) -> Payload:
        digest = hash_bytes(content) if isinstance(content, bytes) else hash_file(content)
        payload = Payload(sha256=digest)
        while True:
            try:
                self.store.put(payload.key, content)
                return payload
            except ConflictError:  # other bytes under this hash are damaged ones
                payload = Payload(sha256=digest, copy_number=payload.copy_number + 1)
