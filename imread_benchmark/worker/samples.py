"""A source in the measured process: the Dataset that its loader is given, and how it is checked."""

import multiprocessing
import os
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch.utils.data import Dataset, default_collate, get_worker_info

from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.worker.items import Item
from imread_benchmark.worker.under_test import DecoderUnderTest

PROBE, CLOSE = "probe", "close"


def batch_length(batch: Any) -> int:
    if isinstance(batch, dict):
        return len(batch["hr"])
    return len(batch.images if isinstance(batch, Labelled) else batch)


class Labelled(NamedTuple):
    """Unlike a plain tuple, it stays what it is when collated."""

    images: Any
    labels: Any


class Verified(NamedTuple):
    """The key of an item whose pixels are checked before it is delivered."""

    position: int


class Samples(Dataset[object], ABC):
    """An int asks for a sample. `Verified`, PROBE and CLOSE are never timed."""

    is_cold = False
    """Whether every turn starts with an empty page cache."""
    knows_pixels = True
    """If not, the pass that would check them only warms up, and there is none after timing."""

    def __init__(
        self, pipeline: Pipeline, under_test: DecoderUnderTest, items: list[Item], seed: int
    ) -> None:
        self.pipeline, self.under_test, self.items, self.seed = pipeline, under_test, items, seed
        self.is_draining = multiprocessing.RawValue("b")
        """All workers see it. While it is set, the clock has stopped and no sample is loaded."""

    def __getitem__(self, key: int | Verified | str) -> object:
        if isinstance(key, int):
            return None if self.is_draining.value else self.sample(key)
        if isinstance(key, Verified):
            return self.verified(key.position)
        if key == CLOSE:
            self.close()
            return {"pid": os.getpid()}
        info = get_worker_info()
        return self.probe(info.id if info else None)

    def probe(self, worker_index: int | None) -> dict[str, object]:
        return self.under_test.probe(worker_index)

    def collate(self, samples: list[Any]) -> Any:
        if samples[-1] is None:
            return []
        is_answer = isinstance(samples[0], dict) and "pid" in samples[0]
        return samples if is_answer else self.stack(samples)

    @abstractmethod
    def sample(self, index: int) -> object: ...

    @abstractmethod
    def verified(self, position: int) -> object:
        """The item's sample. It raises if the item's pixels are not the audited ones."""

    @abstractmethod
    def misshapen(self, batch: Any, items: list[Item]) -> Item | None:
        """The first of a batch's items whose sample has the wrong type or shape."""

    @abstractmethod
    def order(self, start: int, count: int) -> list[int]:
        """A turn's keys, shuffled as in training.

        In a fixed order the large images would always fall to the same worker, and that accident
        would pass for a property of the worker count.
        """

    def stack(self, samples: list[Any]) -> Any:
        return default_collate(samples)

    def start_worker(self) -> None:
        """First in each worker process."""

    def begin_turn(self) -> None:
        """Off the clock."""

    def end_turn(self, waits: list[int]) -> dict[str, object]:
        """What else was seen of a turn, given its wait for each full batch."""
        return {}

    def close(self) -> None:
        """Let go of what this process holds open."""

    def report(self) -> dict[str, object]:
        """Last of all."""
        return {}
