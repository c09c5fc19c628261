"""A torch Dataset for each layout. `storage-supply` times these very classes."""

from __future__ import annotations

import os
from random import random
from typing import Any, Literal, TypeAlias
from urllib.parse import unquote

import cv2
import torch
from torch.utils.data import Dataset

from imread_benchmark.decoders.contract import Decode
from imread_benchmark.layouts import pipeline
from imread_benchmark.layouts.database import LmdbReader
from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.folders import FileReader, NpyReader
from imread_benchmark.layouts.pairs import match_pairs, nearest_scale, scale_mismatch
from imread_benchmark.layouts.pixels import Array, to_rgb, to_unchanged
from imread_benchmark.layouts.reader import OpenCvDecode, Reader

Root: TypeAlias = "str | os.PathLike[str]"


class LayoutDataset(Dataset[Any]):
    """An item is a `uint8` tensor (H, W, 3) in RGB; for pairs, `{"hr": ..., "lr": ...}`."""

    def __init__(
        self,
        root: Root,
        lr_root: Root | None = None,
        *,
        crop: int | None = None,
        crop_mode: Literal["patch", "resized"] = "patch",
        resize: int | None = None,
        scale: int | None = None,
        lr_name: str | None = None,
        unchanged: bool = False,
        labelled: bool = False,
    ) -> None:
        if crop_mode not in ("patch", "resized"):
            raise LayoutError(f"crop_mode is '{crop_mode}'", "give 'patch' or 'resized'")
        if crop_mode == "resized" and (lr_root is not None or crop is None):
            raise LayoutError("a resized crop needs a crop, and is for single images")
        if resize is not None and (lr_root is not None or crop_mode == "resized"):
            raise LayoutError("resize is for a patch of a single image")
        if resize is not None and resize < (crop or 1):
            raise LayoutError(
                f"resize is {resize} and crop is {crop}", "resize to the crop or more"
            )
        if any(value is not None and value < 1 for value in (crop, scale)):
            raise LayoutError(f"crop is {crop} and scale is {scale}", "give 1 or more")
        self._crop, self._resizes, self._unchanged = crop, crop_mode == "resized", unchanged
        self._side = resize
        self._finish = to_unchanged if unchanged else to_rgb
        self._hr = self._open(_absolute(root))
        self._lr = None if lr_root is None else self._open(_absolute(lr_root))
        self.keys, self._lr_keys, self.scale = self._hr.keys, list[str](), 1
        if self._lr:
            self._pair(self._lr, scale, lr_name)
        self.classes, self._labels = _classes(self._hr.root, self.keys) if labelled else ([], [])

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Any:
        item: Any
        if self._lr is None:
            item = torch.from_numpy(self._single(self.keys[index], self._crop, self._side))
        else:
            high, low = self._pair_at(self._lr, index, self._crop)
            item = {"hr": torch.from_numpy(high), "lr": torch.from_numpy(low)}
        return (item, self._labels[index]) if self._labels else item

    def _whole(self, index: int) -> tuple[Array, ...]:
        """HR, then LR if there is one, with no crop."""
        if self._lr is None:
            return (self._single(self.keys[index], None, None),)
        return self._pair_at(self._lr, index, None)

    def _single(self, key: str, crop: int | None, side: int | None) -> Array:
        pixels, order = self._hr.view(key)
        height, width = pixels.shape[:2]
        if side:
            pixels = _resized(pixels, *pipeline.with_shorter_side(height, width, side))
        if crop and self._resizes:
            pixels = _resized(pixels[pipeline.random_region(height, width)], crop, crop)
        elif crop:
            top, left = self._origin(key, pixels.shape, crop)
            pixels = pixels[top : top + crop, left : left + crop]
        try:
            return self._finish(pixels, order)
        except LayoutError as error:
            raise self._hr.named(key, error) from error

    def _pair_at(self, lr: Reader, index: int, crop: int | None) -> tuple[Array, Array]:
        key, lr_key, scale = self.keys[index], self._lr_keys[index], self.scale
        (high, high_order), (low, low_order) = self._hr.view(key), lr.view(lr_key)
        if cause := scale_mismatch(high.shape, low.shape, scale):
            fix = "cut HR to a multiple of the scale, and make LR from that"
            raise LayoutError(f"{self._hr.where(key)}: {cause}", fix)
        if crop:
            top, left = self._origin(key, low.shape, side := crop // scale)
            low = low[top : top + side, left : left + side]
            high = high[scale * top : scale * top + crop, scale * left : scale * left + crop]
        try:
            return self._finish(high, high_order), self._finish(low, low_order)
        except LayoutError as error:
            raise self._hr.named(key, error) from error

    def close(self) -> None:
        """Let go of what this process holds open. The next read opens it again."""
        for reader in filter(None, (self._hr, self._lr)):
            reader.release()

    def _open(self, root: str) -> Reader:
        raise NotImplementedError

    def _decoder(self, given: Decode | None) -> Decode | None:
        if self._unchanged and given:
            raise LayoutError("a decode function gives 8-bit RGB", "leave it out, or unchanged")
        return None if self._unchanged else given or OpenCvDecode()

    def _pair(self, lr: Reader, scale: int | None, template: str | None) -> None:
        one_root = os.path.samefile(self._hr.root, lr.root)
        pairing = match_pairs(self._hr.keys, lr.keys, template, scale, one_root=one_root)
        if pairing.without_lr:
            message = f"{lr.root}: has no LR for {listed(pairing.without_lr)}"
            raise LayoutError(message, "add them, or give lr_name, such as '{}x4'")
        self.keys, self._lr_keys = list(pairing.partners), list(pairing.partners.values())
        if scale is None:
            (high, _), (low, _) = self._hr.view(self.keys[0]), lr.view(self._lr_keys[0])
            scale = nearest_scale(high.shape, low.shape)
        if self._crop and self._crop % scale:
            raise LayoutError(f"a crop of {self._crop} is not a multiple of the scale, {scale}")
        self.scale = scale

    def _origin(self, key: str, shape: tuple[int, ...], side: int) -> tuple[int, int]:
        """From Python's generator, which a DataLoader seeds in each worker. torch's is slow."""
        rows, columns = shape[0] - side + 1, shape[1] - side + 1
        if rows < 1 or columns < 1:
            own = f"{shape[1] * self.scale}x{shape[0] * self.scale}"
            message = f"{self._hr.where(key)}: {own} is smaller than the crop of {self._crop}"
            raise LayoutError(message, "take it out of the dataset, or crop less")
        return int(random() * rows), int(random() * columns)


class FileDataset(LayoutDataset):
    """Image files, or their tiles. `decode` makes RGB of a file's bytes; by default, OpenCV."""

    def __init__(
        self, root: Root, lr_root: Root | None = None, *, decode: Decode | None = None, **more: Any
    ) -> None:
        self._decode = decode
        super().__init__(root, lr_root, **more)

    def _open(self, root: str) -> Reader:
        return FileReader(root, self._decoder(self._decode))


class NpyDataset(LayoutDataset):
    """NPY files. With `mmap`, only the crop's rows are read."""

    def __init__(
        self,
        root: Root,
        lr_root: Root | None = None,
        *,
        mmap: bool = False,
        channel_order: Literal["BGR", "RGB"] = "BGR",
        **more: Any,
    ) -> None:
        self._mapped, self._order = mmap, channel_order.upper()
        if self._order not in ("BGR", "RGB"):
            raise LayoutError(f"channel_order is '{channel_order}'", "give 'BGR' or 'RGB'")
        super().__init__(root, lr_root, **more)

    def _open(self, root: str) -> Reader:
        return NpyReader(root, mapped=self._mapped, order=self._order)


class LmdbDataset(LayoutDataset):
    """An LMDB of PNGs or of raw pixels, with any number of workers and any start method."""

    def __init__(
        self,
        root: Root,
        lr_root: Root | None = None,
        *,
        readahead: bool = False,
        decode: Decode | None = None,
        **more: Any,
    ) -> None:
        self._readahead, self._decode = readahead, decode
        super().__init__(root, lr_root, **more)

    def _open(self, root: str) -> Reader:
        return LmdbReader(root, self._decoder(self._decode), readahead=self._readahead)


def _resized(pixels: Array, height: int, width: int) -> Array:
    if pixels.dtype == "uint8":
        resized: Array = pipeline.resize(pixels.reshape(*pixels.shape[:2], -1), height, width)
        return resized
    shrinks = pixels.shape[0] > height and pixels.shape[1] > width  # averaging does not alias
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def _absolute(root: Root) -> str:
    return os.path.abspath(os.path.expanduser(root))


def _classes(root: str, keys: list[str]) -> tuple[list[str], list[int]]:
    """The top folders in order, as ImageFolder numbers them, and each key's number."""
    if loose := [key for key in keys if "/" not in key]:
        message = f"{root}: not in a class's folder: {listed(loose)}"
        raise LayoutError(message, "move each into one, or leave out labelled")
    folders = [unquote(key.partition("/")[0]) for key in keys]  # an LMDB's keys are escaped
    numbers = {name: number for number, name in enumerate(sorted(set(folders)))}
    return list(numbers), [numbers[name] for name in folders]
