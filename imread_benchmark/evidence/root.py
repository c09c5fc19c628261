"""Where things lie in an artifact root, and the lock that admits one campaign at a time."""

import contextlib
import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from imread_benchmark.core import files
from imread_benchmark.core.documents import Document
from imread_benchmark.core.errors import BenchmarkError

_OUR_PAGE = r"<!doctype html>.*?<title>imread-benchmark"
_DOCUMENT_FOLDERS = (
    *("campaigns", "support", "environments", "workloads"),
    *("jobs", "failures", "attempts", "plans", "labels"),
)


@dataclass(frozen=True)
class ArtifactRoot:
    path: Path

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @property
    def campaigns(self) -> Path:
        return self.path / "campaigns"

    def support_set(self, support_set_id: str) -> Path:
        return self.path / "support" / "sets" / f"{support_set_id}.json"

    def audit(self, audit_id: str) -> Path:
        return self.path / "support" / "audits" / f"{audit_id}.json"

    def environment(self, environment_id: str) -> Path:
        return self.path / "environments" / f"{environment_id}.json"

    def workload(self, name: str) -> Path:
        return self.path / "workloads" / f"{name}.json"

    def job(self, campaign_id: str) -> Path:
        return self.path / "jobs" / f"{campaign_id}.json"

    @property
    def profile(self) -> Path:
        return self.path / "jobs" / "profile.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def check_report_is_ours(self) -> None:
        files.check_ours(self.report, _OUR_PAGE, "move it, or give another --output")

    def failure(self, run_key: str) -> Path:
        return self.path / "failures" / f"{run_key}.json"

    def pin(self, path: Path, document: Document) -> None:
        """Store an immutable document. Other bytes found under its name go to quarantine."""
        data = document.to_bytes()
        if path.exists():
            if path.read_bytes() == data:
                return
            files.quarantine(path, self.path)
        files.write_atomic(path, data)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel drops the lock when its holder ends, so it is never stale."""
        files.make_directory(self.path)
        holder = self.path / ".lock-holder"
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            who = holder.read_text() if holder.exists() else "another campaign"
            fix = "wait for it to finish, or give another directory"
            raise BenchmarkError(f"{self.path}: in use by {who}", fix) from None
        with lock:
            since = datetime.now(UTC).isoformat(timespec="seconds")
            who = f"process {os.getpid()} on {platform.node()}, since {since}"
            files.write_atomic(holder, who.encode())
            files.sweep_staging(self.path)
            files.sweep_temporaries(self.path, _DOCUMENT_FOLDERS)
            yield
