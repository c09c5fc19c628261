"""A loader's pass under frozen turns: a window on a loader that flows without end.

The clock starts when every worker has delivered a batch, and stops at the end of a lap. A lap is
whole traversals, in whole rounds of the workers. So as much is fetched for after the window as was
fetched before it.
"""

from collections.abc import Callable
from itertools import cycle, islice, pairwise

from imread_benchmark.worker.items import ContractError
from imread_benchmark.worker.loader import Loader
from imread_benchmark.worker.samples import batch_length

_DRAWN_SAMPLES = 4096
"""Laps are drawn beforehand, off the clock. After about this many samples they repeat."""
_STEADY_ROUNDS, _STEADY_NANOSECONDS = 10, 0.5e9
"""One worker may be a batch ahead at either edge, so their window lasts one of these at least."""


class LoaderFlow:
    def __init__(self, loader: Loader, now: Callable[[], int], start: int, lap: int) -> None:
        """It is flowing when this returns."""
        self._loader, self._now = loader, now
        starts = range(start, start + max(lap, _DRAWN_SAMPLES), lap)
        laps = [loader.batches_of(first, lap) for first in starts]
        self._sizes = list(map(len, laps[0]))
        self._clock: list[int] = []
        batches, lead_in = [keys for one in laps for keys in one], max(loader.engine.workers, 1)
        loader.batches.keys = batches[-lead_in:] + batches[:-lead_in]
        self._epoch = loader.endless()
        for batch in islice(self._epoch, lead_in):
            self._held = batch

    def run(self, least_nanoseconds: float) -> tuple[int, int]:
        epoch, now, sizes, laps = self._epoch, self._now, self._sizes, 0
        self._clock = clock = [now()]
        while not laps or self._is_short(least_nanoseconds):
            for size, batch in zip(sizes, epoch, strict=False):
                self._held = batch  # until the next has come, as in any loop: the allocator notices
                clock.append(now())
                if batch_length(batch) != size:
                    raise ContractError(f"a batch of {size} came with another size while timed")
            laps += 1
        return laps, clock[-1] - clock[0]

    def _is_short(self, least_nanoseconds: float) -> bool:
        workers, clock = self._loader.engine.workers, self._clock
        if workers > 1 and len(clock) <= _STEADY_ROUNDS * workers:
            least_nanoseconds = max(least_nanoseconds, _STEADY_NANOSECONDS)
        return clock[-1] - clock[0] < least_nanoseconds

    def stop(self) -> dict[str, object]:
        self._loader.batches.keys.clear()
        self._loader.drain(self._epoch)
        spans, full = pairwise(self._clock), self._loader.engine.batch_size
        sized = zip(cycle(self._sizes), spans, strict=False)
        return self._loader.samples.end_turn([b - a for size, (a, b) in sized if size == full])


class EpochFlow:
    """For workers that start again in each epoch: a lap is one epoch, with its start and end."""

    def __init__(self, loader: Loader, now: Callable[[], int], start: int, lap: int) -> None:
        self._loader, self._now, self._start, self._lap = loader, now, start, lap

    def run(self, least_nanoseconds: float) -> tuple[int, int]:
        loader, lap, size = self._loader, self._lap, self._loader.engine.batch_size
        began, laps = self._now(), 0
        while not laps or self._now() - began < least_nanoseconds:
            order = loader.samples.order(self._start + laps * lap, lap)
            loader.batches.keys = [order[first : first + size] for first in range(0, lap, size)]
            if (count := sum(map(batch_length, loader.loader))) != lap:
                raise ContractError(f"delivered {count} images while timed, not {lap}")
            laps += 1
        return laps, self._now() - began

    def stop(self) -> dict[str, object]:
        return {}
