"""What one decoder makes of each item of a workload, found in a child before any timing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from imread_benchmark.artifacts.attempts import Attempt
from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.documents import Document, Id, Record
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.text import printable
from imread_benchmark.datasets.descriptor import MAXIMUM_PIXELS
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import REFERENCE, Adapter, load_adapter
from imread_benchmark.environments.interpreter import Interpreter, Worker, WorkerError

MAXIMUM_CRASHES = 3
_START_SECONDS = 180
_ITEM_SECONDS = 20
_SHORTEST_ITEM_SECONDS = 5
_SLOWEST_PIXELS_PER_SECOND = 1e6


class Finding(Record):
    status: Literal["ok", "refused", "wrong-pixels", "crashed", "too-large"]
    detail: str = ""
    height: int = 0
    width: int = 0
    checksum: int = 0


class Defect(Record):
    """Why a decoder cannot be measured at all."""

    kind: Literal["unavailable", "broken", "crashed"]
    cause: str
    fix: str


class Audit(Document):
    kind: Literal["audit"] = "audit"
    decoder: str
    defect: Defect | None = None
    recipe: str | None = None
    findings: dict[str, Finding]
    checksum: Id | None = None

    def sealed(self) -> "Audit":
        """With a checksum, so that a damaged copy is audited again and not believed."""
        bare = self.model_copy(update={"checksum": None})
        return self.model_copy(update={"checksum": hash_bytes(bare.to_bytes())})

    def items(self, status: str) -> set[str]:
        return {item_id for item_id, found in self.findings.items() if found.status == status}

    @property
    def crashed(self) -> bool:
        return bool(self.items("crashed") or (self.defect and self.defect.kind == "crashed"))


class Opened(Record):
    recipe: str | None
    version: str | None


class _Probed(Record):
    violation: str | None


class DefectError(Exception):
    def __init__(self, defect: Defect) -> None:
        self.defect = defect


@dataclass
class Auditor:
    """One decoder's audit. After a crash it goes on, in a new process, from the next item."""

    adapter: Adapter
    interpreter: Interpreter
    supervisor: Supervisor
    attempt: Attempt
    timeout_seconds: float

    def audit(self, workload: Workload, reference: Callable[[], Mapping[str, Finding]]) -> Audit:
        """`reference` gives Pillow's findings. It is called late, so that imports can overlap."""
        findings: dict[str, Finding] = {}
        try:
            worker, opened = self.start()
            known, crashes = reference(), 0
            for item_id in workload.items:
                finding = self._check(worker, workload, item_id, known.get(item_id))
                findings[item_id] = finding
                if finding.status == "crashed":
                    worker.child.close()
                    if (crashes := crashes + 1) == MAXIMUM_CRASHES:
                        name = printable(workload.names[item_id])
                        cause = f"failed on {crashes} files; on {name} it {finding.detail}"
                        raise DefectError(self._crash(cause))
                    worker, _ = self.start()
            worker.child.close()
        except DefectError as error:
            return Audit(decoder=self.adapter.name, defect=error.defect, findings=findings)
        return Audit(decoder=self.adapter.name, recipe=opened.recipe, findings=findings)

    def start(self) -> tuple[Worker, Opened]:
        """Open the decoder and try it on the probe images."""
        log, name = self.attempt.log, self.adapter.name
        worker = self.interpreter.start(self.supervisor, "auditor:Auditor", log, _START_SECONDS)
        reference = load_adapter(REFERENCE).target
        opened = None
        try:
            opened = worker.call("open", Opened, decoder=self.adapter.target, reference=reference)
            worker.allowance = self._allowance(pixels=0)
            violation = worker.call("probe", _Probed).violation
        except ChildError as error:
            self._stop_if_out_of_memory(error, "its imports")
            if not isinstance(error, WorkerError):
                when = "on a plain JPEG" if opened else "while it was imported"
                defect = self._crash(f"{error} {when}; log: {self.attempt.log_text}")
            elif opened:
                cause = f"refuses a plain JPEG: {error}"
                defect = Defect(kind="broken", cause=cause, fix=f"mend the adapter of {name}")
            else:
                distribution = self.adapter.contract.distribution
                fix = f"{self.interpreter.python} -m pip install {distribution}"
                defect = Defect(kind="unavailable", cause=f"cannot be imported: {error}", fix=fix)
        else:
            if violation is None:
                return worker, opened
            defect = Defect(kind="broken", cause=violation, fix=f"mend the adapter of {name}")
        worker.child.close()
        raise DefectError(defect)

    def _check(
        self, worker: Worker, workload: Workload, item_id: str, reference: Finding | None
    ) -> Finding:
        item, name = workload.items[item_id], printable(workload.names[item_id])
        if item.descriptor.too_large:
            size = f"{item.descriptor.width}x{item.descriptor.height}"
            detail = f"its header claims {size}, over the limit of {MAXIMUM_PIXELS:,} pixels"
            return Finding(status="too-large", detail=detail)
        if reference and reference.status == "too-large":
            return reference
        worker.allowance = allowance = self._allowance(item.descriptor.pixels)
        try:
            return worker.call(
                "check",
                Finding,
                tar=str(workload.tar),
                item_id=item_id,
                offset=item.offset,
                size=item.size,
                compare=reference is not None and reference.status == "ok",
            )
        except ChildError as error:
            self._stop_if_out_of_memory(error, name)
            if isinstance(error, WorkerError):  # ours, not the decoder's: that is a finding
                message = f"the audit of {self.adapter.name} failed on {name}: {error}"
                raise BenchmarkError(message, f"log: {self.attempt.log_text}") from error
            cause = f"hung for {allowance:.0f} s" if error.timed_out else str(error)
            return Finding(status="crashed", detail=f"{cause}; log: {self.attempt.log_text}")

    def _allowance(self, pixels: int) -> float:
        """A plan's short timeout finds a hang sooner, but may not make a sound file look hung."""
        base = min(max(self.timeout_seconds, _SHORTEST_ITEM_SECONDS), _ITEM_SECONDS)
        return base + pixels / _SLOWEST_PIXELS_PER_SECOND

    def _stop_if_out_of_memory(self, error: ChildError, subject: str) -> None:
        if error.out_of_memory:
            message = f"{self.adapter.name} ran out of memory on {subject}: {error}"
            self.attempt.end("failed", message)
            raise BenchmarkError(message, "free some memory and run the command again") from error

    def _crash(self, cause: str) -> Defect:
        return Defect(kind="crashed", cause=cause, fix=f"upgrade or leave out {self.adapter.name}")
