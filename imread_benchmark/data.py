"""The public Python API for training: a torch Dataset for each storage layout."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal, TypeAlias

import cv2  # noqa: F401 - imported before workers are forked, or each would import it every epoch
from torch import distributed
from torch.utils.data import Dataset, IterableDataset, get_worker_info

from imread_benchmark.decoders import opencv
from imread_benchmark.formats.format import Array, Decode
from imread_benchmark.formats.images import check_size, read_header, read_pixels, read_rgb
from imread_benchmark.formats.jpeg import FILLED_GREY, check_jpeg
from imread_benchmark.formats.jpeg_markers import JPEG_START, lacks_end
from imread_benchmark.layouts.classes import number_classes
from imread_benchmark.layouts.database import LmdbReader
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.folders import FileReader
from imread_benchmark.layouts.npy_files import NpyReader
from imread_benchmark.layouts.numbering import Numbering
from imread_benchmark.layouts.parquet_stream import ParquetStream
from imread_benchmark.layouts.pixels import to_rgb, to_unchanged
from imread_benchmark.layouts.reader import Reader
from imread_benchmark.layouts.shard_stream import ShardStream
from imread_benchmark.layouts.stream_files import files_of
from imread_benchmark.layouts.streams import Stream
from imread_benchmark.pipeline.datasets import Pairs, Singles, Transforms
from imread_benchmark.pipeline.streamed import Streamed
from imread_benchmark.pipeline.transforms.patch import random_patch
from imread_benchmark.pipeline.transforms.resize import resize_shorter_side
from imread_benchmark.pipeline.transforms.resized_crop import random_resized_crop

__all__ = [
    "FileDataset",
    "LayoutError",
    "LmdbDataset",
    "NpyDataset",
    "ParquetDataset",
    "ShardDataset",
]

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
        transforms = _transforms(crop, crop_mode, resize, scale, is_paired=lr_root is not None)
        if palette_indices and (not unchanged or resize or crop_mode == "resized"):
            fix = "give unchanged=True, and no resize, which would blend them"
            raise LayoutError("palette_indices gives stored values", fix)
        self._unchanged, self._indices = unchanged, palette_indices
        hr, finish = self._open(_absolute(root)), to_unchanged if unchanged else to_rgb
        if lr_root is None:
            self._samples = Singles(hr, transforms, finish)
        else:
            lr = self._open(_absolute(lr_root))
            self._samples = Pairs(hr, lr, transforms, finish, scale=scale, lr_name=lr_name)
        self.scale = self._samples.scale
        if crop and crop % self.scale:
            raise LayoutError(f"a crop of {crop} is not a multiple of the scale, {self.scale}")
        self.classes, self._labels = list[str](), dict[str, int]()
        if labelled:
            self.classes, labels = number_classes(hr.root, *hr.tree())
            self._labels = dict(zip(hr.keys, labels, strict=True))

    @property
    def keys(self) -> list[str]:
        return self._samples.keys

    @keys.setter
    def keys(self, keys: list[str]) -> None:
        self._samples.keys = keys

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Any:
        sample = self._samples[index]
        return (sample, self._labels[self.keys[index]]) if self._labels else sample

    def close(self) -> None:
        """Let go of what this process holds open. The next read opens it again."""
        for reader in self._samples.readers:
            reader.release()

    def _open(self, root: str) -> Reader:
        raise NotImplementedError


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


class StreamDataset(IterableDataset[Any]):
    """An `IterableDataset`, so give its DataLoader no `shuffle`.

    It shuffles the order of its shards or row groups, and then draws from a buffer of images.
    Under `torch.distributed` each rank gets an equal share, unless `root` is a list.
    """

    _STREAM: type[Stream]

    def __init__(
        self,
        root: Root | Sequence[Root],
        *,
        split: str | None = None,
        field: str | None = None,
        crop: int | None = None,
        crop_mode: Literal["patch", "resized"] = "patch",
        resize: int | None = None,
        labelled: bool = False,
        classes: Sequence[str] | None = None,
        split_by_rank: bool | None = None,
        decode: Decode | None = None,
    ) -> None:
        transforms = _transforms(crop, crop_mode, resize)
        if classes is not None and (isinstance(classes, str) or not labelled):
            raise LayoutError("classes names the labels", "give a list, and labelled=True")
        roots = [root] if isinstance(root, str | os.PathLike) else root
        self._is_split = roots is not root if split_by_rank is None else split_by_rank
        self._rank = (0, 1)
        # A launcher's variable tells of ranks before the script has made its process group.
        has_ranks = self._find_rank()[1] > 1 or os.environ.get("WORLD_SIZE", "1") != "1"
        files = files_of(list(map(_absolute, roots)), self._STREAM.SUFFIXES, split)
        stream, class_of = self._STREAM(files.root, files.paths, field), None
        self.classes: list[str] = []
        if labelled:
            may_be_part = has_ranks and not self._is_split
            numbering = Numbering(stream, files, classes, may_be_part=may_be_part)
            self.classes, class_of = numbering.classes, numbering.number
        self._samples = Streamed(stream, _rgb_decoder(decode), transforms, class_of)
        if has_ranks and self._is_split:
            self._samples.epochs.count()

    def __iter__(self) -> Iterator[Any]:
        rank, ranks = self._find_rank() if self._is_split else (0, 1)
        return self._samples.next_epoch(rank, ranks)

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is not forked has no process group to ask."""
        return self.__dict__ | {"_rank": self._find_rank()}

    def _find_rank(self) -> tuple[int, int]:
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        return self._rank if get_worker_info() else (0, 1)


class ShardDataset(StreamDataset):
    """WebDataset shards. `field` chooses among a sample's images, as in "left.png"."""

    _STREAM = ShardStream


class ParquetDataset(StreamDataset):
    """Hugging Face's Parquet files. `field` chooses among the columns of images."""

    _STREAM = ParquetStream


def _transforms(
    crop: int | None,
    crop_mode: str,
    resize: int | None,
    scale: int | None = None,
    *,
    is_paired: bool = False,
) -> Transforms:
    if crop_mode not in ("patch", "resized"):
        raise LayoutError(f"crop_mode is '{crop_mode}'", "give 'patch' or 'resized'")
    if crop_mode == "resized" and (is_paired or crop is None):
        raise LayoutError("a resized crop needs a crop, and is for single images")
    if resize is not None and (is_paired or crop_mode == "resized"):
        raise LayoutError("resize is for a patch of a single image")
    if resize is not None and resize < (crop or 1):
        raise LayoutError(f"resize is {resize} and crop is {crop}", "resize to the crop or more")
    if any(value is not None and value < 1 for value in (crop, scale)):
        raise LayoutError(f"crop is {crop} and scale is {scale}", "give 1 or more")
    transforms = [partial(resize_shorter_side, side=resize)] if resize else []
    if crop:
        cut = random_resized_crop if crop_mode == "resized" else random_patch
        transforms.append(partial(cut, side=crop))
    return transforms


def _decoder(dataset: LayoutDataset, root: str, given: Decode | None) -> Decode:
    if not dataset._unchanged:
        return _rgb_decoder(given)
    if given:
        raise LayoutError("a decode function gives 8-bit RGB", "leave it out, or unchanged")
    return (
        partial(read_pixels, palette_indices=True) if dataset._indices else partial(_stored, root)
    )


def _rgb_decoder(given: Decode | None) -> Decode:
    return partial(_decode_checked, given) if given else _decode_strictly


def _decode_strictly(data: bytes) -> Array:
    """OpenCV would fill what a JPEG lacks with grey. simplejpeg says so, and is as fast."""
    if not data.startswith(JPEG_START):
        return read_rgb(data, decode_with_opencv)
    import simplejpeg  # here, so that exported code needs it only for JPEGs

    with suppress(ValueError):  # `read_rgb` reads an odd file, or names its damage
        check_size(*simplejpeg.decode_jpeg_header(data)[:2])
        pixels: Array = simplejpeg.decode_jpeg(data, "RGB", strict=True)
        return pixels
    return read_rgb(data)


def _decode_checked(decode: Decode, data: bytes) -> Array:
    """A second decode would undo the user's choice, so only a suspect JPEG gets one."""
    pixels = decode(data)
    if data.startswith(JPEG_START) and (lacks_end(data) or (pixels[-1, -1] == FILLED_GREY).all()):
        check_jpeg(data)
    return pixels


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


def _absolute(root: Root) -> str:
    return os.path.abspath(os.path.expanduser(root))
