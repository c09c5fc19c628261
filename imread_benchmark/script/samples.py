"""A run's samples, in a fork of the script: its own Dataset, with some of the changes."""

from dataclasses import dataclass
from typing import Any

from torch.utils.data import get_worker_info

from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.script.parent import ScriptParent
from imread_benchmark.worker.items import Item
from imread_benchmark.worker.memory_samples import shuffled_order
from imread_benchmark.worker.samples import Samples
from imread_benchmark.worker.subject import Subject


@dataclass
class _Batch:
    """Whatever the script's collate_fn has made, and of how many samples."""

    value: Any
    count: int

    def __len__(self) -> int:
        return self.count


class ScriptSamples(Samples):
    def __init__(self, pipeline: Pipeline, subject: Subject, items: list[Item], seed: int) -> None:
        super().__init__(pipeline, subject, items, seed)
        assert pipeline.script
        self._loader = ScriptParent.with_changes(pipeline.script.names, pipeline.engine.workers)

    def start_worker(self) -> None:
        info: Any = get_worker_info()
        object.__setattr__(info, "dataset", self._loader.dataset)
        self._loader.worker_init_fn(info.id)

    def sample(self, index: int) -> object:
        return (self._loader.dataset[ScriptParent.keys[index]],)  # never to be taken for a probe

    def verified(self, position: int) -> object:
        """Their pixels are random. The script has compared them with its own, under one seed."""
        return self.sample(position)

    def stack(self, samples: list[Any]) -> Any:
        return _Batch(self._loader.collate_fn([sample for (sample,) in samples]), len(samples))

    def misshapen(self, batch: Any, items: list[Item]) -> Item | None:
        return None if len(batch) == len(items) else items[0]

    def order(self, start: int, count: int) -> list[int]:
        return shuffled_order(len(self.items), self.seed, start, count)
