"""What a launch keeps in the results store, under a name that no other launch has."""

import re
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from imread_benchmark.core.documents import D, Document, DocumentError, parse_document
from imread_benchmark.core.errors import InputError
from imread_benchmark.fleet.assignment import Assignment, Result
from imread_benchmark.stores.store import MissingObjectError, Store

LAUNCHES = "launches"
DONE, FAILED, CANCELLED, LOG = "DONE", "FAILED", "CANCELLED", "log.txt"

_LAUNCH, _PROGRESS = "launch.json", "news"
_NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")


class Launch(Document):
    kind: Literal["launch"] = "launch"
    assignment: Assignment
    environment_store: str
    groups: list[str]
    machine_type: str
    run_count: int
    needs_libturbojpeg: bool


class ProgressRecord(Document):
    """A part of the log, and how far the campaign had got. Objects are never overwritten."""

    kind: Literal["news"] = "news"
    log: str
    stage: str
    done: int
    total: int | None


def new_name(machine_type: str) -> str:
    stamp = datetime.now(UTC).strftime("%y%m%d-%H%M%S")
    return f"imread-{machine_type[:33].rstrip('-')}-{stamp}-{uuid.uuid4().hex[:8]}"


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"'{name}' is not a VM's name", "`imread-benchmark gcp status` lists them")


@dataclass(frozen=True)
class LaunchFolder:
    store: Store
    name: str

    def key(self, name: str) -> str:
        return f"{LAUNCHES}/{self.name}/{name}"

    def begin(self, launch: Launch) -> None:
        self.store.put(self.key(_LAUNCH), launch.to_bytes())

    def launch(self) -> Launch:
        return self._read(Launch, self.key(_LAUNCH))

    def add_progress(self, record: ProgressRecord) -> None:
        """Named by the time, so that a VM which has restarted adds to its earlier records."""
        self.store.put(self.key(f"{_PROGRESS}/{time.time_ns():020}.json"), record.to_bytes())

    def look(self) -> tuple[str | None, list[str]]:
        """How it ended, if it has; and the keys of its progress records, oldest first."""
        keys = self.store.list(f"{LAUNCHES}/{self.name}")
        ending = next((end for end in (DONE, CANCELLED, FAILED) if self.key(end) in keys), None)
        return ending, [key for key in keys if key.startswith(self.key(f"{_PROGRESS}/"))]

    def progress(self, key: str) -> ProgressRecord:
        return self._read(ProgressRecord, key)

    def result(self, ending: str) -> Result | None:
        """None if the VM failed before its campaign ended."""
        try:
            return self._read(Result, self.key(ending))
        except DocumentError:
            return None

    def log(self) -> str:
        try:
            return self.store.get(self.key(LOG)).decode(errors="replace")
        except MissingObjectError:
            return ""

    def _read(self, model: type[D], key: str) -> D:
        return parse_document(model, self.store.get(key), self.store.where(key))


def launch_names(store: Store) -> list[str]:
    return sorted(
        {key.split("/")[1] for key in store.list(LAUNCHES) if key.endswith(f"/{_LAUNCH}")}
    )
