"""Samples as a model takes them: the channels first, and a label unless they are pairs."""

from typing import Any

from torch.utils.data import Dataset

from imread_benchmark.layouts.classes import number_classes
from imread_benchmark.pipeline.datasets import Singles


class Examples(Dataset[Any]):
    """Without `labels`, images are ordered by name and labelled by folder, as in ImageFolder."""

    def __init__(self, samples: Singles, labels: list[int] | None = None) -> None:
        reader, self.samples = samples.readers[0], samples
        if not labels:
            samples.keys = sorted(samples.keys, key=reader.name_of)
        self.names = [reader.name_of(key) for key in samples.keys]
        self.classes, self.labels = [""], labels or [0] * len(samples)
        is_paired = len(samples.readers) > 1
        if not (labels or is_paired) and any("/" in name for name in self.names):
            self.classes, self.labels = number_classes(reader.root, self.names, reader.tree()[1])

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Any:
        sample = self.samples[index]
        if isinstance(sample, dict):
            return {side: image.permute(2, 0, 1) for side, image in sample.items()}
        image = sample if self.samples.has_channels_first else sample.permute(2, 0, 1)
        return image, self.labels[index]
