"""Put the changes into a DataLoader, and leave everything else of it as it is."""

import copy
import hashlib
import importlib
import random
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, Subset, get_worker_info

from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.compose import NOT_PROFILED, FastComposes
from imread_benchmark.pipeline.fix.stand_in import StandIn


def describe(loader: Any) -> str:
    """What a fix was measured for."""
    owner, sampler = loader.dataset, getattr(loader.batch_sampler, "sampler", None)
    while type(owner) is Subset:
        owner = owner.dataset
    steps = re.sub(r" at 0x[0-9a-f]+", "", repr(getattr(owner, "transform", None)))
    is_stream = isinstance(owner, IterableDataset)
    size = len(loader.dataset) if hasattr(loader.dataset, "__len__") and not is_stream else None
    drawn = "" if sampler is None or is_stream else f" with {type(sampler).__name__}"
    return f"{type(owner).__name__}{drawn}\n{size} samples\n{steps}"


def digest_of(loader: Any) -> str:
    return hashlib.sha256(describe(loader).encode(errors="replace")).hexdigest()


def fetch(dataset: Any, keys: Any) -> Any:
    """As a DataLoader takes a batch's samples."""
    together = getattr(dataset, "__getitems__", None)
    return together(keys) if together else [dataset[key] for key in keys]


class FastDataset(StandIn, Dataset[Any]):
    """Each sample is still the Dataset's own work."""

    def __init__(self, theirs: Any, changes: Changes) -> None:
        super().__init__(theirs, fast_composes=FastComposes(changes))

    def __len__(self) -> int:
        return len(self.theirs)

    def __getitem__(self, key: Any) -> Any:
        return self.either_way(self.theirs.__getitem__, key)

    def __getitems__(self, keys: Any) -> Any:
        return self.either_way(fetch, self.theirs, keys)

    def either_way(self, load: Any, *arguments: Any) -> Any:
        states = random.getstate(), np.random.get_state(), torch.get_rng_state()
        try:
            return self.fast_composes.call(load, *arguments)
        except Exception:  # a damaged file: their code decides, with the same draws
            random.setstate(states[0])
            np.random.set_state(states[1])
            torch.set_rng_state(states[2])
        return load(*arguments)


class FastStream(StandIn, IterableDataset[Any]):
    """A stream cannot go back to a damaged file, so its decoding is always its own."""

    def __init__(self, theirs: Any, changes: Changes) -> None:
        super().__init__(theirs, fast_composes=FastComposes(changes))

    def __len__(self) -> int:
        return len(self.theirs)

    def __iter__(self) -> Iterator[Any]:
        samples, end = iter(self.theirs), object()
        while (sample := self.fast_composes.call(next, samples, end)) is not end:
            yield sample


class StartWorker:
    def __init__(self, theirs: Any, changes: Changes) -> None:
        self.theirs, self.changes = theirs, changes

    def __call__(self, index: int) -> None:
        info: Any = get_worker_info()
        if isinstance(info.dataset, StandIn):  # their code looks for theirs there
            object.__setattr__(info, "dataset", info.dataset.theirs)
        if self.changes.allocator:
            self.changes.allocator()
        if self.changes.uses_opencv:
            importlib.import_module("cv2").setNumThreads(0)
        if self.theirs:
            self.theirs(index)


def rewritten(loader: Any, changes: Changes, workers: int | None = None) -> Any:
    """A copy of the loader, with the same sampler."""
    faster = copy.copy(loader)
    start = StartWorker(loader.worker_init_fn, changes)
    settings: dict[str, Any] = {"worker_init_fn": start, "_iterator": None}
    if changes.touches_samples:
        kind = FastStream if isinstance(loader.dataset, IterableDataset) else FastDataset
        settings["dataset"] = kind(loader.dataset, changes)
    if changes.buffers:
        settings["collate_fn"] = changes.buffers(loader.collate_fn)
    if workers:
        settings |= {"num_workers": workers, "prefetch_factor": loader.prefetch_factor or 2}
    vars(faster).update(settings)
    if workers and not loader.num_workers:  # any other start would run the script again
        faster.multiprocessing_context = "fork"
    if changes.allocator and not faster.num_workers:
        changes.allocator()
    if changes.uses_opencv:
        importlib.import_module("cv2")  # once, and not in each epoch's workers
    return faster


def rewritten_if_same(
    loader: Any, digest: str, changes: Changes, workers: Mapping[int, int]
) -> Any:
    """`workers` has the script's count when it was profiled, and the count that replaces it."""
    if "loader" in vars(loader):  # a wrapper, as timm's prefetcher is
        inner = rewritten_if_same(loader.loader, digest, changes, workers)
        loader = copy.copy(loader)
        loader.loader = inner
        return loader
    if digest_of(loader) != digest:
        warnings.warn(NOT_PROFILED, stacklevel=3)
        return loader
    return rewritten(loader, changes, workers.get(loader.num_workers))
