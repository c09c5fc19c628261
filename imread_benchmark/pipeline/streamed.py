"""From shards or Parquet to tensors. Runs, the public Datasets and exported code all use this."""

import random
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import get_worker_info

from imread_benchmark.formats.format import Decode, ImageError
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.pixels import to_rgb
from imread_benchmark.layouts.reader import decode_named
from imread_benchmark.layouts.streams import StoredImage, Stream, shuffled_share
from imread_benchmark.pipeline.datasets import Transforms


class Streamed:
    """A sample is a tensor (H, W, 3), or that and its class. Each epoch has another order."""

    def __init__(
        self, stream: Stream, decode: Decode, transforms: Transforms, *, labelled: bool
    ) -> None:
        self._stream, self._decode, self._transforms = stream, decode, transforms
        self._labelled, self._epochs = labelled, 0

    def __iter__(self) -> Iterator[Any]:
        if (worker := get_worker_info()) is None:
            return self.epoch(random.getrandbits(64))
        # The workers must agree on it. Those that persist are never given a new seed.
        self._epochs += 1
        return self.epoch(worker.seed - worker.id + self._epochs)

    def epoch(self, seed: int) -> Iterator[Any]:
        worker = get_worker_info()
        place = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(self.sample, shuffled_share(self._stream, seed, *place))

    def sample(self, image: StoredImage) -> Any:
        images = [decode_named(self._decode, image.data, image.where)]
        try:
            for transform in self._transforms:
                images = transform(images)
        except ImageError as error:
            raise LayoutError(f"{image.where}: {error.message}", error.fix) from error
        tensor = torch.from_numpy(to_rgb(images[0], "RGB"))
        if not self._labelled:
            return tensor
        if image.label is None:
            raise LayoutError(f"{image.where}: has no class number", "leave out labelled=True")
        return tensor, image.label
