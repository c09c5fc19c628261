"""Show every file of a dataset to several decoders, on all cores, without copying the dataset."""

import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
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
from imread_benchmark.measure.audit.decode_check import (
    DecodeCheck,
    DefectError,
    Finding,
    ItemLocation,
    OutOfMemoryError,
)
from imread_benchmark.measure.audit.file_check import FileCheck
from imread_benchmark.measure.audit.sets import file_exclusions

CRASHES_IN_A_ROW = 20
"""Then the fault is the decoder's, and a new process for each of a million files would not end."""

ListedFile = tuple[str | None, Source, Found]
"""With the ID of its workload, if it has one."""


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

    def run(self, files: Iterable[ListedFile], lanes: int) -> None:
        queue = iter(files)
        with Supervisor() as supervisor:
            supervisor.map(lambda _: self._lane(queue, supervisor), range(lanes), lanes)

    def _lane(self, queue: Iterator[ListedFile], supervisor: Supervisor) -> None:
        copy, file_check = supervisor.scratch() / "item", FileCheck(supervisor)
        checks = [
            DecodeCheck(adapter, self.interpreter, supervisor, file_check, self.item_seconds)
            for adapter in self.adapters
        ]
        while taken := self._take(queue):
            workload_id, item = taken
            copy.write_bytes(item.data)
            stored = StoredItem(offset=0, size=len(item.data), descriptor=describe(item.data)[0])
            location = ItemLocation(item.name, hash_bytes(item.data), copy, stored)
            findings: dict[str, Finding] = {}
            for check in checks:
                if finding := self._examine(check, location, findings.get(REFERENCE)):
                    findings[check.adapter.name] = finding
            self._record(workload_id, location, findings)
        for check in checks:
            check.close()
        file_check.close()

    def _take(self, queue: Iterator[ListedFile]) -> tuple[str | None, NewItem] | None:
        with self._lock:  # a tar can be read by one thread only, and only forwards
            for workload_id, source, found in queue:
                try:
                    return workload_id, source.read(found)
                except UnreadableError as error:
                    self._add([Fault(workload_id, error.name, None, "unreadable", error.cause)])
        return None

    def _examine(
        self, check: DecodeCheck, location: ItemLocation, reference: Finding | None
    ) -> Finding | None:
        name = check.adapter.name
        if name in self.checked.given_up:
            check.close()
            return None
        try:
            finding = _examine_twice(check, location, reference)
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
        self, workload_id: str | None, location: ItemLocation, findings: Mapping[str, Finding]
    ) -> None:
        excused = self._excused(location, findings)
        faults = []
        for found in file_exclusions(location.name, location.stored.descriptor.format, findings):
            if found.decoder not in excused:
                kind = "hung" if found.decoder and findings[found.decoder].hung else found.kind
                faults.append(Fault(workload_id, found.path, found.decoder, kind, found.reason))
        checked = self.checked
        with self._lock:
            for name, finding in findings.items():
                if finding.status == "ok":
                    (checked.read if finding.verified else checked.unverified)[name] += 1
            checked.other_format.update(excused)
            self._add(faults)

    def _excused(self, location: ItemLocation, findings: Mapping[str, Finding]) -> list[str]:
        """Those that lack its format, unless the file's name claims a format that they read."""
        if all(finding.status == "other-format" for finding in findings.values()):
            return []
        claimed = format_by_suffix(location.name)
        misleads = claimed and claimed.name != location.stored.descriptor.format
        return [
            adapter.name
            for adapter in self.adapters
            if adapter.name in findings and findings[adapter.name].status == "other-format"
            if adapter.name not in self.named
            if not (claimed and misleads and adapter.contract.reads(claimed.name))
        ]

    def _add(self, faults: list[Fault]) -> None:
        # A million PNGs give a named JPEG decoder the same reason a million times.
        self.checked.faults += [fault._replace(reason=sys.intern(fault.reason)) for fault in faults]
        self.checked.done += 1
        self.progress.advance()


def _examine_twice(
    check: DecodeCheck, location: ItemLocation, reference: Finding | None
) -> Finding:
    """The kernel may have killed an idle process, so one such death is not blamed on the file."""
    with suppress(OutOfMemoryError):
        return check.examine(location, reference)
    check.start()  # if even this fails, the fault is the machine's
    try:
        return check.examine(location, reference)
    except OutOfMemoryError:
        return Finding(status="crashed", detail="ran out of memory, twice")
