"""Time how long training waits for its batches: for `apply`, `profile` and `StallMeter`.

A GPU runs behind Python, and is not idle just because Python waits. So where there is one, a span
is the time between two events in its stream. Nothing here waits for the GPU: under NCCL, its queue
may hold a collective that another rank will never join.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from time import perf_counter
from types import ModuleType
from typing import Any, Generic, TypeVar

from imread_benchmark.speedups.patches import Patches
from imread_benchmark.speedups.speedup import is_worker

Label = TypeVar("Label")
WAIT, WORK = "wait", "work"


class WaitClock(Generic[Label]):
    """A stopwatch with laps. `on_span` gets each one's label and seconds, once the GPU is there."""

    def __init__(self, on_span: Callable[[Label, float], None]) -> None:
        self._on_span = on_span
        self._ends: deque[tuple[Label | None, float, Any]] = deque()
        self._start: tuple[float, Any] | None = None

    def lap(self, label: Label | None) -> None:
        """End a span and begin the next. The first does not count, nor one without a label."""
        self._ends.append((label, perf_counter(), _gpu_event()))
        self.collect()

    def collect(self) -> bool:
        """Whether the GPU has reached the latest lap."""
        while self._ends:
            label, now, event = self._ends[0]
            began, first = self._start or (now, None)
            seconds = now - began
            try:
                if event and not event.query():
                    return False
                if event and first and event.device == first.device:
                    seconds = first.elapsed_time(event) / 1000
            except Exception:  # a GPU's error is the script's to meet
                label = None
            self._ends.popleft()
            if label is not None and self._start:
                self._on_span(label, seconds)
            self._start = now, event
        return True


def _gpu_event() -> Any:
    """On a GPU that the script uses: `.to("cuda:1")` leaves the current device at 0."""
    torch: Any = sys.modules.get("torch")
    try:
        if not (torch and torch.cuda.is_initialized()):
            return None
        devices = (torch.cuda.current_device(), *range(torch.cuda.device_count()))
        with torch.cuda.device(next(filter(torch._C._cuda_hasPrimaryContext, devices))):
            if torch.cuda.is_current_stream_capturing():
                return None
            (event := torch.cuda.Event(enable_timing=True)).record()
    except Exception:
        return None
    return event


class LoaderWaits:
    """Of every DataLoader. A thread that prefetches has its own pace, so it is not timed."""

    def __init__(self) -> None:
        self.on_batch: Callable[[], None] = lambda: None
        self._is_waiting = False
        self._reset()
        os.register_at_fork(after_in_child=self._forked)

    def _reset(self) -> None:
        self._seconds, self._clock = {WAIT: 0.0, WORK: 0.0}, WaitClock(self._add)

    def _forked(self) -> None:
        self._inherited = self._clock  # a fork must not free CUDA's events
        self._reset()

    def _add(self, label: str, seconds: float) -> None:
        self._seconds[label] += seconds

    def watch(self, data: ModuleType, patches: Patches) -> None:
        def wrapper_of(original: Any) -> Any:
            def wrapper(*arguments: Any) -> Any:
                is_training = threading.current_thread() is threading.main_thread()
                if self._is_waiting or not is_training or is_worker():
                    return original(*arguments)
                self._is_waiting = True
                self._clock.lap(WORK)
                try:
                    return original(*arguments)
                finally:
                    self._is_waiting = False
                    self._clock.lap(WAIT)
                    self.on_batch()

            return wrapper

        patches.wrap(data.DataLoader, "__iter__", wrapper_of)  # it starts the workers
        patches.wrap(data.dataloader._BaseDataLoaderIter, "__next__", wrapper_of)

    def take(self) -> tuple[float, float]:
        """The seconds waited, and the seconds timed, since the last call."""
        self._clock.collect()
        taken, self._seconds = self._seconds, {WAIT: 0.0, WORK: 0.0}
        return taken[WAIT], taken[WAIT] + taken[WORK]
