"""The trial of `loader-supply`: the same bytes through a real DataLoader."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, default_collate, get_worker_info

from imread_benchmark.decoders.contract import Pixels
from imread_benchmark.worker.items import ContractError, Item, verify
from imread_benchmark.worker.loader import LoaderTrial, Verified
from imread_benchmark.worker.subject import Subject


class LoaderSupply(LoaderTrial):
    def __init__(
        self,
        subject: Subject,
        items: list[Item],
        seed: int,
        *,
        delivery: str,
        crop: int | None = None,
        **loader: Any,
    ) -> None:
        self._items, self._crop, self._as_tensor = items, crop, delivery == "tensor"
        self._seed = seed
        self._held: object = None
        self._epoch: Iterator[Any] | None = None
        super().__init__(
            _Images(subject, items, crop, as_tensor=self._as_tensor),
            partial(_collate, stack=crop is not None),
            len(items),
            worker_init_fn=_open_in_worker,
            **loader,
        )

    def run(self) -> None:
        delivered, epoch = 0, self._epoch
        for batch in self._loader if epoch is None else islice(epoch, len(self._batches.keys)):
            self._held = batch  # until the next has come, as in any loop: the allocator notices
            delivered += len(batch)
        self._check_delivered(delivered)

    def check_pixels(self) -> None:
        self._batches.is_endless, self._epoch = False, None
        for key, image in self._validated(iter):
            item = self._items[key.position]
            shape = (self._crop or item.height, self._crop or item.width, 3)
            if isinstance(image, torch.Tensor) != self._as_tensor or image.shape != shape:
                raise ContractError(f"{item.name}: the loader delivered something else")

    def validate(self) -> None:
        super().validate()
        if not self._workers:  # its turns are short, and none should pay for starting an epoch
            self._batches.is_endless = True
            self._epoch = iter(self._loader)

    def _order(self, start: int, count: int) -> list[int]:
        """However a pass is cut into turns, each traversal has every item once."""
        places = (divmod(place, len(self._items)) for place in range(start, start + count))
        return [_shuffled(len(self._items), self._seed + lap)[index] for lap, index in places]


@lru_cache(2)
def _shuffled(count: int, seed: int) -> list[int]:
    return random.Random(seed).sample(range(count), count)


class _Images(Dataset[object]):
    """An int asks for an image, `Verified` for a checked one, None for the process's probe."""

    def __init__(
        self, subject: Subject, items: list[Item], crop: int | None, *, as_tensor: bool
    ) -> None:
        self.subject, self.items, self.crop, self.as_tensor = subject, items, crop, as_tensor
        # Forked workers inherit the import, as they do in a training script.
        self.decode = subject.open()

    def __getitem__(self, key: int | Verified | None) -> object:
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
