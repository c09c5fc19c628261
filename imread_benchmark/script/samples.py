"""A run's samples, in a fork of the script: its own Dataset, with some of the changes."""

from dataclasses import dataclass
from typing import Any

from torch.utils.data import get_worker_info

from imread_benchmark.pipeline.fix.catalogue import COPY, ONE_THREAD
from imread_benchmark.pipeline.fix.loader import fetch
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.script import advised
from imread_benchmark.script.parent import ScriptParent
from imread_benchmark.script.trials import Endless, is_iterable, sample_count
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
    """A sample is only its number. `stack` loads a batch's together, as a DataLoader does."""

    knows_pixels = False

    def __init__(self, pipeline: Pipeline, subject: Subject, items: list[Item], seed: int) -> None:
        super().__init__(pipeline, subject, items, seed)
        self._names = pipeline.decoding.fix_names
        self._loader = ScriptParent.with_changes(self._names, pipeline.engine.workers)
        self._stream, self._owed = iter(Endless(self._loader.dataset)), 0
        self._multiple = 1 if pipeline.engine.batch_size % 2 else 2
        if COPY in self._names:
            advised.read_copies(ScriptParent.copies)

    def start_worker(self) -> None:
        info: Any = get_worker_info()
        object.__setattr__(info, "dataset", self._loader.dataset)
        self._loader.worker_init_fn(info.id)
        if ONE_THREAD in self._names:
            advised.use_one_thread()

    def sample(self, index: int) -> object:
        return index

    def verified(self, position: int) -> object:
        """Their pixels are random. The script has compared them with its own, under one seed."""
        return position

    def stack(self, samples: list[Any]) -> Any:
        loader = self._loader
        batches: list[Any] = []
        self._owed += len(samples)  # what is loaded beyond that counts towards the next
        while self._owed > 0:
            if loader.batch_sampler is None:  # the Dataset makes its own batches
                [loaded] = self._load([samples[len(batches)]])
            else:  # a mixup needs an even batch
                loaded = self._load((2 * samples)[: self._owed + self._owed % self._multiple])
            batches.append(loader.collate_fn(loaded))
            self._owed -= sample_count(loader, loaded)
        return _Batch(batches, len(samples))

    def _load(self, numbers: list[int]) -> Any:
        if is_iterable(self._loader):
            return [next(self._stream) for _ in numbers]
        return fetch(self._loader.dataset, [ScriptParent.keys[number] for number in numbers])

    def misshapen(self, batch: Any, items: list[Item]) -> Item | None:
        return None if len(batch) == len(items) else items[0]

    def order(self, start: int, count: int) -> list[int]:
        return shuffled_order(len(self.items), self.seed, start, count)
