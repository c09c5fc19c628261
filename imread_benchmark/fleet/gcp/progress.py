"""A VM's progress: into its log, and from there to the store, only while nothing is timed."""

import sys
import time
from contextlib import suppress
from pathlib import Path

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import printable
from imread_benchmark.fleet.gcp.records import LaunchFolder, ProgressRecord
from imread_benchmark.stores import google

_SENDS_A_RETRY_PERIOD = 2
_PAUSES_AFTER_A_FAILURE = 20


class UploadedProgress(Progress):
    def __init__(self, folder: LaunchFolder, log: Path) -> None:
        self._folder, self._log, self._sent = folder, log, log.with_name("log-sent")
        self._stage, self._done = "", 0
        self._total: int | None = None
        self._due = self._paused_until = 0.0

    def stage(self, description: str, total: int | None = None) -> None:
        self._stage, self._done, self._total = description, 0, total
        self.note(description)
        self._send()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if time.monotonic() >= self._due:
            self.note(f"  {self._done} of {self._total}")
            self._send()

    def note(self, text: str) -> None:
        print(
            time.strftime("%H:%M:%S", time.gmtime()), printable(text), file=sys.stderr, flush=True
        )

    def _send(self) -> None:
        """A store that is down costs its retries, so it is then left alone for a while."""
        period = google.retry_seconds() / _SENDS_A_RETRY_PERIOD
        self._due = time.monotonic() + period
        if time.monotonic() < self._paused_until:
            return
        self._paused_until = time.monotonic() + _PAUSES_AFTER_A_FAILURE * period
        with suppress(BenchmarkError, OSError, ValueError), self._log.open("rb") as log:
            log.seek(int(self._sent.read_text()) if self._sent.exists() else 0)
            text = log.read().decode(errors="replace")
            self._folder.add_progress(
                ProgressRecord(log=text, stage=self._stage, done=self._done, total=self._total)
            )
            self._sent.write_text(str(log.tell()))
            self._paused_until = 0
