"""Linux control groups, versions 1 and 2: the limits that a container puts on us."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from imread_benchmark.speedups.system.kernel import kernel_text, mounts


@dataclass(frozen=True)
class Cgroups:
    """Each limit is the tightest among our group and its ancestors. None means no limit."""

    proc: Path = Path("/proc/self")

    def memory_limit(self) -> int | None:
        return min((limit for _, limit in self._memory_limits()), default=None)

    def available_memory(self) -> int | None:
        """Cached files count as available, as they do in /proc/meminfo."""
        left = []
        for directory, limit in self._memory_limits():
            used = _words(directory / "memory.current") or _words(
                directory / "memory.usage_in_bytes"
            )
            stat = _table(directory / "memory.stat")
            cached = (
                stat.get(f"total_{n}", stat.get(n, 0)) for n in ("active_file", "inactive_file")
            )
            left.append(limit - sum(map(int, used)) + sum(map(int, cached)))
        return min(left, default=None)

    def _memory_limits(self) -> list[tuple[Path, int]]:
        return [
            (directory, int(words[0]))
            for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
            for directory in _directories(self.proc, "memory")
            if (words := _words(directory / name)) and words[0].isdecimal()
            if int(words[0]) < 2**60  # version 1 spells "no limit" as a number near 2**63
        ]

    def cpu_quota(self) -> float | None:
        """In cores."""
        quotas = []
        for directory in _directories(self.proc, "cpu"):
            words = _words(directory / "cpu.max") or [
                *_words(directory / "cpu.cfs_quota_us"),
                *_words(directory / "cpu.cfs_period_us"),
            ]
            if len(words) == 2 and words[0].isdecimal():
                quotas.append(int(words[0]) / int(words[1]))
        return min(quotas, default=None)

    def throttled_seconds(self) -> float:
        total = 0.0
        for directory in _directories(self.proc, "cpu"):
            stat = _table(directory / "cpu.stat")
            total += int(stat.get("throttled_usec", 0)) / 1e6
            total += int(stat.get("throttled_time", 0)) / 1e9
        return total


@cache
def _directories(proc: Path, controller: str) -> tuple[Path, ...]:
    groups: dict[str, Path] = {}
    for line in kernel_text(proc / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), Path(path))
    found: list[Path] = []
    for mount in mounts(proc):
        if mount.filesystem == "cgroup2" and "" in groups:
            group = groups[""]
        elif mount.filesystem == "cgroup" and controller in mount.options:
            group = groups.get(controller, Path("/"))
        else:
            continue
        inside = group.relative_to(mount.root) if group.is_relative_to(mount.root) else Path()
        found += [mount.point / folder for folder in (inside, *inside.parents)]
    return tuple(dict.fromkeys(found))


def _words(path: Path) -> list[str]:
    return kernel_text(path).split()


def _table(path: Path) -> dict[str, str]:
    words = _words(path)
    return dict(zip(words[::2], words[1::2], strict=False))
