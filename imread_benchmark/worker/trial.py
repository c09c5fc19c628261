"""What is measured: a decode, or a pipeline. The harness owns the clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol


class Flow(Protocol):
    """A pass under frozen turns. It goes round in laps, each of whole traversals."""

    def run(self, least_nanoseconds: float) -> tuple[int, int]:
        """The timed work. Returns the laps, and their nanoseconds."""

    def stop(self) -> dict[str, object]:
        """Returns what else was seen."""


class Trial(ABC):
    """Built as `Trial(under_test, items, seed, **arguments)`."""

    smallest_turn = 1
    """The fewest items that give a fair estimate of the rate."""
    turn_multiple = 1
    """A turn's items are rounded up to a multiple of this."""
    checked_seconds_per_item: float | None = None
    """Set where `validate` shows the pace, and a turn would be dear to calibrate with."""
    checking_nanoseconds = 0
    """What `run` has spent on checks so far. The harness takes that off the clock."""

    @abstractmethod
    def validate(self) -> None:
        """Before the first turn: send items the way that is timed, and check what comes back."""

    @abstractmethod
    def recheck(self) -> None:
        """After the last. A decoder that has gone wrong meanwhile was timed for less work."""

    @abstractmethod
    def prepare(self, start: int, count: int) -> None:
        """Choose the next turn: `count` items from `start`, going round the support set."""

    @abstractmethod
    def run(self) -> None:
        """The timed work. It raises if it did less than was prepared."""

    def flow(self, now: Callable[[], int], start: int, lap: int) -> Flow:
        """Begin to flow, with `lap` items from `start` in the first lap."""
        raise NotImplementedError

    def begin_turn(self) -> None:  # noqa: B027
        """Last before a turn that counts, off the clock."""

    def end_turn(self) -> dict[str, object]:
        """What else was seen of that turn."""
        return {}

    def rest(self) -> None:  # noqa: B027
        """Let go of whatever would affect another process's turn."""

    def prepare_empty(self) -> None:
        """Choose a turn that pays the fixed cost of a turn, and decodes nothing."""
        self.prepare(0, 0)

    def fit_repeats(self, repeats: int) -> int:
        """The fewest logical repeats, from `repeats` up, that make a fair pass."""
        return repeats

    def finish(self) -> dict[str, object]:
        """Release everything, and report on the processes that did the work."""
        return {}
