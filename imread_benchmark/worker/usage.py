"""What this process and all its descendants have used."""

import contextlib
import glob
import os
import resource
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SEES_WHOLE_TREE = os.path.exists("/proc/self/stat")
_LONGEST_SPIN_SECONDS = 2


class Usage(NamedTuple):
    user_seconds: float
    system_seconds: float
    minor_faults: int
    major_faults: int
    main_thread_seconds: float

    @property
    def cpu_seconds(self) -> float:
        return self.user_seconds + self.system_seconds

    @property
    def background_seconds(self) -> float:
        """CPU time of every thread and process but the one that takes requests."""
        return self.cpu_seconds - self.main_thread_seconds

    def since(self, before: "Usage", unclocked_nanoseconds: int) -> dict[str, object]:
        """A turn's cost, without what it computed off the clock."""
        return {
            "user_seconds": max(
                0.0, self.user_seconds - before.user_seconds - unclocked_nanoseconds / 1e9
            ),
            "system_seconds": max(0.0, self.system_seconds - before.system_seconds),
            "minor_faults": max(0, self.minor_faults - before.minor_faults),
            "major_faults": max(0, self.major_faults - before.major_faults),
        }


def tree_usage() -> Usage:
    parts = _live_descendants()
    main_thread = time.thread_time()
    for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN):
        used = resource.getrusage(who)
        parts.append((used.ru_utime, used.ru_stime, used.ru_minflt, used.ru_majflt))
    user, system, minor, major = map(sum, zip(*parts, strict=True))
    return Usage(user, system, int(minor), int(major), main_thread)


def settle(window_seconds: float = 0.01) -> bool:
    """Wait until thread pools have stopped spinning. False if they never do."""
    deadline = time.monotonic() + _LONGEST_SPIN_SECONDS
    while time.monotonic() < deadline:
        before = tree_usage().background_seconds
        time.sleep(window_seconds)
        if not _wants_a_core() and tree_usage().background_seconds - before < 0.05 * window_seconds:
            return True
    return False


def _wants_a_core() -> bool:
    """On a busy machine, a thread that spins may get no time at all for a whole window."""
    own = f"/{threading.get_native_id()}/stat"
    paths = (p for pid in ("self", *_descendants()) for p in glob.glob(f"/proc/{pid}/task/*/stat"))
    stats = _read(path for path in paths if not path.endswith(own))
    return any(stat.rpartition(b")")[2].startswith(b" R") for stat in stats)


def peak_memory() -> int:
    # On Linux, ru_maxrss survives exec: it may be the coordinator's.
    if (kibibytes := _status("VmHWM")) is not None:
        return kibibytes * 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def thread_count() -> int | None:
    return _status("Threads")


def _status(key: str) -> int | None:
    if SEES_WHOLE_TREE:
        with open("/proc/self/status", encoding="latin-1") as status:
            for line in status:
                if line.startswith(f"{key}:"):
                    return int(line.split()[1])
    return None


def tree_read_bytes() -> int:
    """What was really fetched from a disk or a server: a read from the page cache adds nothing."""
    whom = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    own = sum(resource.getrusage(who).ru_inblock for who in whom) * 512
    lines = (line for text in _of_descendants("io") for line in text.splitlines())
    return own + sum(int(line.split()[1]) for line in lines if line.startswith(b"read_bytes:"))


def _live_descendants() -> list[tuple[float, float, int, int]]:
    found = []
    for stat in _of_descendants("stat"):
        fields, ticks = stat.rpartition(b")")[2].split(), os.sysconf("SC_CLK_TCK")
        # proc(5), fields 10 to 17: each count is followed by that of its reaped children.
        minor, reaped_minor, major, reaped_major = map(int, fields[7:11])
        user, system, reaped_user, reaped_system = (int(field) / ticks for field in fields[11:15])
        found.append(
            (user + reaped_user, system + reaped_system, minor + reaped_minor, major + reaped_major)
        )
    return found


def _of_descendants(name: str) -> Iterator[bytes]:
    return _read(f"/proc/{pid}/{name}" for pid in _descendants())


def _descendants() -> Iterator[int]:
    """getrusage counts only reaped children. The others are the rest of our process group."""
    if not SEES_WHOLE_TREE:
        return
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return
    group = os.getpgrp()
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(OSError):  # it has just ended
            if pid != os.getpid() and os.getpgid(pid) == group:
                yield pid


def _read(paths: Iterable[str]) -> Iterator[bytes]:
    for path in paths:
        with contextlib.suppress(OSError), open(path, "rb") as file:  # it has just ended
            yield file.read()
