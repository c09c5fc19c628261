"""A turn that takes batches as fast as they come, and does nothing with them."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from imread_benchmark.worker.balance import balanced_repeats
from imread_benchmark.worker.loader import Loader
from imread_benchmark.worker.samples import PROBE, batch_length


class Draining:
    def __init__(self, loader: Loader) -> None:
        self._loader, self._engine = loader, loader.engine
        self.smallest_turn = 2 * self._engine.batch_size * max(self._engine.workers, 1)
        self.turn_multiple = 1
        self._clock: list[int] = []
        self._held: object = None
        self._epoch: Iterator[Any] | None = None

    def run(self) -> int:
        """Returns how many samples came."""
        loader, epoch, now, delivered = self._loader, self._epoch, time.perf_counter_ns, 0
        self._clock = clock = [now()]
        for batch in loader.loader if epoch is None else islice(epoch, len(loader.batches.keys)):
            self._held = batch  # until the next has come, as in any loop: the allocator notices
            clock.append(now())
            delivered += batch_length(batch)
        return delivered

    def start(self) -> None:
        if self._loader.samples.pipeline.turn_unit:  # no short turn should pay for a new epoch
            self._epoch = self._loader.endless()

    def prepare(self, start: int, count: int) -> int:
        """Returns how many samples must come."""
        self._loader.choose(start, count)
        return count

    def prepare_empty(self) -> int:
        self._loader.choose_for_each_worker(PROBE)
        return self._engine.processes

    def fit_repeats(self, repeats: int) -> int:
        samples, engine = self._loader.samples, self._engine
        if samples.is_cold:  # only a page's first touch is, so a pass is many single traversals
            return 1
        return balanced_repeats(repeats, len(samples.items), engine.batch_size, engine.workers)

    def begin_turn(self) -> None:
        self._loader.samples.begin_turn()

    def end_turn(self) -> dict[str, object]:
        batches = zip(self._loader.batches.keys, self._clock, self._clock[1:], strict=False)
        full = self._engine.batch_size
        waits = [end - start for keys, start, end in batches if len(keys) == full]
        return self._loader.samples.end_turn(waits)

    def rest(self) -> None:
        """It holds nothing that another process would notice."""

    def report(self) -> dict[str, object]:
        return {}
