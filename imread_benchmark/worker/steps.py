"""A turn that feeds a step of training: a window on a loader in full flow.

Its clock starts after a round of steps, and spare batches keep the workers busy until it stops. So
neither the first batch's latency nor the idle end of an epoch is in it, and what was fetched before
it is made up for by what is fetched in it.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from imread_benchmark.pipeline.engines.threads import pinned
from imread_benchmark.worker.items import ContractError
from imread_benchmark.worker.loader import Loader

_FEWEST_ROUNDS, _FEWEST_STEPS = 2, 4
_CACHED_BATCHES = 4


class Stepping:
    """`step` takes a batch, and returns the loss if it has one."""

    def __init__(self, loader: Loader, step: Callable[[Any], float | None]) -> None:
        self._loader, self._samples, self._step = loader, loader.samples, step
        pipeline, engine = self._samples.pipeline, loader.engine
        self._replays, self._is_on_gpu = pipeline.is_ceiling, bool(pipeline.model and pipeline.gpu)
        self._batch_size, self._lead = engine.batch_size, max(engine.workers, 1)
        self._spares = engine.workers * (engine.prefetch_factor or 0)
        self.smallest_turn = self.turn_multiple = self._lead * self._batch_size
        self._flow: Iterator[Any] = iter(())
        self._cached: list[Any] = []
        self._steps = 0
        self._first_loss: float | None = None

    def run(self) -> int:
        """Returns how many samples came."""
        now, step, delivered = time.perf_counter_ns, self._step, 0
        self._clock, self._losses = clock, losses = [now()], list[float | None]()
        for batch in itertools.islice(self._flow, self._steps):
            clock.append(now())
            losses.append(step(batch))
            clock.append(now())
            delivered += len(batch["hr"] if isinstance(batch, dict) else batch[0])
        return delivered

    def start(self) -> None:
        """A model's first steps are slow: they choose kernels and grow the heap."""
        if self._replays:
            count, size = len(self._samples.items), self._batch_size
            checked = list(map(self._samples.verified, range(min(count, _CACHED_BATCHES * size))))
            samples = itertools.cycle(checked)
            stacked = [
                self._samples.stack(list(itertools.islice(samples, size)))
                for _ in range(_CACHED_BATCHES)
            ]
            self._cached = pinned(stacked) if self._is_on_gpu else stacked
            self._first_loss = self._step(stacked[0])
        elif self._samples.pipeline.model:
            self._loader.choose(0, self.turn_multiple)
            first, *_ = self._loader.loader
            self._first_loss = self._step(first)

    def prepare(self, start: int, count: int) -> int:
        """Returns how many samples must come."""
        self._stop()
        self._steps = self._lead * math.ceil(count / self.turn_multiple)
        self._loader.choose(start, (self._lead + self._steps + self._spares) * self._batch_size)
        self._samples.begin_turn()
        self._flow = itertools.cycle(self._cached) if self._replays else iter(self._loader.loader)
        for batch in itertools.islice(self._flow, self._lead):
            self._step(batch)
        return self._steps * self._batch_size

    def prepare_empty(self) -> int:
        self._steps = 0
        return 0

    def fit_repeats(self, repeats: int) -> int:
        steps = max(_FEWEST_ROUNDS * self._lead, _FEWEST_STEPS)
        return max(repeats, math.ceil(steps * self._batch_size / len(self._samples.items)))

    def begin_turn(self) -> None:
        """The workers are at work already, so nothing may delay the clock."""

    def end_turn(self) -> dict[str, object]:
        self._stop()
        spans = [end - start for start, end in itertools.pairwise(self._clock)]
        losses = [loss for loss in self._losses if loss is not None]
        stepping = {"compute_nanoseconds": spans[1::2], "losses": losses}
        return self._samples.end_turn(spans[::2]) | {"stepping": stepping}

    def rest(self) -> None:
        self._stop()
        if self._is_on_gpu:
            torch.cuda.empty_cache()

    def report(self) -> dict[str, object]:
        return {"first_loss": self._first_loss}

    def _stop(self) -> None:
        if not self._replays and self._loader.drain(self._flow) > self._spares:
            raise ContractError("the loader delivered more batches than were asked for")
        self._flow = iter(())
