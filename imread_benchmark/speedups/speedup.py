"""A speed-up: the calls that it replaces, and how it is counted, checked and turned off."""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
import sys
import threading
import time
import traceback
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import ModuleType, TracebackType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imread_benchmark.speedups.cache import Cache

FIRST_CHECKS, CHECK_EVERY = 4, 512
_TRUE_COST = 1.5
"""The kernel writes the cache out later, on the cores that load."""
_SLOTS = 2**14
BOARD_BYTES = 8 * _SLOTS
USED, CHECKED, PASSED_OVER, TURNED_OFF = "used", "checked", "passed over", "turned off"
MEASURED = "measured"


class _Thread(threading.local):
    is_loading = False
    """Speed-ups act only while this thread loads samples."""


class _Job:
    board = memoryview(mmap.mmap(-1, BOARD_BYTES)).cast("q")
    """Counters that all processes of a job share, so that no new worker starts its checks again."""
    cache: Cache | None = None

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str, str]] = Counter()
        """This process's news: a speed-up's name, what happened, and why."""
        self.first_uses: Counter[int] = Counter()
        self.began, self.saved_seconds = time.perf_counter(), 0.0
        """A rough tally, less what has been spent. It is never reported."""


thread, job = _Thread(), _Job()
os.register_at_fork(after_in_child=lambda: _Job.__init__(job))


class PassOn(Exception):  # noqa: N818
    """The original must make this call. The text says why, for the summary."""


@dataclass(frozen=True)
class Call:
    """`faster` takes the arguments of a pure call, and changes none of them.

    It returns the same result. It raises `PassOn`, or returns NotImplemented if there is nothing to
    tell, wherever the original would raise or warn. Arguments that it does not name are passed on.
    """

    module: str
    name: str
    """Within the module, such as `Image.resize`."""
    faster: Callable[..., Any]
    places: Callable[[ModuleType], Iterable[tuple[Any, Any]]] | None = None
    """If the module keeps the call elsewhere, as in a table: each object or dict, with its key."""


class Around(Call):
    """`faster` gets the original before its arguments, and guards and checks its own work."""


@dataclass(eq=False)
class Speedup:
    """As a context manager, it keeps any exception of ours from the script."""

    name: str
    words: str
    """What is sped up, for the summary."""
    calls: Sequence[Call] = ()
    is_exact: bool = True
    needs: Sequence[str] = ()
    """Other speed-ups, which are chosen with it."""
    needs_kernels: bool = False
    before_batch: Callable[[], None] | None = None
    after_batch: Callable[[], None] | None = None
    when_idle: Callable[[], None] | None = None
    """In a worker that has had nothing to load for a moment, from another thread."""
    is_chosen: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._switch = zlib.crc32(self.name.encode()) % (_SLOTS // 2)

    @property
    def is_on(self) -> bool:
        return self.is_chosen and not job.board[self._switch]

    def count(self, event: str = USED, why: str = "") -> None:
        job.counts[self.name, event, why] += 1

    def is_due(self, kind: object = None) -> bool:
        """Whether to check this use: the job's first of each kind, and then ever fewer."""
        slot = slot_of(self.name, kind)
        if not job.board[slot]:  # workers start together, and none may rely on an unfinished check
            job.first_uses[slot] += 1
            if job.first_uses[slot] <= FIRST_CHECKS:
                return True
        uses = job.board[slot] = max(job.board[slot], FIRST_CHECKS) + 1
        return uses & (uses - 1) == 0 or uses % CHECK_EVERY == 0

    def confirm(self, is_same: bool) -> bool:
        self.count(CHECKED)
        if not is_same:
            self.turn_off("a result differed from the original's, so earlier samples may have too")
        return is_same

    def turn_off(self, why: str, *, quietly: bool = False) -> None:
        """In every process of the job."""
        if self.is_on:
            job.board[self._switch] = 1
            self.count(TURNED_OFF, why)
            if not quietly:
                say(f"warning: turned off for {self.words}: {why}")

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if not isinstance(error, Exception):
            return False
        if isinstance(error, PassOn):
            self.count(PASSED_OVER, str(error))
        elif isinstance(error, TypeError) and trace and not trace.tb_next:
            self.count(PASSED_OVER, "arguments that it does not know")
        elif _is_from_a_signal(trace):
            return False
        else:
            self.turn_off(f"it failed with {error!r}, and the original took over")
        return True


@contextlib.contextmanager
def spending() -> Iterator[None]:
    """Around work that the script would not have done: a check, or filling the cache."""
    began = time.perf_counter()
    yield
    job.saved_seconds -= _TRUE_COST * (time.perf_counter() - began)


def is_worker() -> bool:
    """Whether this process is a DataLoader's."""
    data = sys.modules.get("torch.utils.data")
    return bool(data and data.get_worker_info())


def unaided(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Call it with no speed-up acting within it."""
    was_loading, thread.is_loading = thread.is_loading, False
    try:
        return original(*arguments, **options)
    finally:
        thread.is_loading = was_loading


def say(text: str) -> None:
    """In one write, since several ranks may be speaking."""
    with contextlib.suppress(OSError):
        os.write(2, f"imread-benchmark: {text}\n".encode(errors="backslashreplace"))


@lru_cache(maxsize=4096)
def slot_of(name: str, kind: object) -> int:
    """The first of two on the board. A job may start several Pythons, with their own libraries."""
    return _SLOTS // 2 + zlib.crc32(ascii((sys.prefix, name, kind)).encode()) % (_SLOTS // 4) * 2


def _is_from_a_signal(trace: TracebackType | None) -> bool:
    """A script's handler, for a timeout perhaps, raises in whichever code is running."""
    handlers = map(signal.getsignal, signal.valid_signals())
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(trace))
