"""A pipeline's engine on its samples, with a way to say which batches come next."""

import multiprocessing
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

import torch
from torch.utils.data import get_worker_info

from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.speedups.calls.allocator import keep_freed_memory
from imread_benchmark.worker import pauses
from imread_benchmark.worker.balance import batch_sizes
from imread_benchmark.worker.items import ContractError
from imread_benchmark.worker.samples import PROBE, Samples, Verified


class Loader:
    def __init__(self, samples: Samples) -> None:
        self.samples, self.engine = samples, samples.pipeline.engine
        self.batches = _Batches()
        self._probes: list[dict[str, object]] = []
        options = {"batch_sampler": self.batches, "collate_fn": samples.collate}
        if self.engine.processes:
            options["worker_init_fn"] = partial(_start_worker, pauses.watcher())
        self.loader: Iterable[Any] = self.engine.loader.load()(samples, **options)

    def choose(self, start: int, count: int) -> None:
        """The next pass has these items."""
        self.batches.keys = self.batches_of(start, count)

    def batches_of(self, start: int, count: int) -> list[list[Any]]:
        return self._split(self.samples.order(start, count))

    def endless(self) -> Iterator[Any]:
        """An epoch that gives the chosen batches again and again."""
        self.batches.is_endless = True
        return iter(self.loader)

    def drain(self, epoch: Iterator[Any]) -> int:
        """End an epoch, and count the batches that were left. Those not yet begun cost nothing."""
        self.batches.is_endless, self.samples.is_draining.value = False, True
        left = sum(1 for _ in epoch)
        self.samples.is_draining.value = False
        return left

    def choose_for_each_worker(self, key: str) -> None:
        """Batches are dealt round."""
        self.batches.keys = [[key] for _ in range(self.engine.processes)]

    def ask_workers(self, key: str) -> list[Any]:
        self.choose_for_each_worker(key)
        return [answer for batch in self.loader for answer in batch]

    def check_pixels(self) -> None:
        """Send every item the way that is timed. Then every worker is probed."""
        engine, items = self.engine, self.samples.items
        # New workers first repeat the last turn, so that they have made as many calls as it did.
        again = self.batches.keys if engine.processes and not engine.is_persistent else []
        self.choose_for_each_worker(PROBE)
        self.batches.keys[:0] = again + self._split([Verified(n) for n in range(len(items))])
        self.batches.is_endless, self._probes = False, []
        with self._sparing_cores():
            for keys, batch in zip(self.batches.keys, self.loader, strict=True):
                if keys[0] == PROBE:
                    self._probes += batch
                elif isinstance(keys[0], Verified):
                    asked = [items[key.position] for key in keys]
                    if item := self.samples.misshapen(batch, asked):
                        raise ContractError(f"{item.name}: the loader delivered something else")
        if len({probe["pid"] for probe in self._probes}) != engine.processes:
            raise ContractError(f"not all of {engine.workers} workers answered")

    def finish(self) -> dict[str, object]:
        if self.engine.is_persistent:
            self._probes = self.ask_workers(PROBE)
        del self.loader  # ends the workers
        method = self.engine.start_method or multiprocessing.get_start_method()
        probes = sorted(self._probes, key=itemgetter("worker_index"))
        return {"workers": probes, "start_method": method if self.engine.processes else None}

    @contextmanager
    def _sparing_cores(self) -> Iterator[None]:
        """Runs are checked side by side, where torch's threads would spin on each other's cores."""
        samples, count = self.samples, torch.get_num_threads()
        uses_them = samples.under_test.decoder.contract.imports_torch or samples.pipeline.step
        if uses_them or self.engine.processes:
            yield
            return
        torch.set_num_threads(1)
        yield
        torch.set_num_threads(count)

    def _split(self, keys: Sequence[object]) -> list[list[Any]]:
        remaining = iter(keys)
        sizes = batch_sizes(len(keys), self.engine.batch_size, self.engine.workers)
        return [list(islice(remaining, size)) for size in sizes]


def set_allocator(pipeline: Pipeline) -> None:
    if pipeline.decoding.allocator and not keep_freed_memory():
        raise ContractError("allocator: keep needs glibc")


def _start_worker(watcher: int | None, _index: int) -> None:
    if watcher:
        pauses.watch(watcher)
    if (info := get_worker_info()) and isinstance(info.dataset, Samples):
        set_allocator(info.dataset.pipeline)
        info.dataset.start_worker()


class _Batches:
    """A batch sampler whose next pass can be set, so that persistent workers are kept."""

    def __init__(self) -> None:
        self.keys: list[list[Any]] = []
        self.is_endless = False

    def __iter__(self) -> Iterator[list[Any]]:
        yield from self.keys
        while self.is_endless:
            yield from self.keys
