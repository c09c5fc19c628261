"""Every start of a run or an audit leaves its log and its outcome, apart from the bundles."""

import contextlib
import itertools
import os
import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import psutil

from imread_benchmark.core.documents import Document, DocumentError, read_document
from imread_benchmark.core.files import make_directory
from imread_benchmark.core.text import path_text

Status = Literal["running", "completed", "failed", "timed-out", "interrupted", "deferred"]

_OUTCOME = "attempt.json"


class AttemptRecord(Document):
    kind: Literal["attempt"] = "attempt"
    subject: str
    status: Status
    cause: str | None = None
    host: str
    coordinator_pid: int
    started_at: str


@dataclass
class Attempt:
    directory: Path
    outcome: AttemptRecord

    @property
    def log(self) -> Path:
        return self.directory / "log.txt"

    @property
    def log_text(self) -> str:
        return path_text(self.log.absolute())

    def end(self, status: Status, cause: str | None = None) -> None:
        """The first outcome stands."""
        if self.outcome.status == "running":
            self.outcome = self.outcome.model_copy(update={"status": status, "cause": cause})
            self.outcome.write(self.directory / _OUTCOME)

    def __enter__(self) -> "Attempt":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # on a full disk, the next start marks it
            self.end("interrupted")


@dataclass(frozen=True)
class Attempts:
    root: Path

    def begin(self, key: str, subject: str) -> Attempt:
        make_directory(self.root / key)
        for number in itertools.count(1):
            directory = self.root / key / f"{number:03}"
            with contextlib.suppress(FileExistsError):
                directory.mkdir()
                break
        outcome = AttemptRecord(
            subject=subject,
            status="running",
            host=platform.node(),
            coordinator_pid=os.getpid(),
            started_at=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        outcome.write(directory / _OUTCOME)
        return Attempt(directory, outcome)

    def mark_abandoned(self, *, exclusive: bool) -> None:
        """Close the attempts of killed coordinators. `exclusive`: no other can be at work here."""
        for path in self.root.glob(f"*/*/{_OUTCOME}"):
            with contextlib.suppress(DocumentError):
                outcome = read_document(AttemptRecord, path)
                if outcome.status == "running" and (exclusive or _has_ended(outcome)):
                    Attempt(path.parent, outcome).end("interrupted", "its coordinator was killed")


def _has_ended(outcome: AttemptRecord) -> bool:
    if outcome.host != platform.node():
        return False  # an attempts root may be shared, and we cannot see that machine
    try:
        process = psutil.Process(outcome.coordinator_pid)
        return process.pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
