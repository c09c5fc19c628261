"""A run's samples, in a fork of the script: its own Dataset, as it is or as under `apply`."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from torch.utils.data import get_worker_info

from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.sources.script import APPLY, ONE_THREAD
from imread_benchmark.profile.script import advised
from imread_benchmark.profile.script.parent import ScriptParent
from imread_benchmark.profile.script.rehearsal import Image, check_afresh, fill_freely, rehearse
from imread_benchmark.profile.script.trials import Endless, fetch, is_iterable, sample_count
from imread_benchmark.worker.items import Item
from imread_benchmark.worker.memory_samples import shuffled_order
from imread_benchmark.worker.samples import Samples, Verified
from imread_benchmark.worker.under_test import DecoderUnderTest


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

    def __init__(
        self, pipeline: Pipeline, under_test: DecoderUnderTest, items: list[Item], seed: int
    ) -> None:
        super().__init__(pipeline, under_test, items, seed)
        assert pipeline.script
        self._names, self._loader = pipeline.decoding.fix_names, ScriptParent.loader
        self._stream, self._owed = iter(Endless(self._loader.dataset)), 0
        self._multiple = 1 if pipeline.engine.batch_size % 2 else 2
        percents = pipeline.script.hit_percent, pipeline.script.fill_percent
        self._hit_share, self._fill_share = ((percent or 0) / 100 for percent in percents)
        self._cache, self._is_warming = None, False
        if APPLY in self._names:
            self._cache = rehearse(ScriptParent.cache_gb, reduces="reduce" in self._names)
        advised.following(self._names, self._loader)

    def start_worker(self) -> None:
        info: Any = get_worker_info()
        object.__setattr__(info, "dataset", self._loader.dataset)
        if self._loader.worker_init_fn:
            self._loader.worker_init_fn(info.id)
        if ONE_THREAD in self._names:
            advised.use_one_thread()

    def sample(self, index: int) -> object:
        return index

    def verified(self, position: int) -> object:
        """Their pixels are random. The pass that would check them fills the cache."""
        return Verified(position)

    def stack(self, samples: list[Any]) -> Any:
        loader, numbers, keys = self._loader, samples, ScriptParent.keys
        if (is_warming := isinstance(samples[0], Verified)) != self._is_warming:
            self._is_warming = is_warming
            fill_freely(is_warming)
        if is_warming:
            numbers = [key.position for key in samples]
            if keys and (loader.batch_sampler is None or max(numbers) >= len(keys)):
                self._load([number for number in numbers if number < len(keys)])
                return _Batch([], len(samples))
        batches: list[Any] = []
        self._owed += len(numbers)  # what is loaded beyond that counts towards the next
        while self._owed > 0:
            if loader.batch_sampler is None:  # the Dataset makes its own batches
                [loaded] = self._load([numbers[len(batches)]])
            else:  # a mixup needs an even batch
                loaded = self._load((2 * numbers)[: self._owed + self._owed % self._multiple])
            batches.append(loader.collate_fn(loaded))
            self._owed -= sample_count(loader, loaded)
        return _Batch(batches, len(samples))

    def _load(self, numbers: list[int]) -> Any:
        keys = ScriptParent.keys
        places = [number % len(keys) if keys else 0 for number in numbers]
        if not self._cache:
            return self._fetch(places) if places else []
        # A sample that comes twice in a batch must be new both times.
        groups, seen, loaded = defaultdict(list), Counter[int](), []
        for place in places:
            drawn = self._cache.draw(self._hit_share, self._fill_share)
            image = Image.CACHED if self._is_warming else drawn
            seen[place] += 1
            groups[image, image is Image.NEW and seen[place]].append(place)
        for (image, _), group in groups.items():
            self._cache.expect(image)
            if len(groups) == 1:
                return self._fetch(group)  # as it comes: it need not be a list
            loaded += self._fetch(group)
        return loaded

    def _fetch(self, places: list[int]) -> Any:
        if is_iterable(self._loader):
            return [next(self._stream) for _ in places]
        return fetch(self._loader.dataset, [ScriptParent.keys[place] for place in places])

    def misshapen(self, batch: Any, items: list[Item]) -> Item | None:
        return None if len(batch) == len(items) else items[0]

    def order(self, start: int, count: int) -> list[int]:
        if self.pipeline.times_epochs and self._fill_share:  # each of them is the first
            check_afresh()
        return shuffled_order(len(self.items), self.seed, start, count)
