"""From a script's raw steps to the share of time that it waits, and when that is known."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from imread_benchmark.core.documents import Record
from imread_benchmark.evidence.statistics import ratio_of_sums
from imread_benchmark.evidence.training import TOLERATED_LOSS

PRECISION = 0.05
_WARM_UP_STEPS, _FEWEST_STEPS, _ENOUGH_CYCLES, _BLOCKS, _LONGEST_PERIOD = 2, 8, 3, 8, 64
_FEWEST_SECONDS, _PATIENT_SECONDS, _USUAL_SECONDS, _LONGEST_SECONDS = 6, 25, 60, 120
"""A few calm seconds of a restless step would give a narrow interval around a wrong share."""
_STEADY_PACE = 0.25


class RawStep(Record):
    """The work on some batches, and then the wait for the next. In seconds."""

    work: float
    wait: float
    batches: int = 1
    after: Literal["restart", "drain"] | None = None
    """Its wait was for a new epoch, or for the workers after their batches had been skipped."""


@dataclass(frozen=True)
class Window:
    """The steady steps, in whole cycles."""

    steps: Sequence[RawStep]
    edges: Sequence[int]
    has_restarts: bool = False
    """Whether each cycle is an epoch."""

    @property
    def cycle_count(self) -> int:
        return len(self.edges) - 1

    @property
    def counted(self) -> Sequence[RawStep]:
        return self.steps[self.edges[0] : self.edges[-1]]

    @cached_property
    def _blocks(self) -> list[tuple[float, float, int]]:
        """Each one's wait, time and batches. Neighbouring cycles are alike, so they are pooled."""
        count = min(self.cycle_count, _BLOCKS)
        edges = (self.edges[n * self.cycle_count // count] for n in range(count + 1))
        blocks = (self.steps[first:end] for first, end in itertools.pairwise(edges))
        return [
            (sum(s.wait for s in b), sum(s.wait + s.work for s in b), sum(s.batches for s in b))
            for b in blocks
        ]

    @property
    def interval(self) -> tuple[float, float] | None:
        share, half = ratio_of_sums([(wait, seconds) for wait, seconds, _ in self._blocks])
        return None if half is None else (max(share - half, 0), min(share + half, 1))

    @property
    def is_steady(self) -> bool:
        """One long step lowers the share, and narrows its interval too."""
        pace, _ = ratio_of_sums([(seconds, count) for _, seconds, count in self._blocks])
        _, half = ratio_of_sums([(seconds - wait, count) for wait, seconds, count in self._blocks])
        return half is not None and half < _STEADY_PACE * pace


def steady_window(steps: Sequence[RawStep], workers: int) -> Window | None:
    """After the start and the last compilation. None if not one cycle is left."""
    first = _first_steady(steps)
    restarts = [n for n in range(first, len(steps)) if steps[n].after == "restart"]
    stretches = zip([first, *(n + 1 for n in restarts)], [*restarts, len(steps)], strict=True)
    longest = max((range(*ends) for ends in stretches), key=len)
    windows = Window(steps, restarts, True), Window(steps, _cycles(steps, longest, workers))
    best = max(windows, key=lambda window: min(window.cycle_count, _ENOUGH_CYCLES))
    return best if best.cycle_count > 0 else None


def _first_steady(steps: Sequence[RawStep]) -> int:
    drains = (number for number, step in enumerate(steps) if step.after == "drain")
    return max(_WARM_UP_STEPS, _last_slow_step(steps) + 1, max(drains, default=0) + 1)


def _cycles(steps: Sequence[RawStep], stretch: range, workers: int) -> list[int]:
    """Workers deliver in rounds, and accumulation or logging makes every nth step longer."""
    if not stretch:
        return []
    a_round = max(workers, 1) // math.gcd(max(workers, 1), steps[stretch[-1]].batches)
    period = math.lcm(a_round, _period([steps[number].work for number in stretch]))
    edges = list(range(stretch.stop, stretch.start - 1, -period))[::-1]
    return edges[1:] if len(edges) > _ENOUGH_CYCLES + 1 else edges  # a worker may start late


def _period(works: list[float]) -> int:
    lags = range(1, min(len(works) // 2, _LONGEST_PERIOD) + 1)
    misfits = [fmean(map(abs, map(float.__sub__, works, works[lag:]))) for lag in lags]
    near = 2 * min(misfits, default=0) + 0.1 * fmean(works)
    return next((lag for lag, misfit in zip(lags, misfits, strict=True) if misfit <= near), 1)


def _last_slow_step(steps: Sequence[RawStep]) -> int:
    """A compilation is far slower than all that follows, and does not recur in as many steps."""
    longest = 0.0
    for number in reversed(range(len(steps))):
        work, later = steps[number].work, len(steps) - number - 1
        if later > max(number, 3) and work > 3 * longest + 0.05:
            return number
        longest = max(longest, work)
    return -1


def needs_drain(steps: Sequence[RawStep], workers: int) -> bool:
    """Whether the workers have got ahead during a slow step. That may hide a wait for long."""
    slow = _last_slow_step(steps)
    return bool(workers) and slow >= 0 and not any(step.after for step in steps[slow + 1 :])


def is_enough(steps: Sequence[RawStep], workers: int) -> bool:
    window = steady_window(steps, workers)
    watched_seconds = sum(step.work + step.wait for step in steps[_first_steady(steps) :])
    if watched_seconds > _LONGEST_SECONDS:
        return True
    if not (window and (interval := window.interval)):
        return False
    if watched_seconds > _USUAL_SECONDS and window.cycle_count >= _ENOUGH_CYCLES:
        return True
    (low, high), steps, is_late = interval, window.counted, watched_seconds > _PATIENT_SECONDS
    is_clear = not low < TOLERATED_LOSS < high or high - low < PRECISION
    return (
        (is_late or (is_clear and window.cycle_count >= _ENOUGH_CYCLES))
        and high - low <= 2 * PRECISION
        and window.is_steady
        and len(steps) >= _FEWEST_STEPS
        and sum(step.wait + step.work for step in steps) >= _FEWEST_SECONDS
    )
