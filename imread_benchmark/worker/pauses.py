"""Notice that a process was stopped and continued, as by Ctrl-Z and `fg`. Clocks run on then."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_continued: list[None] = []


class PausedError(Exception):
    def __init__(self) -> None:
        super().__init__("a process was stopped and continued while it was timed")


def watch(main_pid: int | None = None) -> None:
    """A DataLoader's worker gives its main process, to which it passes the signal on."""

    def on_continue(_number: int, _frame: object) -> None:
        _continued.append(None)
        if main_pid:
            os.kill(main_pid, signal.SIGCONT)

    signal.signal(signal.SIGCONT, on_continue)


def watcher() -> int | None:
    """This process, if it watches. One that takes frozen turns does not."""
    return os.getpid() if callable(signal.getsignal(signal.SIGCONT)) else None


@contextmanager
def unpaused() -> Iterator[None]:
    before = len(_continued)
    yield
    if len(_continued) != before:
        raise PausedError
