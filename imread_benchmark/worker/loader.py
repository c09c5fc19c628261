"""What the trials with a DataLoader share: its passes, and the probes of its workers."""

from __future__ import annotations

import multiprocessing
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from torch.utils.data import DataLoader, Dataset

from imread_benchmark.worker import pauses
from imread_benchmark.worker.balance import balanced_repeats, batch_sizes
from imread_benchmark.worker.items import ContractError
from imread_benchmark.worker.trial import Trial


class Verified(NamedTuple):
    """The key of an item that is checked before it is delivered."""

    position: int


class LoaderTrial(Trial):
    """Its dataset answers the key None with the probe of the process that it is in."""

    def __init__(
        self,
        dataset: Dataset[object],
        collate: Callable[[list[Any]], Any],
        item_count: int,
        *,
        workers: int,
        batch_size: int,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        multiprocessing_start_method: str | None = None,
        worker_init_fn: Callable[[int], None] | None = None,
        loader: str = "processes",
        pin_memory: bool = False,
    ) -> None:
        self._item_count = item_count
        self._workers, self._batch_size = workers, batch_size
        self._batches = _Batches()
        self._expected = 0
        self._probes: list[dict[str, object]] = []
        self._processes = workers if loader == "processes" else 0
        self._persists = persistent_workers
        self._context = (
            multiprocessing.get_context(multiprocessing_start_method) if self._processes else None
        )
        self.smallest_turn = 2 * batch_size * max(workers, 1)
        self._loader: Iterable[Any]
        if loader == "threads":
            from imread_benchmark.layouts.pipeline import ThreadLoader, pinned

            finish = (lambda samples: pinned(collate(samples))) if pin_memory else collate
            ahead = prefetch_factor or 1
            self._loader = ThreadLoader(dataset, self._batches, finish, workers, ahead)
            return
        self._loader = DataLoader(
            dataset,
            batch_sampler=self._batches,
            num_workers=workers,
            collate_fn=collate,
            worker_init_fn=partial(_start_worker, os.getpid(), worker_init_fn),
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            multiprocessing_context=self._context,
            pin_memory=pin_memory,
        )

    def prepare(self, start: int, count: int) -> None:
        self._batches.keys, self._expected = self._split(self._order(start, count)), count

    def prepare_empty(self) -> None:
        self._batches.keys, self._expected = self._one_for_each_worker(None), self._processes

    def fit_repeats(self, repeats: int) -> int:
        return balanced_repeats(repeats, self._item_count, self._batch_size, self._workers)

    def finish(self) -> dict[str, object]:
        if self._persists:
            self._probes = self._ask_workers(None)
        del self._loader  # ends the workers
        method = self._context.get_start_method() if self._context else None
        return {"workers": self._probes, "start_method": method}

    @abstractmethod
    def _order(self, start: int, count: int) -> list[int]:
        """A turn's keys, shuffled as in training.

        In a fixed order the large images would always fall to the same worker, and that accident
        would pass for a property of the worker count.
        """

    def _check_delivered(self, delivered: int) -> None:
        if delivered != self._expected:
            raise ContractError(f"delivered {delivered} images while timed, not {self._expected}")

    def _validated(self, unbatch: Callable[[Any], Iterable[Any]]) -> Iterator[tuple[Verified, Any]]:
        """Each item's key with what the loader delivers for it. Then every worker is probed."""
        keys = [Verified(position) for position in range(self._item_count)]
        # New workers first repeat the last turn, so that they have made as many calls as it did.
        again = self._batches.keys if self._processes and not self._persists else []
        self._batches.keys = again + self._split(keys) + self._one_for_each_worker(None)
        self._probes = []
        for asked, batch in zip(self._batches.keys, self._loader, strict=True):
            if asked[0] is None:
                self._probes += batch
            elif isinstance(asked[0], Verified):
                yield from zip(asked, unbatch(batch), strict=True)
        if len({probe["pid"] for probe in self._probes}) != self._processes:
            raise ContractError(f"not all of {self._workers} workers answered")

    def _ask_workers(self, key: object) -> list[Any]:
        self._batches.keys = self._one_for_each_worker(key)
        return [answer for batch in self._loader for answer in batch]

    def _split(self, keys: Sequence[object]) -> list[list[Any]]:
        remaining = iter(keys)
        sizes = batch_sizes(len(keys), self._batch_size, self._workers)
        return [list(islice(remaining, size)) for size in sizes]

    def _one_for_each_worker(self, key: object) -> list[list[Any]]:
        """Batches are dealt round."""
        return [[key] for _ in range(self._processes)]


def _start_worker(main_pid: int, then: Callable[[int], None] | None, index: int) -> None:
    pauses.watch(main_pid)
    if then:
        then(index)


class _Batches:
    """A batch sampler whose next pass can be set, so that persistent workers are kept."""

    def __init__(self) -> None:
        self.keys: list[list[Any]] = []
        self.is_endless = False

    def __iter__(self) -> Iterator[list[Any]]:
        yield from self.keys
        while self.is_endless:
            yield from self.keys
