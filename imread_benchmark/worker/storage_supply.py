"""The trial of `storage-supply`: the public Dataset of a layout, through a real loader."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from imread_benchmark.formats.images import read_rgb
from imread_benchmark.layouts import datasets, pipeline
from imread_benchmark.layouts.listing import walk
from imread_benchmark.layouts.meta import DATA, is_lmdb
from imread_benchmark.worker import page_cache
from imread_benchmark.worker.items import ContractError, Item
from imread_benchmark.worker.loader import LoaderTrial
from imread_benchmark.worker.samples import (
    CLOSE,
    ImageFolderDataset,
    Samples,
    SubjectDecode,
    collate,
)
from imread_benchmark.worker.subject import Subject
from imread_benchmark.worker.usage import tree_read_bytes

_OF_THE_DATASET = ("crop", "crop_mode", "resize", "scale", "mmap", "readahead")
_OF_THE_LOADER = (
    *("workers", "batch_size", "prefetch_factor", "persistent_workers"),
    *("multiprocessing_start_method", "loader", "pin_memory"),
)


class StorageSupply(LoaderTrial):
    """Its items hold no bytes: each is an entry of the layout, with its source's checksum."""

    def __init__(
        self,
        subject: Subject,
        items: list[Item],
        seed: int,
        *,
        dataset: str,
        roots: list[str],
        decodes: bool,
        reduced_side: int | None = None,
        **settings: Any,
    ) -> None:
        if keeps := settings.get("allocator") == "keep":
            _keep_freed_memory()
        subject = replace(subject, least_side=reduced_side)
        options = {key: settings[key] for key in _OF_THE_DATASET if key in settings}
        options |= {"decode": partial(read_rgb, decode=SubjectDecode(subject))} if decodes else {}
        kind = ImageFolderDataset if settings.get("image_folder") else getattr(datasets, dataset)
        self._dataset: datasets.LayoutDataset = kind(*roots, **options)
        self._items, self._crop, self._cold = items, settings["crop"], settings["cache"] == "cold"
        self._reduces, self._pins = bool(reduced_side), bool(settings.get("pin_memory"))
        self._paths = [path for root in roots for path in _data_files(root)]
        self._clock: list[int] = []
        self._seed, self._turns = seed, 0
        random.seed(seed)
        torch.manual_seed(seed)  # from which the DataLoader seeds its workers
        self._samples, collator = self._keyed(subject)
        super().__init__(
            self._samples,
            collator,
            len(items),
            worker_init_fn=_keep_freed_memory if keeps else None,
            **{key: settings[key] for key in _OF_THE_LOADER if key in settings},
        )

    def run(self) -> None:
        now, delivered = time.perf_counter_ns, 0
        self._clock = clock = [now()]
        for batch in self._loader:
            clock.append(now())
            delivered += len(batch["hr"] if isinstance(batch, dict) else batch)
        self._check_delivered(delivered)

    def fit_repeats(self, repeats: int) -> int:
        """Only a page's first touch is cold, so a cold pass is many turns of one traversal."""
        return 1 if self._cold else super().fit_repeats(repeats)

    def begin_turn(self) -> None:
        make = page_cache.make_cold if self._cold else page_cache.make_warm
        self._resident, self._read_before = make(self._paths), tree_read_bytes()

    def end_turn(self) -> dict[str, object]:
        batches = zip(self._batches.keys, self._clock, self._clock[1:], strict=False)
        waits = [end - start for keys, start, end in batches if len(keys) == self._batch_size]
        return {"reading": self._reading(waits)}

    def rest(self) -> None:
        """A page that any process has mapped cannot be dropped."""
        if self._cold:
            self._dataset.close()
            if self._persists:
                self._ask_workers(CLOSE)

    def check_pixels(self) -> None:
        sides = [self._crop, self._crop // self._dataset.scale]
        for key, sample in self._validated(self._unbatch):
            for image, side in zip(sample, sides, strict=False):
                shape = (3, side, side) if self._has_channels_first else (side, side, 3)
                sound = image.dtype == torch.uint8 and image.shape == shape
                if not sound or (self._pins and not image.is_pinned()):
                    name = self._items[key.position].name
                    raise ContractError(f"{name}: the loader delivered something else")

    def finish(self) -> dict[str, object]:
        # Last, since whole images would change how glibc serves the reduced ones.
        errors = self._samples.squared_errors() if self._reduces else None
        return super().finish() | {"squared_errors": errors}

    @property
    def _has_channels_first(self) -> bool:
        return isinstance(self._dataset, ImageFolderDataset)

    def _order(self, start: int, count: int) -> list[int]:
        """A traversal has as many samples as there are images, and other tiles in each turn."""
        shuffler, order = random.Random(self._seed + start + self._turns), list[int]()
        while len(order) < count:
            order += shuffler.sample(range(len(self._dataset)), min(count, len(self._dataset)))
        return order[:count]

    def _keyed(self, subject: Subject) -> tuple[Samples, Callable[[list[Any]], Any]]:
        return Samples(subject, self._dataset, self._items), collate

    def _unbatch(self, batch: Any) -> list[tuple[Any, ...]]:
        sides = (batch["hr"], batch["lr"]) if isinstance(batch, dict) else (batch,)
        return list(zip(*sides, strict=True))

    def _reading(self, waits: list[int]) -> dict[str, object]:
        read_bytes = max(0, tree_read_bytes() - self._read_before)
        if self._cold:
            page_cache.check_was_read(self._paths, self._resident, read_bytes)
        self._turns += 1
        seen = {"read_bytes": read_bytes, "resident_shares": [self._resident.share]}
        return {**seen, "batch_wait_nanoseconds": waits}


def _keep_freed_memory(_worker: int = 0) -> None:
    if not pipeline.keep_freed_memory():
        raise ContractError("allocator: keep needs glibc")


def _data_files(root: str) -> list[str]:
    if is_lmdb(root):
        return [os.path.join(root, DATA)]
    return [path for _, path in walk(root, {})]
