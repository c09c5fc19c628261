"""Where the cache may lie, how large it may be, and when it must let go."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from imread_benchmark.speedups.system.cgroups import Cgroups
from imread_benchmark.speedups.system.kernel import kernel_text, mounts

GB = 10**9
_LOCAL_DISKS = ("ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "overlay")


@dataclass(frozen=True)
class Space:
    """As it was when the job began."""

    folder: str | None
    """On a local disk, since a file's pages can be reclaimed. Without one, memory serves."""
    memory: int
    disk: int
    asked: int | None

    @classmethod
    def find(cls, cache_gb: float | None = None) -> "Space":
        folder, memory = _folder(), available_memory()
        disk = shutil.disk_usage(folder).free if folder else memory
        return cls(folder, memory, disk, None if cache_gb is None else int(cache_gb * GB))

    @property
    def budget(self) -> int:
        if self.asked is not None:
            return min(self.asked, self.disk // 2)
        return min(self.memory // 4, self.disk // 10) if self.folder else self.memory // 4

    def new_file(self) -> IO[bytes]:
        """It has no name, so it ends with its last process, and nobody else can open it."""
        if self.folder:
            return tempfile.TemporaryFile(dir=self.folder, buffering=0)
        return open(os.memfd_create("imread-benchmark-cache"), "r+b", buffering=0)

    def shortage(self, used: int) -> str | None:
        """It comes early, since the job may be filling either much faster than we look."""
        memory, is_default = available_memory(), self.asked is None
        beside_us = memory - used if self.folder else memory
        if memory < self.memory // 10 or (is_default and beside_us < used // 2):
            return "memory"
        if self.folder and shutil.disk_usage(self.folder).free < used * (3 if is_default else 0.5):
            return "the disk"
        return None


def available_memory() -> int:
    found = re.search(r"MemAvailable: *(\d+)", kernel_text(Path("/proc/meminfo")))
    machine, container = 1024 * int(found[1]) if found else 0, Cgroups().available_memory()
    return machine if container is None else max(0, min(machine, container))


@cache
def is_local(device: int) -> bool:
    """Otherwise its files' times may be stale, as NFS caches them."""
    number = f"{os.major(device)}:{os.minor(device)}"
    kinds = {m.filesystem for m in mounts(Path("/proc/self")) if m.device_number == number}
    return bool(kinds & {*_LOCAL_DISKS, "tmpfs"})


def _folder() -> str | None:
    def suits(folder: str) -> bool:
        return os.path.isdir(folder) and os.access(folder, os.W_OK) and _is_on_a_disk(folder)

    if suits(chosen := os.environ.get("TMPDIR", "")):
        return os.path.abspath(chosen)
    usual = filter(suits, ("/tmp", "/var/tmp", os.path.expanduser("~/.cache")))
    return max(usual, key=lambda folder: shutil.disk_usage(folder).free // GB, default=None)


def _is_on_a_disk(folder: str) -> bool:
    above = [
        m for m in mounts(Path("/proc/self")) if Path(folder).resolve().is_relative_to(m.point)
    ]
    nearest = max(reversed(above), key=lambda mount: len(mount.point.parts), default=None)
    return bool(nearest and nearest.filesystem in _LOCAL_DISKS)
