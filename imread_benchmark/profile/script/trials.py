"""Loaders like the script's own, with another job in their workers."""

import itertools
import multiprocessing
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, IterableDataset, get_worker_info

_MOST_LISTED_BATCHES = 1000


def is_iterable(loader: Any) -> bool:
    return isinstance(loader.dataset, IterableDataset)


def length_of(loader: Any) -> int | None:
    try:
        return len(loader)
    except (TypeError, NotImplementedError):
        return None


def batch_size_of(loader: Any) -> int | None:
    """None if the Dataset makes its own batches, or a sampler decides each one's size."""
    return getattr(_batcher(loader), "batch_size", None)


def sampler_of(loader: Any) -> Any:
    return getattr(_batcher(loader), "sampler", loader.sampler)


def _batcher(loader: Any) -> Any:
    """Within whatever repeats it for ever, or shares its batches among ranks."""
    found = loader.batch_sampler
    inner = getattr(found, "batch_sampler", getattr(found, "sampler", None))
    return inner if isinstance(inner, BatchSampler) else found


def keys_of(loader: Any) -> Any:
    """The sampler that it draws from: of batches, if it makes any."""
    return loader.sampler if loader.batch_sampler is None else loader.batch_sampler


def epoch_length(loader: Any, batch_size: int) -> int | None:
    """In samples. `batch_size` is that of a full batch."""
    if is_iterable(loader) or not (batches := length_of(loader)):
        return None
    if loader.batch_sampler is None or batches > _MOST_LISTED_BATCHES:
        return batches * batch_size
    return sum(map(len, itertools.islice(loader.batch_sampler, batches)))


def forks_workers(loader: Any) -> bool:
    context = loader.multiprocessing_context or multiprocessing
    return bool(context.get_start_method() == "fork")


def restart_seconds(loader: Any) -> float:
    """What each epoch spends on starting and ending its workers, by their own start method."""
    if not loader.num_workers or loader.persistent_workers or is_iterable(loader):
        return 0
    if length_of(keys_of(loader)) is None:  # its sampler repeats for ever, on the same workers
        return 0
    names = ("num_workers", "multiprocessing_context", "worker_init_fn")
    began = time.perf_counter()
    list(DataLoader(loader.dataset, sampler=[], **{name: getattr(loader, name) for name in names}))
    return time.perf_counter() - began


def fetch(dataset: Any, keys: Any) -> Any:
    """As a DataLoader takes a batch's samples."""
    together = getattr(dataset, "__getitems__", None)
    return together(keys) if together else [dataset[key] for key in keys]


def seed_all(seed: int = 0) -> None:
    """The generators that a DataLoader seeds. What still varies comes from another."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


def clone_loader(
    loader: Any,
    *,
    workers: int,
    collate: Callable[[Any], Any] | None = None,
    keys: Iterable[Any] | None = None,
    dataset: Any = None,
    start_worker: Callable[[], None] = lambda: None,
    batch_size: int | None = None,
    with_init: bool = True,
) -> Any:
    """`keys` has what its sampler would give. Workers are forked, so nothing need be picklable."""

    def start(index: int) -> None:
        # The script's own code looks for its Dataset there.
        object.__setattr__(get_worker_info(), "dataset", loader.dataset)
        if loader.worker_init_fn and with_init:
            loader.worker_init_fn(index)
        start_worker()

    options = {"batch_size": batch_size or loader.batch_size, "drop_last": loader.drop_last}
    if keys is not None:
        is_batched = loader.batch_sampler is not None
        keys = (batch[:batch_size] for batch in keys) if batch_size else keys
        options = {"batch_sampler": keys} if is_batched else {"sampler": keys, "batch_size": None}
    if workers:
        options |= {"multiprocessing_context": "fork", "prefetch_factor": loader.prefetch_factor}
    return DataLoader(
        loader.dataset if dataset is None else dataset,
        num_workers=workers,
        collate_fn=collate or loader.collate_fn,
        worker_init_fn=start,
        generator=loader.generator,
        **options,
    )


@dataclass
class Endless:
    """One epoch after another, of a sampler or a Dataset."""

    epoch: Iterable[Any]
    skipped: int = 0

    def __iter__(self) -> Iterator[Any]:
        return itertools.islice(self._all(), self.skipped, None)

    def _all(self) -> Iterator[Any]:
        while True:
            is_empty = True
            for item in self.epoch:
                is_empty = False
                yield item
            if is_empty:
                return


class _Rewinding(IterableDataset[Any]):
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        return iter(Endless(self._dataset))


def endless(loader: Any, skipped: int, **options: Any) -> Any:
    """A clone that begins after `skipped` batches, which may lie in the page cache by now."""
    if is_iterable(loader):
        return clone_loader(loader, dataset=_Rewinding(loader.dataset), **options)
    return clone_loader(loader, keys=Endless(keys_of(loader), skipped), **options)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | Mapping):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(part)
    else:
        yield value


def sample_count(loader: Any, given: Any) -> int:
    """Of what a `collate_fn` is given. A Dataset that makes its own batches gives one value."""
    if loader.batch_sampler is not None:
        return len(given)
    images = (leaf for leaf in leaves(given) if getattr(leaf, "ndim", 0) == 4)
    return next(map(len, images), 1)
