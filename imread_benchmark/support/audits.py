"""Audit several decoders side by side, keeping each result in the artifact root."""

import contextlib
import math
import tempfile
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.artifacts.attempts import Attempts
from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.documents import DocumentError, read_document
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import REFERENCE, Adapter, load_adapter
from imread_benchmark.environments.interpreter import Interpreter
from imread_benchmark.support.audit import Audit, Auditor, Defect, DefectError, Opened


@dataclass(frozen=True)
class Audits:
    root: ArtifactRoot
    attempts: Attempts
    interpreter: Interpreter
    conditions: tuple[str, ...]
    """The IDs of the environment, platform and runner: an audit holds only under them."""
    _known: dict[str, Audit] = field(default_factory=dict)

    def run(
        self,
        workload: Workload,
        names: list[str],
        timeout_seconds: float,
        at_once: int,
        progress: Progress,
    ) -> dict[str, Audit]:
        """The audits of these decoders and of the reference."""
        others = sorted(set(names) - {REFERENCE})
        others.sort(key=lambda name: not load_adapter(name).contract.imports_torch)  # slow first
        ids = {name: self._id(workload, name) for name in (REFERENCE, *others)}
        missing = [name for name, audit_id in ids.items() if not self._recall(audit_id)]
        reference: Future[Audit] = Future()
        if REFERENCE not in missing:
            reference.set_result(self._known[ids[REFERENCE]])

        def audit(name: str) -> Audit:
            with self.attempts.begin(f"audit-{ids[name]}", f"audit of {name}") as attempt:
                found = Auditor(
                    load_adapter(name), self.interpreter, supervisor, attempt, timeout_seconds
                ).audit(workload, lambda: {} if name == REFERENCE else reference.result().findings)
                if found.defect or found.crashed:
                    attempt.end("failed", found.defect.cause if found.defect else "crashed")
                attempt.end("completed")
            # A crash or a hang may be an accident, so nothing that rests on one is stored.
            grounds = (found,) if name == REFERENCE else (found, reference.result())
            if not any(each.defect or each.crashed for each in grounds):
                self.root.pin(self.root.audit(ids[name]), found.sealed())
            self._known[ids[name]] = found
            progress.advance()
            return found

        def task(name: str) -> Audit:
            if name != REFERENCE:
                return audit(name)
            try:
                reference.set_result(audit(name))
            except BaseException as error:
                reference.set_exception(error)
            return reference.result()

        if missing:
            files = plural(len(workload.entries), "file")
            progress.stage(f"auditing {plural(len(missing), 'decoder')} on {files}", len(missing))
            with Supervisor() as supervisor:
                supervisor.map(task, missing, at_once)
        return {name: self._known[audit_id] for name, audit_id in ids.items()}

    def _recall(self, audit_id: str) -> bool:
        if audit_id not in self._known:
            with contextlib.suppress(DocumentError):
                audit = read_document(Audit, self.root.audit(audit_id))
                if audit == audit.sealed():
                    self._known[audit_id] = audit
        return audit_id in self._known

    def _id(self, workload: Workload, name: str) -> str:
        return make_id(
            "audit",
            {
                "manifest_id": workload.manifest_id,
                "decoder": name,
                "code_digest": load_adapter(name).code_digest,
                "conditions": self.conditions,
            },
        )


def try_decoders(
    adapters: list[Adapter], interpreter: Interpreter, at_once: int
) -> list[Defect | Opened]:
    """Whether each decoder works here, on the probe images alone."""
    with Supervisor() as supervisor, tempfile.TemporaryDirectory() as scratch:

        def attempt_one(adapter: Adapter) -> Defect | Opened:
            attempt = Attempts(Path(scratch)).begin(adapter.name, adapter.name)
            try:
                worker, opened = Auditor(
                    adapter, interpreter, supervisor, attempt, math.inf
                ).start()
            except DefectError as error:
                return error.defect
            worker.child.close()
            return opened

        return supervisor.map(attempt_one, adapters, at_once)
