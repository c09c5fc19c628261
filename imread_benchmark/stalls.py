"""The public Python API for a training loop of your own: how long does it wait for data?"""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from imread_benchmark.speedups.waits import WAIT, WORK, WaitClock

__all__ = ["StallMeter"]

T = TypeVar("T")


class StallMeter(Generic[T]):
    """Yields what `batches` yields, and times the waits for them against the loop's own work.

    A step counts when the loop comes back for more. The time between two loops does not count.
    With CUDA, a wait is the time that the GPU stands idle, and a step counts once the GPU has
    finished it. For another accelerator, `synchronize` is called after each step.
    """

    def __init__(self, batches: Iterable[T], synchronize: Callable[[], object] | None = None):
        self._batches, self._synchronize = batches, synchronize
        self._clock = WaitClock(self._add)
        self.reset()

    def reset(self) -> None:
        """Forget the steps so far, such as the slow first ones."""
        self._steps, self._td, self._waited, self._busy = 0, 0.0, 0.0, 0.0

    def _add(self, label: str, seconds: float) -> None:
        if label == WAIT:
            self._td = seconds
        else:
            self._steps += 1
            self._waited += self._td
            self._busy += seconds

    @property
    def steps(self) -> int:
        self._clock.collect()
        return self._steps

    @property
    def td(self) -> float:
        """The seconds that the loop waited for the latest batch."""
        self._clock.collect()
        return self._td

    @property
    def waited_seconds(self) -> float:
        return self._waited if self.steps else 0.0

    @property
    def busy_seconds(self) -> float:
        return self._busy if self.steps else 0.0

    @property
    def mean_td(self) -> float:
        return self._waited / self._steps if self.steps else 0.0

    @property
    def stalled_share(self) -> float:
        """From 0 to 1."""
        return self._waited / (self._waited + self._busy) if self.waited_seconds else 0.0

    def __iter__(self) -> Iterator[T]:
        synchronize, lap = self._synchronize, self._clock.lap
        lap(None)
        for batch in self._batches:
            lap(WAIT)
            yield batch
            if synchronize:
                synchronize()
            lap(WORK)

    def __len__(self) -> int:
        return len(self._batches)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        """Or `if meter:` would ask a generator for its length."""
        return True

    def __str__(self) -> str:
        td = f"td {1000 * self.mean_td:,.2f} ms"
        return f"{td}, stalled {self.stalled_share:.1%} of {self.steps:,} steps' time"
