"""Follow VMs to their end. Only the last object that a VM wrote says how it ended."""

import time
from dataclasses import dataclass, field

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.progress import Progress
from imread_benchmark.fleet.assignment import Result
from imread_benchmark.fleet.gcp.compute import Compute
from imread_benchmark.fleet.gcp.records import DONE, FAILED, LOG
from imread_benchmark.fleet.gcp.request import Vm
from imread_benchmark.stores import google

LOST = "LOST"
"""The VM went without a last object: preempted, out of time, mute, or deleted by someone."""

_POLLS_A_RETRY_PERIOD = 8
_STOPPED = ("TERMINATED", "STOPPED", "SUSPENDED")
_POLLS_FOR_A_RESTART = 60
_POLLS_FOR_A_SIGN = 80
"""Twenty minutes. The first progress record is due within a few."""
_LOG_LINES = 20


@dataclass
class Watched:
    vm: Vm
    zone: str
    ending: str | None = None
    result: Result | None = None
    is_left: bool = False
    """Whether the VM still exists after its end."""
    _told: set[str] = field(default_factory=set)
    _polls: int = 0
    _stopped_polls: int = 0

    def look(self, compute: Compute, progress: Progress) -> None:
        # The VM first: if it is gone, all that it wrote is in the store by then.
        instance, folder = compute.get(self.zone, self.vm.name), self.vm.folder
        ending, keys = folder.look()
        for key in (key for key in keys if key not in self._told):
            self._tell(progress, folder.progress(key).log.splitlines())
            self._told.add(key)
        is_stopped = instance and instance.status in _STOPPED
        self._stopped_polls = self._stopped_polls + 1 if is_stopped else 0
        self._polls += 1
        is_mute = not keys and self._polls > _POLLS_FOR_A_SIGN
        if not (ending or is_mute) and instance and self._stopped_polls < _POLLS_FOR_A_RESTART:
            return
        self.result = folder.result(ending) if ending else None
        if ending == FAILED:
            tail = folder.log().splitlines()[-_LOG_LINES:]
            self._tell(progress, ["it failed; its log ends:", *tail])
        self.ending = ending or LOST
        kept = self.vm.options.keep_on_failure and ending == FAILED
        self.is_left = bool(instance)
        if instance and instance.is_ours and not kept:  # in case it may not delete itself
            compute.delete(self.zone, self.vm.name)
            self.is_left = False

    @property
    def verdict(self) -> str | None:
        """What the user is told, unless all went well."""
        name, most = self.vm.name, f"{self.vm.max_hours:.1f} hours"
        if self.ending == DONE:
            cause = None
        elif self.ending == FAILED:
            cause = f"{name} failed; its log is {self.vm.results.where(self.vm.folder.key(LOG))}"
        elif self.ending != LOST:
            cause = f"{name} was cancelled"
        elif self._told:
            cause = f"{name} is gone with no outcome: preempted, deleted, or past its {most}"
        else:
            roles = "its service account needs to view and create objects in the stores"
            cause = f"{name} is gone, and never wrote to the store: {roles}"
        if self.is_left:
            cancel = f"imread-benchmark gcp cancel {name} --project {self.vm.options.project}"
            return f"{cause or name + ' is done'}. It bills for up to {most}, or until `{cancel}`"
        return cause

    def _tell(self, progress: Progress, lines: list[str]) -> None:
        for text in lines:
            progress.note(f"{self.vm.machine.name}: {text}")


def follow(watched: list[Watched], compute: Compute, progress: Progress) -> None:
    """A laptop may sleep or lose its network, so no failure to look ends this."""
    progress.stage("following; it is safe to leave with Ctrl-C")
    troubles: set[str] = set()
    while True:
        for made in watched:
            try:
                if made.ending is None:
                    made.look(compute, progress)
            except BenchmarkError as error:
                if error.message not in troubles:
                    troubles.add(error.message)
                    progress.note(f"warning: {error.message}; {error.fix}")
        if all(made.ending for made in watched):
            return
        time.sleep(google.retry_seconds() / _POLLS_A_RETRY_PERIOD)
