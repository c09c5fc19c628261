"""A torch Dataset for each layout. `storage-supply` times these very classes."""

from __future__ import annotations

import io
import os
import warnings
from functools import cache, partial
from typing import Any, Literal, TypeAlias

import cv2
import torch
from torch.utils.data import Dataset

from imread_benchmark.decoders import opencv
from imread_benchmark.formats.format import Array, Decode, ImageError
from imread_benchmark.formats.images import read_header, read_pixels, read_rgb
from imread_benchmark.layouts.classes import number_classes
from imread_benchmark.layouts.database import LmdbReader
from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.folders import FileReader, NpyReader
from imread_benchmark.layouts.pairs import match_pairs, nearest_scale, scale_mismatch, turn_mismatch
from imread_benchmark.layouts.pipeline import (
    random_origin,
    random_region,
    resize,
    with_shorter_side,
)
from imread_benchmark.layouts.pixels import to_rgb, to_unchanged
from imread_benchmark.layouts.reader import Reader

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
        palette_indices: bool = False,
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
        if palette_indices and (not unchanged or resize or crop_mode == "resized"):
            fix = "give unchanged=True, and no resize, which would blend them"
            raise LayoutError("palette_indices gives stored values", fix)
        self._crop, self._resizes, self._side = crop, crop_mode == "resized", resize
        self._unchanged, self._indices = unchanged, palette_indices
        self._finish = to_unchanged if unchanged else to_rgb
        self._hr = self._open(_absolute(root))
        self._lr = None if lr_root is None else self._open(_absolute(lr_root))
        self.keys, self._lr_keys, self.scale = self._hr.keys, list[str](), 1
        if self._lr:
            self._pair(self._lr, scale, lr_name)
        self.classes, self._labels = list[str](), list[int]()
        if labelled:
            self.classes, labels = number_classes(self._hr.root, *self._hr.tree())
            by_key = dict(zip(self._hr.keys, labels, strict=True))
            self._labels = [by_key[key] for key in self.keys]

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
        pixels, order, _ = self._hr.view(key)
        height, width = pixels.shape[:2]
        if side:
            pixels = _resized(pixels, *with_shorter_side(height, width, side))
        if crop and self._resizes:
            pixels = _resized(pixels[random_region(height, width)], crop, crop)
        elif crop:
            top, left = self._origin(key, pixels.shape, crop)
            pixels = pixels[top : top + crop, left : left + crop]
        try:
            return self._finish(pixels, order)
        except ImageError as error:
            raise self._hr.named(key, error) from error

    def _pair_at(self, lr: Reader, index: int, crop: int | None) -> tuple[Array, Array]:
        key, lr_key, scale = self.keys[index], self._lr_keys[index], self.scale
        views = self._hr.view(key), lr.view(lr_key)
        (high, high_order, _), (low, low_order, _) = views
        if cause := turn_mismatch(self._hr.orientation(views[0]), lr.orientation(views[1])):
            warnings.warn(f"{self._hr.where(key)}: {cause}", stacklevel=2)
        if cause := scale_mismatch(high.shape, low.shape, scale):
            fix = "cut HR to a multiple of the scale, and make LR from that"
            raise LayoutError(f"{self._hr.where(key)}: {cause}", fix)
        if crop:
            top, left = self._origin(key, low.shape, side := crop // scale)
            low = low[top : top + side, left : left + side]
            high = high[scale * top : scale * top + crop, scale * left : scale * left + crop]
        try:
            return self._finish(high, high_order), self._finish(low, low_order)
        except ImageError as error:
            raise self._hr.named(key, error) from error

    def close(self) -> None:
        """Let go of what this process holds open. The next read opens it again."""
        for reader in filter(None, (self._hr, self._lr)):
            reader.release()

    def _open(self, root: str) -> Reader:
        raise NotImplementedError

    def _pair(self, lr: Reader, scale: int | None, template: str | None) -> None:
        one_root = os.path.samefile(self._hr.root, lr.root)
        pairing = match_pairs(self._hr.keys, lr.keys, template, scale, one_root=one_root)
        if pairing.without_lr:
            message = f"{lr.root}: has no LR for {listed(pairing.without_lr)}"
            raise LayoutError(message, "add them, or give lr_name, such as '{}x4'")
        self.keys, self._lr_keys = list(pairing.partners), list(pairing.partners.values())
        if scale is None:
            high, low = self._hr.view(self.keys[0]), lr.view(self._lr_keys[0])
            scale = nearest_scale(high.pixels.shape, low.pixels.shape)
        if self._crop and self._crop % scale:
            raise LayoutError(f"a crop of {self._crop} is not a multiple of the scale, {scale}")
        self.scale = scale

    def _origin(self, key: str, shape: tuple[int, ...], side: int) -> tuple[int, int]:
        if min(shape[:2]) < side:
            own = f"{shape[1] * self.scale}x{shape[0] * self.scale}"
            message = f"{self._hr.where(key)}: {own} is smaller than the crop of {self._crop}"
            raise LayoutError(message, "take it out of the dataset, or crop less")
        return random_origin(shape[0], shape[1], side)


class FileDataset(LayoutDataset):
    """Image files, or their tiles. `decode` makes RGB of a file's bytes."""

    def __init__(
        self, root: Root, lr_root: Root | None = None, *, decode: Decode | None = None, **more: Any
    ) -> None:
        self._decode = decode
        super().__init__(root, lr_root, **more)

    def _open(self, root: str) -> Reader:
        return FileReader(root, _decoder(self, root, self._decode))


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
        return LmdbReader(root, _decoder(self, root, self._decode), readahead=self._readahead)


def _decoder(dataset: LayoutDataset, root: str, given: Decode | None) -> Decode:
    if not dataset._unchanged:
        return given or partial(read_rgb, decode=decode_with_opencv)
    if given:
        raise LayoutError("a decode function gives 8-bit RGB", "leave it out, or unchanged")
    return (
        partial(read_pixels, palette_indices=True) if dataset._indices else partial(_stored, root)
    )


def _stored(root: str, data: bytes) -> Array:
    if read_header(io.BytesIO(data)).colour == "palette":
        message = f"{root}: a palette becomes colours; for a mask, give palette_indices=True"
        warnings.warn(message, stacklevel=2)
    return read_pixels(data)


def decode_with_opencv(data: bytes) -> Array:
    return _opencv()(data)


@cache
def _opencv() -> Decode:
    return opencv.DECODER.open(None)


def _resized(pixels: Array, height: int, width: int) -> Array:
    if pixels.dtype == "uint8":
        resized: Array = resize(pixels.reshape(*pixels.shape[:2], -1), height, width)
        return resized
    shrinks = pixels.shape[0] > height and pixels.shape[1] > width  # averaging does not alias
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def _absolute(root: Root) -> str:
    return os.path.abspath(os.path.expanduser(root))
