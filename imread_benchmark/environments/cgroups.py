"""Linux control groups, versions 1 and 2: the limits that a container puts on us."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from imread_benchmark.environments.kernel import kernel_text, mounts


@dataclass(frozen=True)
class Cgroups:
    """Each limit is the tightest among our group and its ancestors. None means no limit."""

    proc: Path = Path("/proc/self")

    def memory_limit(self) -> int | None:
        limits = [
            int(words[0])
            for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
            for directory in _directories(self.proc, "memory")
            if (words := _words(directory / name)) and words[0].isdecimal()
        ]
        # Version 1 spells "no limit" as a number near 2**63.
        return min((limit for limit in limits if limit < 2**60), default=None)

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
            words = _words(directory / "cpu.stat")
            stat = dict(zip(words[::2], words[1::2], strict=False))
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
