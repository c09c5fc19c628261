"""Turns by signal: every loader flows without end, and all but one are stopped at any moment."""

import os
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

from imread_benchmark.core.child import start_sentinel
from imread_benchmark.measure.process import RunProcess
from imread_benchmark.worker.thawed_clock import FROZEN


class _Freezer:
    """Stops and continues one run with its workers, and tells it how long it was stopped."""

    def __init__(self, process: RunProcess, clock: int) -> None:
        self._process, self._child, self._clock = process, process.worker.child, clock
        self._frozen_nanoseconds = self._turn_count = 0
        self._freeze()
        process.begin_flow(clock)

    def take_turn(self, seconds: float) -> bool:
        """Whether its flow goes on. If not, it is left thawed."""
        self._thaw()
        self._turn_count += 1
        if not self._child.answers_within(seconds):
            self._freeze()
            if self._child.seconds_left > 0 and not self._child.has_ended:
                return True
            self._thaw()
        self._process.end_flow(self._turn_count)
        return False

    def _freeze(self) -> None:
        self._child.signal(signal.SIGSTOP)
        self._frozen_since = time.perf_counter_ns()

    def _thaw(self) -> None:
        # Read before the signal, since what that wakes may take our core.
        self._frozen_nanoseconds += time.perf_counter_ns() - self._frozen_since
        os.pwrite(self._clock, FROZEN.pack(self._frozen_nanoseconds), 0)
        self._child.signal(signal.SIGCONT)


def take_frozen_pass(
    group: list[RunProcess],
    shuffled: Callable[[list[RunProcess]], list[RunProcess]],
    turn_seconds: float,
) -> None:
    """`shuffled` gives each round's order, without the runs that have failed."""
    with ExitStack() as stack:
        # Each group's own sentinel is stopped with it, so this one stays awake for them all.
        sentinel = stack.enter_context(start_sentinel(run.worker.child.group for run in group))
        stack.callback(sentinel.kill)
        freezers = {}
        for process in group:
            stack.callback(process.worker.child.signal, signal.SIGCONT)
            clock = stack.enter_context(tempfile.TemporaryFile()).fileno()
            os.ftruncate(clock, FROZEN.size)
            freezers[process] = _Freezer(process, clock)
        while group := shuffled(group):
            group = [process for process in group if freezers[process].take_turn(turn_seconds)]
