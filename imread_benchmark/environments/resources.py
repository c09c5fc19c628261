"""What this process may really use, which can be far less than the machine has."""

import math
import os
import resource
import shutil
from dataclasses import dataclass
from typing import Self

import psutil

from imread_benchmark.speedups.system.cgroups import Cgroups

MEMORY_FRACTION = 0.6
"""How much of the memory a job takes when no plan says."""


@dataclass(frozen=True)
class Resources:
    cpus: tuple[int, ...]
    cpu_quota: float | None
    memory: int
    shared_memory: int | None
    open_files: int

    @classmethod
    def capture(cls) -> Self:
        cgroups = Cgroups()
        has_affinity = hasattr(os, "sched_getaffinity")
        cpus = os.sched_getaffinity(0) if has_affinity else range(os.cpu_count() or 1)
        total = psutil.virtual_memory().total
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return cls(
            cpus=tuple(sorted(cpus)),
            cpu_quota=cgroups.cpu_quota(),
            memory=min(total, cgroups.memory_limit() or total),
            shared_memory=shutil.disk_usage("/dev/shm").free if os.path.isdir("/dev/shm") else None,
            open_files=2**20 if open_files == resource.RLIM_INFINITY else open_files,
        )

    @property
    def job_memory(self) -> int:
        return int(self.memory * MEMORY_FRACTION)

    @property
    def cores(self) -> int:
        """How many processes can work at once."""
        return math.ceil(min(len(self.cpus), self.cpu_quota or math.inf))
