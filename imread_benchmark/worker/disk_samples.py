"""Samples from a layout on a disk, through a page cache that is set before every turn."""

import os
import random
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import cv2  # noqa: F401 - imported before workers are forked, as the public Datasets do
import numpy as np
import torch

from imread_benchmark.decoders import pillow
from imread_benchmark.decoders.contract import Decode, Pixels
from imread_benchmark.formats.images import read_rgb
from imread_benchmark.layouts.listing import walk
from imread_benchmark.layouts.meta import DATA, is_lmdb
from imread_benchmark.layouts.reader import Reader
from imread_benchmark.pipeline.datasets import Pairs, Singles
from imread_benchmark.pipeline.examples import Examples
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.transforms.resize import resize, with_shorter_side
from imread_benchmark.worker import page_cache
from imread_benchmark.worker.items import ContractError, Item, checksum, joined
from imread_benchmark.worker.pixels import difference
from imread_benchmark.worker.samples import Labelled, Samples
from imread_benchmark.worker.under_test import DecoderUnderTest
from imread_benchmark.worker.usage import tree_read_bytes


class DiskSamples(Samples):
    """Its items hold no bytes: each is an entry of the layout, with its source's checksum."""

    def __init__(
        self,
        pipeline: Pipeline,
        under_test: DecoderUnderTest,
        items: list[Item],
        seed: int,
        *,
        roots: list[str],
        labels: list[int] | None = None,
        references: str | None = None,
    ) -> None:
        """In the folder `references`, runs share what changed pixels are compared with."""
        self._references = references
        super().__init__(
            pipeline, replace(under_test, least_side=pipeline.reduced_side), items, seed
        )
        source = pipeline.on_disk
        assert source
        self._decodes = not source.container.pre_decoded
        self._decode = partial(
            read_rgb, decode=Reopened(self.under_test) if self._decodes else None
        )
        readers = [source.container.reader(r, self._decode, bool(source.switch)) for r in roots]
        self._is_lossy = source.stored_as.is_lossy
        self._is_labelled = source.labelled and not labels
        self.images = _dataset(pipeline, readers)
        self._delivered: Singles | Examples = self.images
        if labels:  # a built layout's key begins with the number of its image
            by_key = [labels[int(key.partition("-")[0])] for key in self.images.keys]
            self._delivered = Examples(self.images, by_key)
        places = {key: index for index, key in enumerate(self.images.keys)}
        self._indices = [places[item.name] for item in items]
        self._paths = [path for root in roots for path in _data_files(root)]
        self.is_cold, self._turns = source.is_cold, 0
        random.seed(seed)
        torch.manual_seed(seed)  # from which the DataLoader seeds its workers

    def start_worker(self) -> None:
        if self._decodes:
            self.under_test.open()  # sets its threads again, which a DataLoader may have lowered

    def probe(self, worker_index: int | None) -> dict[str, object]:
        if not self._decodes:  # only now, so that no timed worker imports a decoder for nothing
            self.under_test.open()
        return super().probe(worker_index)

    def sample(self, index: int) -> object:
        return self._with_class(self._delivered[index])

    def _with_class(self, sample: object) -> object:
        """Any class costs the same."""
        return Labelled(sample, 0) if self._is_labelled else sample

    def verified(self, position: int) -> object:
        item, index, least = (
            self.items[position],
            self._indices[position],
            self.under_test.least_side,
        )
        images, delivered = copy(self.images), copy(self._delivered)
        images.readers = [cast(Reader, _ReadOnce(reader)) for reader in images.readers]
        whole = self._image_folders(images, index, item) or images.pixels(index, ())
        found = (*whole[0].shape[:2], joined([checksum(image) for image in whole]))
        is_reduced = least and least <= min(found[:2]) < min(item.height, item.width)
        is_exact = found == (item.height, item.width, item.checksum)
        if not (is_exact or is_reduced or self._is_the_copy(whole[0], item)):
            raise ContractError(f"{item.name}: other pixels than its source's")
        if not isinstance(delivered, Examples):
            return self._with_class(images[index])
        delivered.samples = images
        return delivered[index]

    def _is_the_copy(self, pixels: Pixels, item: Item) -> bool:
        """No audit has seen a resized copy, and a decoder may round otherwise than Pillow does."""
        if not (self._is_lossy and self._decodes):
            return False
        reference = read_rgb(self.images.readers[0].stored(item.name))
        return checksum(reference) == item.checksum and not difference(pixels, reference)

    def _image_folders(self, images: Any, index: int, item: Item) -> list[Pixels] | None:
        """What ImageFolder itself decodes. None for a file that only the reader gets right."""
        if not self.pipeline.decoding.image_folder:
            return None
        images.folder = copy(images.folder)
        load = images.folder.loader = cache(images.folder.loader)
        pixels = np.asarray(load(images.readers[0].where(images.keys[index])))
        return [pixels] if checksum(pixels) == item.checksum else None

    def misshapen(self, batch: Any, items: list[Item]) -> Item | None:
        is_for_a_step, crop = isinstance(self._delivered, Examples), self.pipeline.crop or 0
        if isinstance(batch, dict):
            sides = [(batch["hr"], crop), (batch["lr"], crop // self.images.scale)]
        else:
            sides = [(batch[0] if is_for_a_step or self._is_labelled else batch, crop)]
        has_channels_first = is_for_a_step or self.images.has_channels_first
        is_sound = all(
            images.dtype == torch.uint8
            and images.shape[1:] == ((3, side, side) if has_channels_first else (side, side, 3))
            and len(images) == len(items)
            and (not self.pipeline.engine.pin_memory or images.is_pinned())
            for images, side in sides
        )
        return None if is_sound else items[0]

    def order(self, start: int, count: int) -> list[int]:
        """A traversal has as many samples as there are images, and other tiles in each turn."""
        shuffler, order = random.Random(self.seed + start + self._turns), list[int]()
        while len(order) < count:
            order += shuffler.sample(range(len(self.images)), min(count, len(self.images)))
        return order[:count]

    def begin_turn(self) -> None:
        make = page_cache.make_cold if self.is_cold else page_cache.make_warm
        self._resident, self._read_before = make(self._paths), tree_read_bytes()

    def end_turn(self, waits: list[int]) -> dict[str, object]:
        read_bytes = max(0, tree_read_bytes() - self._read_before)
        if self.is_cold:
            page_cache.check_was_read(self._paths, self._resident, read_bytes)
        self._turns += 1
        seen = {"read_bytes": read_bytes, "resident_shares": [self._resident.share]}
        return {"reading": {**seen, "batch_wait_nanoseconds": waits}}

    def close(self) -> None:
        for reader in self.images.readers:
            reader.release()

    def report(self) -> dict[str, object]:
        """Not earlier, since whole images would change how glibc serves the reduced ones."""
        side = self.under_test.least_side
        return {"squared_errors": [self._error(i, side) for i in self._indices] if side else None}

    def _error(self, index: int, side: int) -> float:
        """Of a reduced image against Pillow's whole one, both at the size that is needed."""
        expected = self._shared(f"{side}-{index}", partial(self._reference, index, side))
        reduced = resize(self.images.pixels(index, ())[0], *expected.shape[:2])
        return float(np.mean((reduced - expected) ** 2))

    def _shared(self, name: str, make: Callable[[], Pixels]) -> Any:
        """The first run that needs a reference makes it."""
        if not self._references:
            return make().astype(float)
        path = Path(self._references, f"{name}.npy")
        if not path.exists():
            np.save(unfinished := f"{path}.{os.getpid()}.npy", make())
            os.replace(unfinished, path)
        return np.load(path).astype(float)

    def _reference(self, index: int, side: int) -> Pixels:
        from PIL import Image

        data = self.images.readers[0].stored(self.images.keys[index])
        whole = Image.fromarray(pillow.DECODER.open(None)(data))
        height, width = with_shorter_side(whole.height, whole.width, min(side, *whole.size))
        return np.asarray(whole.resize((width, height), Image.Resampling.BILINEAR))


def _dataset(pipeline: Pipeline, readers: list[Reader]) -> Singles:
    if pipeline.decoding.image_folder:
        from imread_benchmark.pipeline.image_folder import ImageFolderSingles  # torchvision

        steps = [transform.in_torchvision.load() for transform in pipeline.transforms]
        return ImageFolderSingles(readers[0], steps, checks=bool(pipeline.decoding.fix))
    transforms = [transform.function.load() for transform in pipeline.transforms]
    if pipeline.scale:
        return Pairs(readers[0], readers[1], transforms, scale=pipeline.scale)
    return Singles(readers[0], transforms)


class _ReadOnce:
    """A reader, so that the pixels which are checked are those which are then delivered."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self.view = reader, cache(reader.view)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)


class Reopened:
    """The decode function, opened again in a worker that is not forked."""

    def __init__(self, under_test: DecoderUnderTest) -> None:
        self._under_test = under_test
        self._decode: Decode = under_test.open()

    def __call__(self, data: bytes) -> Pixels:
        return self._decode(data)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._under_test,)


def _data_files(root: str) -> list[str]:
    if is_lmdb(root):
        return [os.path.join(root, DATA)]
    return [path for _, path in walk(root, {})]
