"""From a layout's reader to tensors. Runs, the public Datasets and exported code all use these."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.data import Dataset

from imread_benchmark.formats.format import Array, ImageError
from imread_benchmark.formats.images import orientation_of
from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.pairs import match_pairs, nearest_scale, scale_mismatch, turn_mismatch
from imread_benchmark.layouts.pixels import to_rgb
from imread_benchmark.layouts.reader import Reader, View

Transforms = Sequence[Callable[[list[Array]], list[Array]]]


class Singles(Dataset[Any]):
    """A sample is a tensor (H, W, C). `finish` copies the pixels, given their channel order."""

    has_channels_first = False
    scale = 1

    def __init__(
        self, reader: Reader, transforms: Transforms, finish: Callable[[Array, str], Array] = to_rgb
    ) -> None:
        self.readers, self.keys = [reader], reader.keys
        self.transforms, self.finish = transforms, finish

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Any:
        return torch.from_numpy(self.pixels(index, self.transforms)[0])

    def pixels(self, index: int, transforms: Transforms) -> list[Array]:
        pixels, order, _ = self.readers[0].view(self.keys[index])
        images = [pixels]
        try:
            for transform in transforms:
                images = transform(images)
            return [self.finish(images[0], order)]
        except ImageError as error:
            raise self.readers[0].named(self.keys[index], error) from error


class Pairs(Singles):
    """A sample is `{"hr": ..., "lr": ...}`. The two are matched by name."""

    def __init__(
        self,
        hr: Reader,
        lr: Reader,
        transforms: Transforms,
        finish: Callable[[Array, str], Array] = to_rgb,
        *,
        scale: int | None,
        lr_name: str | None = None,
    ) -> None:
        super().__init__(hr, transforms, finish)
        one_root = os.path.samefile(hr.root, lr.root)
        pairing = match_pairs(hr.keys, lr.keys, lr_name, scale, one_root=one_root)
        if lone := [hr.name_of(key) for key in pairing.without_lr]:
            message = f"{lr.root}: has no LR for {listed(lone)}"
            fix = "add or remove them" if lr_name else "add them, or give lr_name, such as '{}x4'"
            raise LayoutError(message, fix)
        self.readers = [hr, lr]
        self.keys, self._lr_keys = list(pairing.partners), pairing.partners
        self.scale = scale or nearest_scale(*(view.pixels.shape for view in self._views(0)))

    def __getitem__(self, index: int) -> Any:
        high, low = self.pixels(index, self.transforms)
        return {"hr": torch.from_numpy(high), "lr": torch.from_numpy(low)}

    def pixels(self, index: int, transforms: Transforms) -> list[Array]:
        (high, low), hr, key = self._views(index), self.readers[0], self.keys[index]
        if cause := turn_mismatch(_orientation(high), _orientation(low)):
            warnings.warn(f"{hr.where(key)}: {cause}", stacklevel=2)
        if cause := scale_mismatch(high.pixels.shape, low.pixels.shape, self.scale):
            fix = "cut HR to a multiple of the scale, and make LR from that"
            raise LayoutError(f"{hr.where(key)}: {cause}", fix)
        images = [high.pixels, low.pixels]
        try:
            for transform in transforms:
                images = transform(images)
            return [self.finish(images[0], high.order), self.finish(images[1], low.order)]
        except ImageError as error:
            raise hr.named(key, error) from error

    def _views(self, index: int) -> tuple[View, View]:
        (hr, lr), key = self.readers, self.keys[index]
        return hr.view(key), lr.view(self._lr_keys[key])


def _orientation(view: View) -> int:
    return orientation_of(view.file) if view.file else 1
