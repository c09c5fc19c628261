"""Samples as a model takes them: the channels first, and a label unless they are pairs."""

from typing import Any

from torch.utils.data import Dataset

from imread_benchmark.pipeline.datasets import Singles


class Examples(Dataset[Any]):
    def __init__(self, samples: Singles, labels: list[int]) -> None:
        self.samples, self.labels = samples, labels

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Any:
        sample = self.samples[index]
        if isinstance(sample, dict):
            return {side: image.permute(2, 0, 1) for side, image in sample.items()}
        image = sample if self.samples.has_channels_first else sample.permute(2, 0, 1)
        return image, self.labels[index]
