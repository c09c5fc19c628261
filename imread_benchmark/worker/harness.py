"""The role of a measured process. It owns the clock, the warm-up and the calibration."""

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

from imread_benchmark.worker import pauses
from imread_benchmark.worker.cores import current_core, move_to
from imread_benchmark.worker.items import Item, read_item
from imread_benchmark.worker.thawed_clock import ThawedClock
from imread_benchmark.worker.trial import Trial
from imread_benchmark.worker.under_test import DecoderUnderTest
from imread_benchmark.worker.usage import SEES_WHOLE_TREE, Usage, settle, tree_usage

HEADROOM = 1.15
"""A pass is planned this much longer than the minimum, so that it seldom needs extending."""
LARGEST_FIXED_SHARE = 0.2
_CALIBRATION_SECONDS = 0.05
_PADDING_BYTES = range(600, 100_000)
"""Too large for Python's own allocator, and too small to move glibc's thresholds."""
_BACKGROUND_NOISE_SECONDS = 0.0005


class Harness:
    """Requests come in the order of the methods."""

    _under_test: DecoderUnderTest
    _trial_class: Callable[..., Trial]
    _trial: Trial

    def __init__(self) -> None:
        self._origin = time.perf_counter_ns()
        self._items: list[Item] = []
        self._phases: dict[str, tuple[int, int]] = {}
        self._after_last_turn: Usage | None = None
        self._waiting_cpu_seconds = 0.0

    def pad_heap(self, seed: int) -> None:
        """Where buffers happen to lie moves Pillow's rate by several percent.

        A parent's forks would all draw one lot, which no interval could show.
        """
        sizes = random.Random(seed).choices(_PADDING_BYTES, k=8)
        self._padding = list(map(bytearray, sizes))

    def open(self, decoder: str, threads: int | None, trial: str, is_frozen: bool) -> None:
        """Imports come before the data, as in any script: the heap's layout moves some rates."""
        if not is_frozen:
            pauses.watch()
        with self._phase("import"):
            self._trial_class = resolve_name(trial)
            self._under_test = DecoderUnderTest(decoder, threads)
            self._under_test.open()

    def load(self, tar: str | None, rows: list[list[Any]]) -> None:
        """Without a tar, the trial reads the items itself."""
        with self._phase("load"):
            for name, item_id, offset, size, *audited in rows:
                data = read_item(tar, item_id, offset, size) if tar else b""
                self._items.append(Item(name, data, *audited))

    def prepare(
        self,
        *,
        arguments: dict[str, object],
        seed: int,
        warmup_passes: int,
        repeats: int,
    ) -> dict[str, object]:
        with self._phase("validate"):
            self._trial = self._trial_class(self._under_test, self._items, seed, **arguments)
            self._trial.validate()
        with self._phase("warm-up"):
            for _ in range(warmup_passes):
                self._trial.prepare(0, repeats * len(self._items))
                self._trial.run()
            self._trial.rest()
        return {"idles": settle(window_seconds=0.03)}

    def calibrate(self, minimum_seconds: float, repeats: int) -> dict[str, object]:
        """Find the logical repeats of a pass."""
        with self._phase("calibrate"):
            self._trial.prepare_empty()
            fixed = self._clock() / 1e9
            wanted = max(HEADROOM * minimum_seconds, fixed / LARGEST_FIXED_SHARE) - fixed
            per_item = self._trial.checked_seconds_per_item or self._seconds_per_item(fixed, wanted)
            needed = math.ceil(wanted / (per_item * len(self._items)))
            self._trial.rest()
            settle()
        return {
            "logical_repeats": self._trial.fit_repeats(max(repeats, needed)),
            "seconds_per_item": per_item,
            "fixed_seconds": fixed,
            "turn_multiple": self._trial.turn_multiple,
        }

    def flow(
        self, number: int, repeats: int, seconds: float, descriptors: list[int]
    ) -> dict[str, object]:
        """Time the pass of this `number` under frozen turns, in place of `calibrate` and `turn`."""
        woken, lap = tree_usage(), self._trial.fit_repeats(repeats) * len(self._items)
        with self._phase("timed"):
            flow = self._trial.flow(ThawedClock(*descriptors), number * lap, lap)
            before, checking = tree_usage(), self._trial.checking_nanoseconds
            laps, nanoseconds = flow.run(seconds * 1e9)
            cost = tree_usage().since(before, self._trial.checking_nanoseconds - checking)
            seen = flow.stop()
        return {
            "items": laps * lap,
            "nanoseconds": nanoseconds,
            **cost,
            **seen,
            **self._wait(woken, tree_usage()),
        }

    def turn(self, start: int, count: int, lead_in: int, core: int | None) -> dict[str, object]:
        """Time `count` items. The `lead_in` items before them run first, off the clock."""
        woken = tree_usage()
        if core is not None:
            move_to(core)
        with self._phase("timed"), pauses.unpaused():
            if lead_in:
                self._trial.prepare(start - lead_in, lead_in)
                self._trial.run()
            self._trial.prepare(start, count)
            self._trial.begin_turn()
            before, checking = tree_usage(), self._trial.checking_nanoseconds
            nanoseconds = self._clock()
            settled = tree_usage()
            cost = settled.since(before, self._trial.checking_nanoseconds - checking)
            if seen := self._trial.end_turn():
                self._trial.rest()
                settled = tree_usage()
        return {
            "items": count,
            "nanoseconds": nanoseconds,
            **cost,
            **seen,
            **self._wait(woken, settled),
        }

    def recheck(self) -> None:
        with self._phase("recheck"):
            self._trial.recheck()

    def finish(self) -> dict[str, object]:
        return {
            "process": self._under_test.probe(),
            **self._trial.finish(),
            "sees_whole_tree": SEES_WHOLE_TREE,
            "waiting_cpu_seconds": max(0.0, self._waiting_cpu_seconds),
            "phases": [
                {"name": name, "start_nanoseconds": start, "end_nanoseconds": end}
                for name, (start, end) in self._phases.items()
            ],
        }

    def _wait(self, woken: Usage, settled: Usage) -> dict[str, object]:
        """Come to rest after a turn."""
        if settled.background_seconds - woken.background_seconds > _BACKGROUND_NOISE_SECONDS:
            # A pool that still spins would slow the next process's turn.
            settle()
            settled = tree_usage()
        if last := self._after_last_turn:
            self._waiting_cpu_seconds += woken.background_seconds - last.background_seconds
        self._after_last_turn = settled
        return {"core": current_core(), "all_cpu_seconds": settled.cpu_seconds - woken.cpu_seconds}

    def _clock(self) -> int:
        """The only place where a turn is timed. A `Flow` reads its own clock."""
        trial, checking = self._trial, self._trial.checking_nanoseconds
        with pauses.unpaused():
            began = time.perf_counter_ns()
            trial.run()
            return time.perf_counter_ns() - began - (trial.checking_nanoseconds - checking)

    def _seconds_per_item(self, fixed: float, wanted: float) -> float:
        """Time growing turns, until it is known how many traversals make a pass."""
        done, seconds, count = 0, 0.0, self._trial.smallest_turn
        while True:
            self._trial.prepare(done, count)
            work = self._clock() / 1e9 - fixed
            if work < fixed / 2:  # lost in the noise of the fixed cost
                count *= 8
                continue
            done, seconds = done + count, seconds + work
            covered = done >= len(self._items)
            # A part may mislead: it can show that no repeats are needed, but not how many are.
            decided = covered or seconds / done * len(self._items) >= wanted
            if decided and seconds >= min(_CALIBRATION_SECONDS, wanted / 4):
                return seconds / done
            count = done if covered else min(done, len(self._items) - done)
            count = max(count, self._trial.smallest_turn)

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        """Record a phase. One that is entered again lasts from its first start to its last end."""
        start = time.perf_counter_ns() - self._origin
        yield
        start, _ = self._phases.get(name, (start, 0))
        self._phases[name] = (start, time.perf_counter_ns() - self._origin)
