"""Time how long training waits for its DataLoaders.

A GPU runs behind Python, and is not idle just because Python waits. So where there is one, a wait
is the time between two events in its stream. Nothing here waits for the GPU.
"""

import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from imread_benchmark.speedups.patches import Patches
from imread_benchmark.speedups.speedup import is_worker


class Mark(NamedTuple):
    seconds: float
    event: Any

    @classmethod
    def now(cls) -> "Mark":
        event = None
        with contextlib.suppress(Exception):
            event = _gpu_event()
        return cls(time.perf_counter(), event)

    @property
    def has_passed(self) -> bool:
        return not self.event or bool(self.event.query())

    def since(self, start: "Mark") -> float:
        """In seconds, once both have passed."""
        if self.event and start.event and self.event.device == start.event.device:
            return float(start.event.elapsed_time(self.event)) / 1000
        return self.seconds - start.seconds


def _gpu_event() -> Any:
    """On a GPU that the script uses: `.to("cuda:1")` leaves the current device at 0."""
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_initialized()):
        return None
    devices = (torch.cuda.current_device(), *range(torch.cuda.device_count()))
    if (device := next(filter(torch._C._cuda_hasPrimaryContext, devices), None)) is None:
        return None
    with torch.cuda.device(device):
        if torch.cuda.is_current_stream_capturing():
            return None
        (event := torch.cuda.Event(enable_timing=True)).record()
    return event


class WaitClock:
    """From the first request to the last. A thread that prefetches has its own pace: no wait."""

    def __init__(self) -> None:
        self.on_batch: Callable[[], None] = lambda: None
        self._waits: deque[tuple[Mark, Mark]] = deque()
        self._latest: Mark | None = None
        self._pid, self._is_waiting = os.getpid(), False

    def watch(self, data: ModuleType, patches: Patches) -> None:
        def wrapper_of(original: Any) -> Any:
            def wrapper(*arguments: Any) -> Any:
                is_training = threading.current_thread() is threading.main_thread()
                if self._is_waiting or not is_training or is_worker():
                    return original(*arguments)
                self._is_waiting, asked = True, Mark.now()
                try:
                    return original(*arguments)
                finally:
                    self._is_waiting = False
                    self._note(asked, Mark.now())

            return wrapper

        patches.wrap(data.DataLoader, "__iter__", wrapper_of)  # it starts the workers
        patches.wrap(data.dataloader._BaseDataLoaderIter, "__next__", wrapper_of)

    def _note(self, asked: Mark, arrived: Mark) -> None:
        if self._pid != os.getpid():  # a rank that was forked
            self._pid, self._waits, self._latest = os.getpid(), deque(), None
        self._waits.append((asked, arrived))
        self.on_batch()

    def take(self) -> tuple[float, float]:
        """The seconds waited, and the seconds timed, since the last call."""
        waited = timed = 0.0
        with contextlib.suppress(Exception):  # a GPU's error is the script's to meet
            while self._pid == os.getpid() and self._waits:
                asked, arrived = self._waits[0]
                if not (asked.has_passed and arrived.has_passed):
                    break
                self._waits.popleft()
                waited += arrived.since(asked)
                timed += arrived.since(self._latest or asked)
                self._latest = arrived
        return waited, timed
