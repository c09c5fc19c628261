"""Show every file of a dataset to several decoders, on all cores, without copying the dataset."""

import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.child import Supervisor
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.datasets.descriptor import describe
from imread_benchmark.datasets.package import StoredItem
from imread_benchmark.datasets.source import Found, Source, UnreadableError
from imread_benchmark.decoders.registry import REFERENCE, Adapter
from imread_benchmark.environments.interpreter import Interpreter
from imread_benchmark.formats.images import format_by_suffix
from imread_benchmark.support.decode_check import (
    DecodeCheck,
    DefectError,
    Finding,
    ItemLocation,
    OutOfMemoryError,
)
from imread_benchmark.support.file_check import FileCheck
from imread_benchmark.support.sets import file_exclusions

CRASHES_IN_A_ROW = 20
"""Then the fault is the decoder's, and a new process for each of a million files would not end."""


class Fault(NamedTuple):
    workload_id: str | None
    path: str
    decoder: str | None
    """None when no decoder was shown the file."""
    kind: str
    reason: str


@dataclass
class Checked:
    """Filled as the work goes, so that an interrupt loses nothing."""

    decoders: list[str] = field(default_factory=list)
    unavailable: dict[str, str] = field(default_factory=dict)
    given_up: dict[str, str] = field(default_factory=dict)
    done: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """Files that are not images, by their kind."""
    read: Counter[str] = field(default_factory=Counter)
    """How many files each decoder read with no fault."""
    unverified: Counter[str] = field(default_factory=Counter)
    """How many it read of which nothing says if the pixels are right."""
    other_format: Counter[str] = field(default_factory=Counter)
    """How many were of a format that it does not read. That is no finding."""
    faults: list[Fault] = field(default_factory=list)


@dataclass
class Checker:
    """Each lane takes the next file through the reference, then through every other decoder."""

    adapters: list[Adapter]
    """The reference first."""
    named: list[str]
    """Those that were asked for: the user means to read every file with them."""
    interpreter: Interpreter
    item_seconds: float
    checked: Checked
    progress: Progress
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _crashes: Counter[str] = field(default_factory=Counter)

    def run(self, files: list[tuple[str | None, Source, Found]], lanes: int) -> None:
        queue = iter(files)
        with tempfile.TemporaryDirectory() as scratch, Supervisor() as supervisor:
            folders = [Path(scratch, str(lane)) for lane in range(lanes)]
            supervisor.map(lambda folder: self._lane(queue, supervisor, folder), folders, lanes)

    def _lane(
        self, queue: Iterator[tuple[str | None, Source, Found]], supervisor: Supervisor, own: Path
    ) -> None:
        own.mkdir()
        (own / "referee").mkdir()
        file_check = FileCheck(supervisor, own / "referee")
        examiners = [
            DecodeCheck(
                each,
                self.interpreter,
                supervisor,
                own / "log",
                self.item_seconds,
                log_is_kept=False,
                file_check=file_check,
            )
            for each in self.adapters
        ]
        while taken := self._take(queue):
            workload_id, item = taken
            (own / "item").write_bytes(item.data)
            stored = StoredItem(offset=0, size=len(item.data), descriptor=describe(item.data)[0])
            specimen = ItemLocation(item.name, hash_bytes(item.data), own / "item", stored)
            findings: dict[str, Finding] = {}
            for examiner in examiners:
                if finding := self._examine(examiner, specimen, findings.get(REFERENCE)):
                    findings[examiner.adapter.name] = finding
            self._record(workload_id, specimen, findings)
        for examiner in examiners:
            examiner.close()
        file_check.close()

    def _take(
        self, queue: Iterator[tuple[str | None, Source, Found]]
    ) -> tuple[str | None, NewItem] | None:
        with self._lock:  # a tar can be read by one thread only, and only forwards
            for workload_id, source, found in queue:
                try:
                    return workload_id, source.read(found)
                except UnreadableError as error:
                    self._add([Fault(workload_id, error.name, None, "unreadable", error.cause)])
        return None

    def _examine(
        self, examiner: DecodeCheck, specimen: ItemLocation, reference: Finding | None
    ) -> Finding | None:
        name = examiner.adapter.name
        if name in self.checked.given_up:
            examiner.close()
            return None
        try:
            finding = _examine_twice(examiner, specimen, reference)
        except DefectError as error:  # it worked a moment ago
            self._give_up(name, error.defect.cause)
            return None
        with self._lock:
            self._crashes[name] = self._crashes[name] + 1 if finding.status == "crashed" else 0
            if self._crashes[name] >= CRASHES_IN_A_ROW:
                self._give_up(name, f"crashed or hung on {CRASHES_IN_A_ROW} files in a row")
        return finding

    def _give_up(self, name: str, cause: str) -> None:
        if name == REFERENCE:
            raise BenchmarkError(f"{REFERENCE}, the reference, {cause}", "reinstall Pillow")
        self.checked.given_up.setdefault(name, cause)

    def _record(
        self, workload_id: str | None, specimen: ItemLocation, findings: Mapping[str, Finding]
    ) -> None:
        excused = self._excused(specimen, findings)
        found = file_exclusions(specimen.name, specimen.stored.descriptor.format, findings)
        faults = [
            Fault(workload_id, each.path, each.decoder, "hung" if hung else each.kind, each.reason)
            for each in found
            if each.decoder not in excused
            for hung in [each.decoder and findings[each.decoder].hung]
        ]
        checked = self.checked
        with self._lock:
            for name, finding in findings.items():
                if finding.status == "ok":
                    (checked.read if finding.verified else checked.unverified)[name] += 1
            checked.other_format.update(excused)
            self._add(faults)

    def _excused(self, specimen: ItemLocation, findings: Mapping[str, Finding]) -> list[str]:
        """Those that lack its format, unless the file's name would have a loader give it them."""
        if all(finding.status == "other-format" for finding in findings.values()):
            return []
        claimed = format_by_suffix(specimen.name)
        misleads = claimed and claimed.name != specimen.stored.descriptor.format
        return [
            adapter.name
            for adapter in self.adapters
            if adapter.name in findings and findings[adapter.name].status == "other-format"
            if adapter.name not in self.named
            if not (claimed and misleads and adapter.contract.reads(claimed.name))
        ]

    def _add(self, faults: list[Fault]) -> None:
        # A million PNGs give a named JPEG decoder the same reason a million times.
        self.checked.faults += [each._replace(reason=sys.intern(each.reason)) for each in faults]
        self.checked.done += 1
        self.progress.advance()


def _examine_twice(
    examiner: DecodeCheck, specimen: ItemLocation, reference: Finding | None
) -> Finding:
    """The kernel may have killed an idle process, so one such death does not convict a file."""
    with suppress(OutOfMemoryError):
        return examiner.examine(specimen, reference)
    examiner.start()  # if even this fails, the fault is the machine's
    try:
        return examiner.examine(specimen, reference)
    except OutOfMemoryError:
        return Finding(status="crashed", detail="ran out of memory, twice")
