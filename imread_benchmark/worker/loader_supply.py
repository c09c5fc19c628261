"""The trial of `loader-supply`: the same bytes through a real DataLoader."""

from __future__ import annotations

import multiprocessing
import random
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate, get_worker_info

from imread_benchmark.decoders.contract import Pixels
from imread_benchmark.worker.balance import balanced_repeats, batch_sizes
from imread_benchmark.worker.items import ContractError, Item, verify
from imread_benchmark.worker.subject import Subject
from imread_benchmark.worker.trial import Trial


class LoaderSupply(Trial):
    def __init__(
        self,
        subject: Subject,
        items: list[Item],
        seed: int,
        *,
        workers: int,
        batch_size: int,
        delivery: str,
        crop: int | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        multiprocessing_start_method: str | None = None,
    ) -> None:
        self._items, self._workers, self._batch_size = items, workers, batch_size
        self._crop, self._as_tensor = crop, delivery == "tensor"
        self._seed = seed
        self._batches = _Batches()
        self._expected = 0
        self._probes: list[dict[str, object]] = []
        self._context = (
            multiprocessing.get_context(multiprocessing_start_method) if workers else None
        )
        self.smallest_turn = 2 * batch_size * max(workers, 1)
        self._loader = DataLoader(
            _Images(subject, items, crop, as_tensor=self._as_tensor),
            batch_sampler=self._batches,
            num_workers=workers,
            collate_fn=partial(_collate, stack=crop is not None),
            worker_init_fn=_open_in_worker,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            multiprocessing_context=self._context,
        )

    def run(self) -> None:
        delivered = 0
        for batch in self._loader:
            delivered += len(batch)
        if delivered != self._expected:
            raise ContractError(f"delivered {delivered} images while timed, not {self._expected}")

    def prepare(self, start: int, count: int) -> None:
        # Shuffled, as training does. In a fixed order the large images would always fall to the
        # same worker, and that accident would pass for a property of the worker count.
        shuffler, order = random.Random(self._seed + start), list[int]()
        while len(order) < count:
            order += shuffler.sample(range(len(self._items)), min(count, len(self._items)))
        self._batches.keys, self._expected = self._split(order[:count]), count

    def prepare_empty(self) -> None:
        self._batches.keys, self._expected = self._probe_batches(), self._workers

    def fit_repeats(self, repeats: int) -> int:
        return balanced_repeats(repeats, len(self._items), self._batch_size, self._workers)

    def validate(self) -> None:
        checked = self._split([_Verified(position) for position in range(len(self._items))])
        self._batches.keys = checked + self._probe_batches()
        for keys, batch in zip(self._batches.keys, self._loader, strict=True):
            if keys[0] is None:
                self._probes += batch
                continue
            for key, image in zip(keys, batch, strict=True):
                item = self._items[key.position]
                shape = (self._crop or item.height, self._crop or item.width, 3)
                if isinstance(image, torch.Tensor) != self._as_tensor or image.shape != shape:
                    raise ContractError(f"{item.name}: the loader delivered something else")
        if len({probe["pid"] for probe in self._probes}) != self._workers:
            raise ContractError(f"not all of {self._workers} workers answered")

    def finish(self) -> dict[str, object]:
        if self._loader.persistent_workers:
            self.prepare_empty()
            self._probes = [probe for batch in self._loader for probe in batch]
        del self._loader  # ends the workers
        method = self._context.get_start_method() if self._context else None
        return {"workers": self._probes, "start_method": method}

    def _split(self, keys: Sequence[object]) -> list[list[Any]]:
        remaining = iter(keys)
        sizes = batch_sizes(len(keys), self._batch_size, self._workers)
        return [list(islice(remaining, size)) for size in sizes]

    def _probe_batches(self) -> list[list[Any]]:
        """Batches are dealt round, so each worker gets one of these."""
        return [[None] for _ in range(self._workers)]


class _Verified(NamedTuple):
    position: int


class _Batches:
    """A batch sampler whose next pass can be set, so that persistent workers are kept."""

    def __init__(self) -> None:
        self.keys: list[list[Any]] = []

    def __iter__(self) -> Iterator[list[Any]]:
        return iter(self.keys)


class _Images(Dataset[object]):
    """An int asks for an image, `_Verified` for a checked one, None for the process's probe."""

    def __init__(
        self, subject: Subject, items: list[Item], crop: int | None, *, as_tensor: bool
    ) -> None:
        self.subject, self.items, self.crop, self.as_tensor = subject, items, crop, as_tensor
        # Forked workers inherit the import, as they do in a training script.
        self.decode = subject.open()

    def __getitem__(self, key: int | _Verified | None) -> object:
        if isinstance(key, int):
            pixels = self.decode(self.items[key].data)
        elif key is None:
            info = get_worker_info()
            return self.subject.probe(info.id if info else None)
        else:
            item = self.items[key.position]
            pixels = verify(item, self.decode(item.data))
        if self.crop:
            pixels = central_crop(pixels, self.crop)
        return torch.from_numpy(pixels) if self.as_tensor else pixels

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "decode": None}


def _open_in_worker(_index: int) -> None:
    info = get_worker_info()
    if info and isinstance(info.dataset, _Images):
        info.dataset.decode = info.dataset.subject.open()


def _collate(images: list[Any], *, stack: bool) -> Any:
    if not stack or isinstance(images[0], dict):
        return images
    # In a worker, default_collate stacks straight into shared memory.
    return default_collate(images) if isinstance(images[0], torch.Tensor) else np.stack(images)


def central_crop(pixels: Pixels, size: int) -> Pixels:
    """A copy of the middle, so that the whole image is freed; zeros where there is no image."""
    height, width = min(pixels.shape[0], size), min(pixels.shape[1], size)
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    middle = pixels[top : top + height, left : left + width]
    if height == width == size:
        return middle.copy()
    padded = np.zeros((size, size, 3), np.uint8)
    top, left = (size - height) // 2, (size - width) // 2
    padded[top : top + height, left : left + width] = middle
    return padded
