"""What was seen in a user's training script."""

from typing import Literal

from imread_benchmark.analysis.training import TOLERATED_LOSS
from imread_benchmark.core.documents import Record


class SeenLoader(Record):
    dataset: str
    batch_size: int | None
    workers: int
    trains: bool


class Wait(Record):
    basis: Literal["steps", "timed", "given"]
    """The script's own steps; or a sleep, as long as those were timed or as the user gave it."""
    count: int
    compute_seconds: float
    wait_seconds: float

    @property
    def share(self) -> float:
        return self.wait_seconds / (self.wait_seconds + self.compute_seconds)

    @property
    def is_bottleneck(self) -> bool:
        return self.share > TOLERATED_LOSS


class ScriptProfile(Record):
    loader: int
    """Counted from 1."""
    loaders: list[SeenLoader]
    ranks: int
    wait: Wait | None
    sample_count: int
    stages: dict[str, float]
    """Seconds a sample, as `lines` are."""
    lines: dict[str, float]
    faults: list[tuple[str, str, str]]

    @property
    def sample_seconds(self) -> float:
        return sum(self.stages.values())
