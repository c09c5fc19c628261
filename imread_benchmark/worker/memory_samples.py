"""Samples from the bytes that the process holds."""

import random
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from imread_benchmark.decoders.contract import Pixels
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.worker.items import Item, verify
from imread_benchmark.worker.samples import Samples
from imread_benchmark.worker.under_test import DecoderUnderTest


class MemorySamples(Samples):
    def __init__(
        self, pipeline: Pipeline, under_test: DecoderUnderTest, items: list[Item], seed: int
    ) -> None:
        super().__init__(pipeline, under_test, items, seed)
        self._transforms = [transform.function.load() for transform in pipeline.transforms]
        self._crop, self._as_tensor = pipeline.crop, pipeline.source.gives_tensors
        # Forked workers inherit the import, as they do in a training script.
        self.decode = under_test.open()

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "decode": None}

    def start_worker(self) -> None:
        self.decode = self.under_test.open()

    def sample(self, index: int) -> object:
        return self._delivered(self.decode(self.items[index].data))

    def verified(self, position: int) -> object:
        item = self.items[position]
        return self._delivered(verify(item, self.decode(item.data)))

    def stack(self, samples: list[Any]) -> Any:
        if not self._crop:
            return samples
        # In a worker, default_collate stacks straight into shared memory.
        return super().stack(samples) if self._as_tensor else np.stack(samples)

    def misshapen(self, batch: Any, items: list[Item]) -> Item | None:
        for image, item in zip(batch, items, strict=True):
            shape = (self._crop or item.height, self._crop or item.width, 3)
            if isinstance(image, torch.Tensor) != self._as_tensor or image.shape != shape:
                return item
        return None

    def order(self, start: int, count: int) -> list[int]:
        return shuffled_order(len(self.items), self.seed, start, count)

    def _delivered(self, pixels: Pixels) -> object:
        for transform in self._transforms:
            [pixels] = transform([pixels])
        return torch.from_numpy(pixels) if self._as_tensor else pixels


def shuffled_order(length: int, seed: int, start: int, count: int) -> list[int]:
    """However a pass is cut into turns, each traversal has every item once."""
    places = (divmod(place, length) for place in range(start, start + count))
    return [_shuffled(length, seed + lap)[index] for lap, index in places]


@lru_cache(2)
def _shuffled(count: int, seed: int) -> list[int]:
    return random.Random(seed).sample(range(count), count)
