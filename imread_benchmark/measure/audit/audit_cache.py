"""Audit several decoders side by side, keeping each result in the artifact root."""

import contextlib
from concurrent.futures import Future
from dataclasses import dataclass, field

from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.documents import DocumentError, read_document
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import REFERENCE, Adapter, load_adapter
from imread_benchmark.environments.interpreter import Interpreter
from imread_benchmark.environments.named import Environments
from imread_benchmark.environments.parents import Parents
from imread_benchmark.evidence.attempts import Attempts
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.measure.audit.audit import Audit, audit_workload
from imread_benchmark.measure.audit.decode_check import (
    ITEM_SECONDS,
    DecodeCheck,
    Defect,
    DefectError,
    Opened,
    OutOfMemoryError,
)
from imread_benchmark.measure.audit.file_check import FileCheck
from imread_benchmark.plans.plan import DatasetIdentity

_SHORTEST_ITEM_SECONDS = 5


@dataclass(frozen=True)
class Audits:
    root: ArtifactRoot
    attempts: Attempts
    environments: Environments
    conditions: tuple[str, str, str]
    """The IDs of the environment, platform and runner: an audit holds only under them."""
    trusts_stored: bool = True
    _known: dict[str, Audit] = field(default_factory=dict)

    def run(
        self,
        workload: Workload,
        names: list[str],
        timeout_seconds: float,
        at_once: int,
        progress: Progress,
        parents: Parents | None,
    ) -> dict[str, Audit]:
        """The audits of these decoders and of the reference."""
        others = sorted(set(names) - {REFERENCE})
        others.sort(key=lambda name: not load_adapter(name).contract.is_heavy)  # slow first
        if parents:  # but all except one of torch's would only wait for the same import
            waiting = [name for name in others if load_adapter(name).contract.imports_torch][:-1]
            others.sort(key=lambda name: name in waiting)
        ids = {name: self._id(workload, name) for name in (REFERENCE, *others)}
        missing = [name for name, audit_id in ids.items() if not self._recall(audit_id)]
        reference: Future[Audit] = Future()
        if REFERENCE not in missing:
            reference.set_result(self._known[ids[REFERENCE]])

        # A plan's short timeout finds a hang sooner, but may not make a sound file look hung.
        seconds = min(max(timeout_seconds, _SHORTEST_ITEM_SECONDS), ITEM_SECONDS)

        def audit(name: str) -> Audit:
            adapter, interpreter = load_adapter(name), self.environments.of(name).interpreter
            with (
                self.attempts.begin(f"audit-{ids[name]}", f"audit of {name}") as attempt,
                contextlib.closing(FileCheck(supervisor)) as judge,
            ):
                check = DecodeCheck(
                    adapter, interpreter, supervisor, judge, seconds, attempt.log, parents
                )
                try:
                    found = audit_workload(
                        check,
                        workload,
                        lambda: {} if name == REFERENCE else reference.result().findings,
                    )
                except OutOfMemoryError as error:
                    attempt.end("failed", error.message)
                    raise
                if found.defect or found.crashed:
                    attempt.end("failed", found.defect.cause if found.defect else "crashed")
                attempt.end("completed")
            # A crash or a hang may be an accident, so nothing that rests on one is stored.
            rests_on = (found,) if name == REFERENCE else (found, reference.result())
            if not any(used.defect or used.crashed for used in rests_on):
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

    def is_known(self, workload: DatasetIdentity, name: str) -> bool:
        return self._recall(self._id(workload, name))

    def _recall(self, audit_id: str) -> bool:
        unread = self.trusts_stored and audit_id not in self._known
        if unread and (audit := stored_audit(self.root, audit_id)):
            self._known[audit_id] = audit
        return audit_id in self._known

    def _id(self, workload: Workload | DatasetIdentity, name: str) -> str:
        conditions = (*self.conditions, self.environments.other_id(name))
        return make_audit_id(workload.manifest_id, name, load_adapter(name).code_digest, conditions)


def make_audit_id(
    manifest_id: str, decoder: str, code_digest: str | None, conditions: tuple[str | None, ...]
) -> str:
    subject = {"manifest_id": manifest_id, "decoder": decoder, "code_digest": code_digest}
    return make_id("audit", subject | {"conditions": list(filter(None, conditions))})


def stored_audit(root: ArtifactRoot, audit_id: str) -> Audit | None:
    """None if it is missing or damaged."""
    with contextlib.suppress(DocumentError):
        if (audit := read_document(Audit, root.audit(audit_id))) == audit.sealed():
            return audit
    return None


def try_decoders(
    adapters: list[Adapter], interpreter: Interpreter, at_once: int
) -> list[Defect | Opened]:
    """Whether each decoder works here, on the probe images alone."""

    def probe(adapter: Adapter) -> Defect | Opened:
        check = DecodeCheck(adapter, interpreter, supervisor, FileCheck(supervisor))
        try:
            return check.start()
        except DefectError as error:
            return error.defect
        finally:
            check.close()

    with Supervisor() as supervisor:
        return supervisor.map(probe, adapters, at_once)
