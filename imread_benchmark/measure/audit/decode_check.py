"""Show one decoder one file at a time, in a child that may crash or hang. Nothing is timed."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from imread_benchmark.core.child import ChildError, Supervisor
from imread_benchmark.core.documents import Record
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.text import path_text, printable
from imread_benchmark.datasets.package import StoredItem
from imread_benchmark.decoders.registry import REFERENCE, Adapter, load_adapter
from imread_benchmark.environments.interpreter import Interpreter, Worker, WorkerError
from imread_benchmark.environments.parents import Parents, slow_imports, starter
from imread_benchmark.evidence.support_set import LOG_NOTE
from imread_benchmark.formats.images import MAXIMUM_PIXELS, format_title
from imread_benchmark.measure.audit.file_check import FileCheck, FileFacts

ITEM_SECONDS = 20
OF_THE_FILE = ("too-large", "unsuitable", "damaged")
"""Findings for which no decoder is to blame."""
_START_SECONDS = 180
_SLOWEST_PIXELS_PER_SECOND = 1e6


class Finding(Record):
    status: Literal[
        "ok",
        "refused",
        "other-format",
        "wrong-pixels",
        "crashed",
        "too-large",
        "unsuitable",
        "damaged",
    ]
    detail: str = ""
    height: int = 0
    width: int = 0
    checksum: int = 0
    verified: bool = True
    """False if nothing says whether the pixels are right."""
    hung: bool = Field(default=False, exclude=True)
    """Which kind of `crashed`. Such findings are never stored."""


class Defect(Record):
    """Why a decoder cannot be measured at all."""

    kind: Literal["unavailable", "broken", "crashed"]
    cause: str
    fix: str


class Opened(Record):
    recipe: str | None
    version: str | None
    source: str | None
    """The file of its library, or of its function."""


class _Probed(Record):
    violation: str | None


class DefectError(Exception):
    def __init__(self, defect: Defect) -> None:
        self.defect = defect


class OutOfMemoryError(BenchmarkError):
    """It may be a fact about the machine, and not about the file."""


class ItemLocation(NamedTuple):
    """An item, and the file in which it lies."""

    name: str
    item_id: str
    file: Path
    stored: StoredItem

    @property
    def place(self) -> dict[str, object]:
        where = {"offset": self.stored.offset, "size": self.stored.size}
        return {"tar": str(self.file), "item_id": self.item_id, **where}


@dataclass
class DecodeCheck:
    """After a crash, the next file gets a new process."""

    adapter: Adapter
    interpreter: Interpreter
    supervisor: Supervisor
    file_check: FileCheck
    item_seconds: float = ITEM_SECONDS
    log: Path | None = None
    """Where its output is kept, if it is."""
    parents: Parents | None = None
    """Without them, its process is executed."""
    _worker: Worker | None = field(default=None, init=False)

    def start(self) -> Opened:
        """Open the decoder and try it on the probe images."""
        name, reference = self.adapter.name, load_adapter(REFERENCE).target
        log, opened = self.log or Path(os.devnull), None
        start = starter(self.interpreter, self.parents, slow_imports(self.adapter))
        try:
            self._worker = worker = start(self.supervisor, "auditor:Auditor", log, _START_SECONDS)
            opened = worker.call("open", Opened, decoder=self.adapter.target, reference=reference)
            worker.allowance = self.item_seconds
            violation = worker.call("probe", _Probed).violation
        except ChildError as error:
            self._stop_if_not_its_fault(error, "its imports")
            if not isinstance(error, WorkerError):
                when = "on a plain image" if opened else "while it was imported"
                defect = self.given_up(f"{error} {when}{self._log_note}")
            elif opened:
                cause = f"refuses a plain image: {error}"
                defect = Defect(kind="broken", cause=cause, fix=f"fix the adapter of {name}")
            else:
                cause = f"cannot be imported: {error}"
                defect = Defect(kind="unavailable", cause=cause, fix=self._how_to_get(str(error)))
        else:
            if violation is None:
                return opened
            defect = Defect(kind="broken", cause=violation, fix=f"fix the adapter of {name}")
        self.close()
        raise DefectError(defect)

    def examine(self, item: ItemLocation, reference: Finding | None) -> Finding:
        """`reference` is Pillow's finding on the same item."""
        descriptor = item.stored.descriptor
        if descriptor.too_large:
            size = f"{descriptor.width}x{descriptor.height}"
            detail = f"its header claims {size}, over the limit of {MAXIMUM_PIXELS:,} pixels"
            return Finding(status="too-large", detail=detail)
        if reference and reference.status in OF_THE_FILE:
            return reference
        allowance = self.item_seconds + descriptor.pixels / _SLOWEST_PIXELS_PER_SECOND
        seen = FileFacts() if reference else self.file_check.inspect(item.place, allowance)
        if seen.refusal:
            return Finding(status="unsuitable", detail=seen.refusal)
        known = reference if reference and reference.status == "ok" else None
        if known:
            needs_file_check = bool(self.adapter.environment)
        else:
            needs_file_check = reference.status != "crashed" if reference else not seen.is_ordinary
        keep = self.file_check.file if needs_file_check else None
        found = self._decode(item, allowance, known, keep)
        if found.status == "refused" and descriptor.format not in ("empty", "unknown"):
            if self.adapter.contract.reads(descriptor.format):
                return found
            detail = f"does not read {format_title(descriptor.format)} files"
            return Finding(status="other-format", detail=detail)
        if found.status != "ok":
            self.file_check.file.unlink(missing_ok=True)
            return found
        if seen.damage:
            return Finding(status="damaged", detail=seen.damage)
        if not self.file_check.file.exists():
            return found.model_copy(update={"verified": bool(known or not reference)})
        verdict = self.file_check.judge(item.place, allowance)
        if wrong := verdict.violation if verdict else known and "gives other pixels than Pillow":
            return Finding(status="wrong-pixels", detail=wrong)
        return found.model_copy(update={"verified": bool(verdict or not reference)})

    def _decode(
        self, item: ItemLocation, allowance: float, known: Finding | None, keep: Path | None
    ) -> Finding:
        if self._worker is None:
            self.start()
        assert self._worker is not None
        self._worker.allowance, name = allowance, printable(item.name)
        expected = known and [known.height, known.width, known.checksum]
        try:
            return self._worker.call(
                "check", Finding, **item.place, expected=expected, keep=keep and str(keep)
            )
        except ChildError as error:
            self.close()
            self._stop_if_not_its_fault(error, name)
            if isinstance(error, WorkerError):  # ours, not the decoder's: that is a finding
                message = f"the audit of {self.adapter.name} failed on {name}: {error}"
                raise BenchmarkError(message + self._log_note) from error
            cause = f"hung for {allowance:.0f} s" if error.timed_out else str(error)
            return Finding(status="crashed", detail=cause + self._log_note, hung=error.timed_out)

    def close(self) -> None:
        if self._worker:
            self._worker.child.close()
            self._worker = None

    def given_up(self, cause: str) -> Defect:
        return Defect(kind="crashed", cause=cause, fix=f"upgrade or leave out {self.adapter.name}")

    @property
    def _log_note(self) -> str:
        return LOG_NOTE + path_text(self.log.absolute()) if self.log else ""

    def _how_to_get(self, error: str) -> str:
        contract, python = self.adapter.contract, path_text(self.interpreter.python)
        if self.adapter.is_function:
            return f"run this in its folder, or install it into {python}"
        if contract.system_library and not error.startswith("ModuleNotFoundError"):
            return f"it needs {contract.system_library}: {contract.install_help or 'install it'}"
        words = (python, "-m", "pip", "install", contract.distribution)
        more = contract.system_library and f"it also needs {contract.system_library}"
        return "; ".join(filter(None, (shlex.join(words), more, contract.install_help)))

    def _stop_if_not_its_fault(self, error: ChildError, subject: str) -> None:
        if error.paused:
            self.close()
            raise BenchmarkError(f"the process of {self.adapter.name} {error}", "run this again")
        if error.out_of_memory:
            self.close()
            message = f"{self.adapter.name} ran out of memory on {subject}: {error}"
            raise OutOfMemoryError(message, "free some memory and run the command again") from error
