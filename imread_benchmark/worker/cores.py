"""Take a turn on the core where the last one ended. Without affinities, nothing happens."""

import contextlib
import ctypes
import os

_sched_getcpu = getattr(ctypes.CDLL(None), "sched_getcpu", None)


def current_core() -> int | None:
    core = _sched_getcpu() if _sched_getcpu else -1
    return core if core >= 0 else None


def move_to(core: int) -> None:
    """Not a pin: from here on this thread, and any that it starts, may use every core again."""
    allowed = os.sched_getaffinity(0)
    if core in allowed:
        with contextlib.suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, allowed)
