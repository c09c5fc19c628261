"""Time a script's own steps: how long each takes, and how long it first waits for its batch."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

_WARM_UP_STEPS = 2
_FEWEST_STEADY, _ENOUGH_STEADY, _MOST_STEPS = 4, 12, 200
_ENOUGH_SECONDS, _MOST_SECONDS = 2, 6


class Steps:
    """A step lasts from one batch's arrival to the next one's."""

    def __init__(self, loader: Any) -> None:
        self._round = max(loader.num_workers, 1)
        # What the workers fetched during the first, slow steps makes the next ones look fed.
        self._unsteady = _WARM_UP_STEPS + loader.num_workers * (loader.prefetch_factor or 0)
        self._asked: list[tuple[float, Any]] = []
        self._arrived: list[tuple[float, Any]] = []
        self._for_others: list[float] = []

    def __len__(self) -> int:
        return max(len(self._arrived) - 1, 0)

    def ask(self) -> None:
        self._asked[len(self._arrived) :] = [_now()]

    def arrive(self, for_others: float) -> float:
        """`for_others` is the total wait for other loaders so far. Returns this one's wait."""
        self._arrived.append(_now())
        self._for_others.append(for_others)
        return self._arrived[-1][0] - self._asked[-1][0]

    @property
    def are_enough(self) -> bool:
        if len(self) <= _WARM_UP_STEPS:
            return False
        seconds = self._arrived[-1][0] - self._arrived[_WARM_UP_STEPS][0]
        is_steady = len(self) >= self._unsteady + _ENOUGH_STEADY and seconds > _ENOUGH_SECONDS
        return is_steady or len(self) >= _MOST_STEPS or seconds > _MOST_SECONDS

    def summary(self) -> dict[str, Any] | None:
        """`wait_seconds` is None if too few steps came after the start."""
        if not len(self):
            return None
        if _uses_gpu():
            torch.cuda.synchronize()
        asked, arrived = self._asked[1:], self._arrived
        computes = list(map(_between, arrived, asked))[: len(self)]
        waits = list(map(_between, asked, arrived[1:]))
        for step, (before, after) in enumerate(itertools.pairwise(self._for_others)):
            moved = min(after - before, computes[step])
            computes[step], waits[step] = computes[step] - moved, waits[step] + moved
        steady = max(len(self) - self._unsteady, 0) // self._round * self._round
        found = {"count": len(self), "wait_seconds": None}
        if steady < _FEWEST_STEADY:
            return found | {"compute_seconds": statistics.median(computes[1:] or computes)}
        return found | {
            "count": steady,
            "compute_seconds": statistics.fmean(computes[-steady:]),
            "wait_seconds": statistics.fmean(waits[-steady:]),
        }


_uses_gpu: Callable[[], bool] = torch.cuda.is_initialized


def _now() -> tuple[float, Any]:
    """A GPU runs behind Python. An event marks its own time, with no wait that would change it."""
    event = None
    if _uses_gpu():
        event = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
        event.record()
    return time.perf_counter(), event


def _between(start: tuple[float, Any], end: tuple[float, Any]) -> float:
    if start[1] and end[1]:
        return float(start[1].elapsed_time(end[1])) / 1000
    return end[0] - start[0]
