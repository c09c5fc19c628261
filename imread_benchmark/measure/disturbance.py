"""Signs that something else had the machine while runs were timed."""

import time
import warnings
from dataclasses import dataclass
from typing import Self

import psutil

from imread_benchmark.evidence.documents import Disturbance
from imread_benchmark.speedups.system.cgroups import Cgroups


def stolen_seconds() -> list[float]:
    """The time that the hypervisor has taken from each core."""
    return list(map(_steal, psutil.cpu_times(percpu=True)))


def _steal(times: object) -> float:
    return getattr(times, "steal", 0.0)  # only Linux has it


@dataclass(frozen=True)
class Counters:
    """Read before and after the timing. Nothing samples during it, as that would disturb it."""

    seconds: float
    busy_seconds: float
    """On the CPUs that we may use, less the coordinator's own share."""
    steal_seconds: float
    throttled_seconds: float
    swapped_bytes: int

    @classmethod
    def read(cls, cpus: tuple[int, ...]) -> Self:
        every = psutil.cpu_times(percpu=True)
        times = [every[cpu] for cpu in cpus] if max(cpus) < len(every) else every
        with warnings.catch_warnings(action="ignore"):  # some containers have no swap counters
            swap = psutil.swap_memory()
        return cls(
            seconds=time.monotonic(),
            busy_seconds=sum(t.user + t.nice + t.system for t in times) - time.process_time(),
            steal_seconds=sum(map(_steal, times)),
            throttled_seconds=Cgroups().throttled_seconds(),
            swapped_bytes=swap.sin + swap.sout,
        )

    def since(self, start: "Counters", own_cpu_seconds: float | None) -> Disturbance:
        busy = self.busy_seconds - start.busy_seconds
        return Disturbance(
            seconds=self.seconds - start.seconds,
            other_cpu_seconds=None if own_cpu_seconds is None else max(0, busy - own_cpu_seconds),
            steal_seconds=max(0, self.steal_seconds - start.steal_seconds),
            throttled_seconds=max(0, self.throttled_seconds - start.throttled_seconds),
            swapped_bytes=max(0, self.swapped_bytes - start.swapped_bytes),
        )
