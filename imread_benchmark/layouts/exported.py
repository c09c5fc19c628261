"""The Datasets of the module that `train compare` writes, which is made of this source."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any

import torch

from imread_benchmark.formats.format import Array, Decode
from imread_benchmark.formats.images import orientation_of, read_rgb
from imread_benchmark.layouts.classes import number_classes
from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.listing import keyed, list_images
from imread_benchmark.layouts.pairs import match_pairs, scale_mismatch, turn_mismatch
from imread_benchmark.layouts.pipeline import random_origin


def read_image(path: str, decode: Decode) -> tuple[Array, bytes]:
    """Its pixels, and the file's bytes."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        return read_rgb(data, decode), data
    except MemoryError:
        raise
    except Exception as error:  # each library has kinds of its own
        raise LayoutError(f"{path}: {error}") from error


class LabelledImages(torch.utils.data.Dataset[Any]):
    """Labelled by folder, as ImageFolder does. `sample` makes a tensor from an image's path."""

    def __init__(self, root: str, sample: Callable[[str], Any]) -> None:
        self.root, self.sample = os.fspath(root), sample
        self.names, folders = list_images(self.root)
        self.classes, self.labels = [""], [0] * len(self.names)
        if any("/" in name for name in self.names):
            self.classes, self.labels = number_classes(self.root, self.names, folders)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.sample(os.path.join(self.root, self.names[index])), self.labels[index]


class PairedImages(torch.utils.data.Dataset[Any]):
    """Patches of the same region of HR and LR, which are matched by name."""

    def __init__(
        self, root: str, lr_root: str, decode: Decode, lr_name: str, crop: int, scale: int
    ) -> None:
        self.decode, self.crop, self.scale = decode, crop, scale
        hr, lr = (keyed(list_images(os.fspath(each))[0], each) for each in (root, lr_root))
        pairing = match_pairs(hr, lr, lr_name, one_root=os.path.samefile(root, lr_root))
        if lone := [hr[key] for key in pairing.without_lr]:
            raise LayoutError(f"{lr_root}: has no LR for {listed(lone)}", "add or remove them")
        self.pairs = [
            (os.path.join(root, hr[key]), os.path.join(lr_root, lr[partner]))
            for key, partner in pairing.partners.items()
        ]

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        path, scale = self.pairs[index][0], self.scale
        (hr, hr_file), (lr, lr_file) = (read_image(p, self.decode) for p in self.pairs[index])
        if cause := turn_mismatch(orientation_of(hr_file), orientation_of(lr_file)):
            warnings.warn(f"{path}: {cause}", stacklevel=2)
        if cause := scale_mismatch(hr.shape, lr.shape, scale):
            raise LayoutError(f"{path}: {cause}")
        top, left = patch_origin(path, lr, side := self.crop // scale)
        return {
            "hr": patch(hr, scale * top, scale * left, self.crop),
            "lr": patch(lr, top, left, side),
        }


def patch_origin(path: str, pixels: Array, side: int) -> tuple[int, int]:
    if min(pixels.shape[:2]) < side:
        raise LayoutError(f"{path}: is smaller than the crop")
    return random_origin(pixels.shape[0], pixels.shape[1], side)


def patch(pixels: Array, top: int, left: int, side: int) -> torch.Tensor:
    return torch.from_numpy(pixels[top : top + side, left : left + side].copy()).permute(2, 0, 1)
