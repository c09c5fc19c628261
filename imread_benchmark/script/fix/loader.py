"""Put the faster transforms into a DataLoader, and leave everything else of it as it is."""

import copy
import hashlib
import io
import random
import re
import warnings
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset, Subset, get_worker_info

from imread_benchmark.pipeline.decoding import keep_freed_memory
from imread_benchmark.script.fix.transforms import FastCompose, kind_of


def owner_of(dataset: Any) -> Any:
    """The Dataset that holds the transform."""
    return owner_of(dataset.dataset) if type(dataset) is Subset else dataset


def compose_of(dataset: Any) -> Any:
    transform = getattr(owner_of(dataset), "__dict__", {}).get("transform")
    return transform if kind_of(transform) == "Compose" else None


def describe(loader: Any) -> str:
    """What a fix was measured for."""
    owner, sampler = owner_of(loader.dataset), getattr(loader.batch_sampler, "sampler", None)
    steps = re.sub(r" at 0x[0-9a-f]+", "", repr(getattr(owner, "transform", None)))
    size = len(loader.dataset) if hasattr(loader.dataset, "__len__") else None
    return f"{type(owner).__name__} with {type(sampler).__name__}\n{size} samples\n{steps}"


def digest_of(loader: Any) -> str:
    return hashlib.sha256(describe(loader).encode(errors="replace")).hexdigest()


def open_lazily(path: str) -> Any:
    with open(path, "rb") as file:
        return Image.open(io.BytesIO(file.read()))


def without_decoding(owner: Any) -> dict[str, Any]:
    """The attributes with which a known Dataset opens an image, and does not decode it."""
    code = type(owner).__getitem__
    where = code.__module__, code.__qualname__
    if where == ("torchvision.datasets.folder", "DatasetFolder.__getitem__"):
        is_pillows = getattr(owner.loader, "__module__", None) == where[0]
        return {"loader": open_lazily} if is_pillows else {}
    if where == ("timm.data.dataset", "ImageDataset.__getitem__"):
        return {"input_img_mode": None} if owner.input_img_mode == "RGB" else {}
    return {}


class FastDataset(Dataset[Any]):
    """Each sample is the Dataset's own work, with its transform swapped for just that call."""

    __getitems__ = None

    def __init__(self, dataset: Any, changes: dict[str, Any]) -> None:
        self.dataset, self.owner, self.compose = dataset, owner_of(dataset), compose_of(dataset)
        lazy = without_decoding(self.owner)
        self.swapped = {**lazy, "transform": FastCompose(self.compose, changes, bool(lazy))}

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> Any:
        attributes = vars(self.owner)
        if attributes["transform"] is self.compose:
            theirs = {name: attributes[name] for name in self.swapped}
            states = random.getstate(), np.random.get_state(), torch.get_rng_state()
            attributes.update(self.swapped)
            try:
                return self.dataset[index]
            except Exception:  # an odd or damaged file: their code decides, with the same draws
                random.setstate(states[0])
                np.random.set_state(states[1])
                torch.set_rng_state(states[2])
            finally:
                attributes.update(theirs)
        return self.dataset[index]


class StartWorker:
    def __init__(self, loader: Any, changes: dict[str, Any]) -> None:
        self.theirs, self.changes = loader.worker_init_fn, changes

    def __call__(self, index: int) -> None:
        info: Any = get_worker_info()
        if isinstance(info.dataset, FastDataset):  # their code looks for their Dataset there
            object.__setattr__(info, "dataset", info.dataset.dataset)
        if "allocator" in self.changes:
            keep_freed_memory()
        if self.theirs:
            self.theirs(index)


def rewritten(loader: Any, changes: dict[str, Any], workers: int | None = None) -> Any:
    """A copy of the loader, with the same sampler and collate_fn."""
    faster = copy.copy(loader)
    settings: dict[str, Any] = {"worker_init_fn": StartWorker(loader, changes), "_iterator": None}
    if compose_of(loader.dataset) and changes.keys() - {"allocator"}:
        settings["dataset"] = FastDataset(loader.dataset, changes)
    if workers:
        settings |= {"num_workers": workers, "prefetch_factor": loader.prefetch_factor or 2}
    vars(faster).update(settings)
    if workers and not loader.num_workers:  # any other start would run the script again
        faster.multiprocessing_context = "fork"
    if "allocator" in changes and not faster.num_workers:
        keep_freed_memory()
    return faster


def rewritten_if_same(
    loader: Any, digest: str, changes: dict[str, Any], workers: int | None
) -> Any:
    if "loader" in vars(loader):  # a wrapper, as timm's prefetcher is
        inner = rewritten_if_same(loader.loader, digest, changes, workers)
        loader = copy.copy(loader)
        loader.loader = inner
        return loader
    if digest_of(loader) != digest:
        warnings.warn(
            "this is not the pipeline that was profiled, so it is left as it is", stacklevel=3
        )
        return loader
    return rewritten(loader, changes, workers)
