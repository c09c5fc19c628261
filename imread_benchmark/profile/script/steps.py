"""Tell `profile` of each step as it ends. It decides when it has seen enough."""

import os
import time
from collections import defaultdict
from typing import NamedTuple

from imread_benchmark.profile.script.link import ORDERS, Link, event
from imread_benchmark.speedups.waits import WaitClock

_MOST_STEPS = 450
"""Many trainers save, evaluate or upload at step 500."""
_SETTLING_SECONDS = 10


class Span(NamedTuple):
    loader: int | None = None
    """The one that was waited for. None is the script's own work."""
    has_batch: bool = False
    ends_step: bool = False
    after: str | None = None


class Steps:
    """A step is the work on some batches, with a `backward`, and then the wait for the next."""

    def __init__(self, link: Link) -> None:
        self.clock = WaitClock(self._add)
        self.loader: int | None = None
        """The one whose batches are counted, in the process that is profiled."""
        self.count = 0
        self.waits: dict[int, float] = defaultdict(float)
        """Seconds, by loader."""
        self._link, self._orders = link, -1
        self._begin_step()

    def begin(self, loader: int) -> None:
        self.loader, self._events = loader, self._link.open_events()
        self._orders = os.open(os.path.join(self._link.folder, ORDERS), os.O_RDONLY)

    def next_order(self) -> bytes:
        return b"" if self.loader is None else os.read(self._orders, 1)

    @property
    def are_too_many(self) -> bool:
        return self.count >= _MOST_STEPS

    def settle(self) -> None:
        """Let the GPU finish what is queued, while the other ranks still run."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        while not self.clock.collect() and time.monotonic() < deadline:
            time.sleep(0.01)

    def _begin_step(self) -> None:
        self._work, self._wait, self._batches = 0.0, 0.0, 0
        self._after: str | None = None

    def _add(self, span: Span, seconds: float) -> None:
        if span.loader is None:
            self._work += seconds
        elif self.loader is None:
            self._begin_step()
        else:
            self._wait += seconds
            self.waits[span.loader] += seconds
        if self.loader is None or span.loader != self.loader:
            return
        self._batches += span.has_batch
        self._after = self._after or span.after
        if span.ends_step:
            self.count += 1
            step = {"work": self._work, "wait": self._wait, "batches": self._batches}
            self._events.write(event("step", **step, after=self._after))
            self._begin_step()
