"""What a trial that reads a layout gives its loader: a Dataset, and the keys that check it."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from torch.utils.data import Dataset, default_collate, get_worker_info

from imread_benchmark.decoders import pillow
from imread_benchmark.decoders.contract import Decode, Pixels
from imread_benchmark.layouts import pipeline
from imread_benchmark.layouts.datasets import FileDataset, LayoutDataset
from imread_benchmark.worker.items import ContractError, Item, checksum, joined
from imread_benchmark.worker.loader import Verified
from imread_benchmark.worker.subject import Subject

CLOSE = "close"


class SubjectDecode:
    """The subject's function, opened again in a worker that is not forked."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._decode: Decode = subject.open()

    def __call__(self, data: bytes) -> Pixels:
        return self._decode(data)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._subject,)


class ImageFolderDataset(FileDataset):
    """Its samples are torchvision's own, with the channels first."""

    def __init__(self, root: str, **options: Any) -> None:
        from torchvision import transforms
        from torchvision.datasets import ImageFolder

        super().__init__(root, **options)
        crop = transforms.RandomResizedCrop if self._resizes else transforms.RandomCrop
        steps = [crop(self._crop), transforms.PILToTensor()]
        steps[:0] = [transforms.Resize(self._side)] if self._side else []
        # A derived layout is the one folder in its parent, with its files in the keys' order.
        self._folder = ImageFolder(
            os.path.dirname(root), transforms.Compose(steps), is_valid_file=os.path.isfile
        )
        if [path for path, _ in self._folder.samples] != list(map(self._hr.where, self.keys)):
            raise ContractError("ImageFolder found other files than the layout's")

    def __getitem__(self, index: int) -> Any:
        return self._folder[index][0]


class Samples(Dataset[object]):
    """An int asks the Dataset itself. The other keys are never timed."""

    def __init__(self, subject: Subject, dataset: LayoutDataset, items: list[Item]) -> None:
        self._subject, self._dataset, self._items = subject, dataset, items
        places = {key: index for index, key in enumerate(dataset.keys)}
        self._indices = [places[item.name] for item in items]

    def __getitem__(self, key: int | Verified | str | None) -> object:
        if isinstance(key, int):
            return self._dataset[key]
        if isinstance(key, Verified):
            self._verify(self._items[key.position], index := self._indices[key.position])
            return self[index]
        if key == CLOSE:
            self._dataset.close()
            return {"pid": os.getpid()}
        if info := get_worker_info():
            self._subject.open()  # sets its threads, where nothing is decoded
        return self._subject.probe(info.id if info else None)

    def squared_errors(self) -> list[float]:
        """Of each reduced image against Pillow's whole one, both at the size that is needed."""
        from PIL import Image

        errors, reference = [], pillow.DECODER.open(None)
        for index in self._indices:
            whole = Image.fromarray(reference(self._dataset._hr.stored(self._dataset.keys[index])))
            side = min(self._subject.least_side or 1, *whole.size)
            height, width = pipeline.with_shorter_side(whole.height, whole.width, side)
            expected = np.asarray(whole.resize((width, height), Image.Resampling.BILINEAR), float)
            reduced = pipeline.resize(self._dataset._whole(index)[0], height, width)
            errors.append(float(np.mean((reduced - expected) ** 2)))
        return errors

    def _verify(self, item: Item, index: int) -> None:
        whole = self._dataset._whole(index)
        found = (*whole[0].shape[:2], joined([checksum(image) for image in whole]))
        least = self._subject.least_side
        is_reduced = least and least <= min(found[:2]) < min(item.height, item.width)
        if not is_reduced and found != (item.height, item.width, item.checksum):
            raise ContractError(f"{item.name}: other pixels than its source's")


def collate(samples: list[Any]) -> Any:
    is_probe = isinstance(samples[0], dict) and "pid" in samples[0]
    return samples if is_probe else default_collate(samples)
