"""The trial of `train-step` and `simulated-step`: the pipeline of a layout feeds a step.

A turn is a window on a loader in full flow. Its clock starts after a round of steps, and spare
batches keep the workers busy until it stops. So neither the first batch's latency nor the idle
end of an epoch is in it, and what was fetched before it is made up for by what is fetched in it.
"""

from __future__ import annotations

import itertools
import math
import multiprocessing
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from imread_benchmark.layouts import pipeline
from imread_benchmark.layouts.datasets import LayoutDataset
from imread_benchmark.worker.items import ContractError, Item
from imread_benchmark.worker.models import SimulatedStep, Step
from imread_benchmark.worker.samples import ImageFolderDataset, Samples, collate
from imread_benchmark.worker.storage_supply import StorageSupply
from imread_benchmark.worker.subject import Subject

_FEWEST_ROUNDS, _FEWEST_STEPS = 2, 4
_CACHED_BATCHES = 4


class TrainStep(StorageSupply):
    def __init__(
        self,
        subject: Subject,
        items: list[Item],
        seed: int,
        *,
        labels: list[int],
        folder: str,
        **settings: Any,
    ) -> None:
        self._labels, self._replays = labels, bool(settings.get("ceiling"))
        super().__init__(subject, items, seed, **settings)
        self._step: Step | SimulatedStep
        if "model" in settings:
            model, device = settings["model"], settings["device"]
            self._step = Step(model, device, settings.get("scale"), folder)
        else:
            self._step = SimulatedStep(settings["step_microseconds"] / 1e6)
        self._lead = max(self._workers, 1)
        self._spares = self._workers * settings.get("prefetch_factor", 0)
        self.smallest_turn = self.turn_multiple = self._lead * self._batch_size
        self._flow: Iterator[Any] = iter(())
        self._cached: list[Any] = []
        self._steps = 0
        self._losses: list[float | None] = []
        self._first_loss: float | None = None

    def run(self) -> None:
        now, step, delivered = time.perf_counter_ns, self._step, 0
        self._clock, self._losses = clock, losses = [now()], list[float | None]()
        for batch in itertools.islice(self._flow, self._steps):
            clock.append(now())
            losses.append(step(batch))
            clock.append(now())
            delivered += len(batch["hr"] if isinstance(batch, dict) else batch[0])
        self._check_delivered(delivered)

    def prepare(self, start: int, count: int) -> None:
        self._stop()
        self._steps = self._lead * math.ceil(count / self.turn_multiple)
        super().prepare(start, (self._lead + self._steps + self._spares) * self._batch_size)
        self._expected, batches = self._steps * self._batch_size, self._batches.keys
        for keys in batches[self._lead + self._steps :]:
            keys[:] = map(_Spare, keys)
        super().begin_turn()
        self._examples.stopped.value = False
        self._flow = itertools.cycle(self._cached) if self._replays else iter(self._loader)
        for batch in itertools.islice(self._flow, self._lead):
            self._step(batch)

    def prepare_empty(self) -> None:
        self._steps = self._expected = 0

    def fit_repeats(self, repeats: int) -> int:
        steps = max(_FEWEST_ROUNDS * self._lead, _FEWEST_STEPS)
        return max(repeats, math.ceil(steps * self._batch_size / self._item_count))

    def begin_turn(self) -> None:
        """The workers are at work already, so nothing may delay the clock."""

    def end_turn(self) -> dict[str, object]:
        self._stop()
        spans = [end - start for start, end in itertools.pairwise(self._clock)]
        losses = [loss for loss in self._losses if loss is not None]
        stepping = {"compute_nanoseconds": spans[1::2], "losses": losses}
        return {"reading": self._reading(spans[::2]), "stepping": stepping}

    def rest(self) -> None:
        self._stop()
        self._step.rest()

    def validate(self) -> None:
        """The first steps are slow: they choose kernels and grow the heap."""
        super().validate()
        count = _CACHED_BATCHES * self._batch_size if self._replays else self.turn_multiple
        super().prepare(0, count)
        batches = list(self._loader)
        if self._replays:
            self._cached = pipeline.pinned(batches) if self._step.is_on_gpu else batches
        self._first_loss = self._step(batches[0])

    def finish(self) -> dict[str, object]:
        return super().finish() | {"first_loss": self._first_loss}

    @property
    def _has_channels_first(self) -> bool:
        return True

    def _keyed(self, subject: Subject) -> tuple[Samples, Callable[[list[Any]], Any]]:
        self._examples = _Examples(subject, self._dataset, self._items, self._labels)
        return self._examples, _collate

    def _unbatch(self, batch: Any) -> list[tuple[Any, ...]]:
        return super()._unbatch(batch if isinstance(batch, dict) else batch[0])

    def _stop(self) -> None:
        """Drain the loader. The spare samples that are not begun yet cost nothing."""
        self._examples.stopped.value = True
        if not self._replays and sum(1 for _ in self._flow) > self._spares:
            raise ContractError("the loader delivered more batches than were asked for")
        self._flow = iter(())


class _Spare(NamedTuple):
    entry: int


class _Examples(Samples):
    """As a model takes them: the channels first, and a label unless it is a pair."""

    def __init__(
        self, subject: Subject, dataset: LayoutDataset, items: list[Item], labels: list[int]
    ) -> None:
        super().__init__(subject, dataset, items)
        self.stopped = multiprocessing.RawValue("b")
        self._permutes = not isinstance(dataset, ImageFolderDataset)
        # A derived layout's key begins with the number of its image.
        self._labels = [labels[int(key.partition("-")[0])] for key in dataset.keys]

    def __getitem__(self, key: Any) -> object:
        if isinstance(key, _Spare):
            return None if self.stopped.value else self[key.entry]
        if not isinstance(key, int):
            return super().__getitem__(key)
        sample = self._dataset[key]
        if isinstance(sample, dict):
            return {side: image.permute(2, 0, 1) for side, image in sample.items()}
        return sample.permute(2, 0, 1) if self._permutes else sample, self._labels[key]


def _collate(examples: list[Any]) -> Any:
    return [] if examples[-1] is None else collate(examples)
