"""From shards or Parquet to tensors. Runs, the public Datasets and exported code all use this."""

import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import get_worker_info

from imread_benchmark.formats.format import Decode, ImageError
from imread_benchmark.layouts.epochs import Epochs
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.pixels import to_rgb
from imread_benchmark.layouts.reader import decode_named
from imread_benchmark.layouts.streams import StoredImage, Stream
from imread_benchmark.pipeline.datasets import Transforms


class Streamed:
    """A sample is a tensor (H, W, 3); with `class_of`, that and its class."""

    def __init__(
        self,
        stream: Stream,
        decode: Decode,
        transforms: Transforms,
        class_of: Callable[[StoredImage], int] | None = None,
    ) -> None:
        self.epochs, self._decode, self._transforms = Epochs(stream), decode, transforms
        self._class_of, self._begun = class_of, 0

    def next_epoch(self, rank: int, ranks: int) -> Iterator[Any]:
        """Each has another order."""
        if (worker := get_worker_info()) is None:
            return self.epoch(random.getrandbits(64), rank, ranks)
        # The workers must agree on it. Those that persist are never given a new seed.
        self._begun += 1
        return self.epoch(worker.seed - worker.id + self._begun, rank, ranks)

    def epoch(self, seed: int, rank: int = 0, ranks: int = 1) -> Iterator[Any]:
        worker = get_worker_info()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(self.sample, self.epochs.share(seed, number, workers, rank, ranks))

    def sample(self, image: StoredImage) -> Any:
        images = [decode_named(self._decode, image.read(), image.where)]
        try:
            for transform in self._transforms:
                images = transform(images)
        except ImageError as error:
            raise LayoutError(f"{image.where}: {error.message}", error.fix) from error
        tensor = torch.from_numpy(to_rgb(images[0], "RGB"))
        return (tensor, self._class_of(image)) if self._class_of else tensor
