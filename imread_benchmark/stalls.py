"""The public Python API for a training loop of your own: how long does it wait for data?"""

from collections.abc import Callable, Iterable, Iterator
from time import perf_counter
from typing import Generic, TypeVar

__all__ = ["StallMeter"]

T = TypeVar("T")


class StallMeter(Generic[T]):
    """Yields what `batches` yields, and times the waits for them against the loop's own work.

    A step counts when the loop comes back for more. The time between two loops does not count.
    On a GPU, give `synchronize=torch.cuda.synchronize` unless each step already waits for it:
    a wait during which the GPU still works is no stall.
    """

    def __init__(self, batches: Iterable[T], synchronize: Callable[[], object] | None = None):
        self._batches, self._synchronize = batches, synchronize
        self.reset()

    def reset(self) -> None:
        """Forget the steps so far, such as the slow first ones."""
        self.steps = 0
        self.td = 0.0
        """The seconds that the loop waited for the latest batch."""
        self.waited_seconds = 0.0
        self.busy_seconds = 0.0

    @property
    def mean_td(self) -> float:
        return self.waited_seconds / self.steps if self.steps else 0.0

    @property
    def stalled_share(self) -> float:
        """From 0 to 1."""
        total = self.waited_seconds + self.busy_seconds
        return self.waited_seconds / total if total else 0.0

    def __iter__(self) -> Iterator[T]:
        synchronize, asked = self._synchronize, perf_counter()
        for batch in self._batches:
            arrived = perf_counter()
            self.td = arrived - asked
            yield batch
            if synchronize:
                synchronize()
            asked = perf_counter()
            self.steps += 1
            self.waited_seconds += self.td
            self.busy_seconds += asked - arrived

    def __len__(self) -> int:
        return len(self._batches)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        """Or `if meter:` would ask a generator for its length."""
        return True

    def __str__(self) -> str:
        td = f"td {1000 * self.mean_td:,.2f} ms"
        return f"{td}, stalled {self.stalled_share:.1%} of {self.steps:,} steps' time"
