"""The role of a stopped script: it says which changes suit its loader, and forks the runs."""

import atexit
import gc
import itertools
import os
import socket
import sys
import time
from typing import Any, ClassVar

import torch

from imread_benchmark.decoders.libturbojpeg import find_libturbojpeg, has_regions
from imread_benchmark.pipeline.fix.catalogue import ADVISED, FLOAT32, UINT8
from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.loader import describe, digest_of, fetch, rewritten
from imread_benchmark.script import advised
from imread_benchmark.script.link import PARENT, Link
from imread_benchmark.script.repeats import compare_streams
from imread_benchmark.script.rewrites import Rewrites, loader_changes
from imread_benchmark.script.trials import (
    Endless,
    batch_size_of,
    is_iterable,
    keys_of,
    sample_count,
)
from imread_benchmark.worker.parent import Parent
from imread_benchmark.worker.serve import serve

_TIMED_SAMPLES = 4


class ScriptParent(Parent):
    loader: ClassVar[Any]
    keys: ClassVar[list[Any]]
    """Of the samples that runs load. A stream has None for each."""
    rewrites: ClassVar[Rewrites]
    copies: ClassVar[dict[str, str]]
    """The path of each file's resized copy."""

    def offer(self, count: int) -> dict[str, object]:
        loader = self.loader
        torch.set_num_threads(1)  # or a fork would wait for threads that it does not have
        atexit._clear()  # a run ends by calling these, and the script's may save a checkpoint
        keys = ScriptParent.keys = self._keys(count)
        stream = iter(Endless(loader.dataset) if is_iterable(loader) else ())
        first = next(stream) if is_iterable(loader) else loader.dataset[keys[0]]
        batch_size = batch_size_of(loader)
        if loader.batch_sampler is None:  # the Dataset makes its own batches
            batch_size = sample_count(loader, first)
            keys = keys[: max(count // batch_size, 1)]
        rewrites = ScriptParent.rewrites = Rewrites(loader.dataset, keys)
        began, used = time.perf_counter(), time.process_time()
        for key in keys[:_TIMED_SAMPLES]:
            next(stream) if is_iterable(loader) else loader.dataset[key]
        busy_share = (time.process_time() - used) / (time.perf_counter() - began)
        composes, changes = rewrites.composes.values(), loader_changes() + rewrites.suitable()
        gc.freeze()
        return {
            "python": sys.executable,
            "digest": digest_of(loader),
            "description": describe(loader),
            "composes": sorted(rewrites.composes),
            "keys": list(map(str, self.keys)),
            "batch_size": batch_size,
            "makes_batches": loader.batch_sampler is None,
            "is_stream": is_iterable(loader),
            "changes": changes,
            "library": find_libturbojpeg() if "region" in changes else None,
            "lacks_regions": not has_regions() and rewrites.crops_before_decoding,
            "busy_share": busy_share,
            "ends_in_floats": "fuse" in changes and all(map(advised.ends_in_floats, composes)),
            "uses_opencv": "cv2" in sys.modules,
            "closest_crop": None if is_iterable(loader) else advised.closest_crop(composes),
        }

    def compare(self, names: list[str]) -> dict[str, object]:
        return {"pixels": self.rewrites.compare(names)}

    def splits(self, workers: int) -> dict[str, object]:
        """Whether each of so many workers has a part of the stream to itself."""
        try:
            streams = compare_streams(rewritten(self.loader, Changes(), workers))
        except Exception:  # WebDataset raises in a worker that has no shard
            return {"is_so": False}
        return {"is_so": not (streams.are_the_same or streams.idle_workers)}

    def collates(self, names: list[str]) -> dict[str, object]:
        """Whether the script's own code can make a batch with these changes."""
        loader = self.with_changes(names)
        try:
            if is_iterable(loader):
                samples = list(itertools.islice(Endless(loader.dataset), 2))
            else:
                samples = fetch(loader.dataset, self.keys[:2])
            loader.collate_fn(samples[0] if loader.batch_sampler is None else samples)
        except Exception:
            return {"is_so": False}
        return {"is_so": True}

    def files(self) -> dict[str, object]:
        """Those that the runs' samples are read from, and the folder that the Dataset names."""
        with advised.opened_files() as paths:
            fetch(self.loader.dataset, self.keys)
        owner = self.loader.dataset
        while (
            not hasattr(owner, "root")
            and (inner := getattr(owner, "dataset", getattr(owner, "reader", None))) is not None
        ):
            owner = inner
        return {"paths": sorted(set(paths)), "root": str(getattr(owner, "root", "")) or None}

    def use_copies(self, copies: dict[str, str]) -> None:
        ScriptParent.copies = copies

    @classmethod
    def with_changes(cls, names: list[str], workers: int | None = None) -> Any:
        changes = cls.rewrites.changes(name for name in names if name not in ADVISED)
        loader = rewritten(
            cls.loader, advised.as_uint8(changes) if UINT8 in names else changes, workers
        )
        if FLOAT32 in names:
            loader.collate_fn = advised.in_float32(loader.collate_fn)
        return loader

    def _keys(self, count: int) -> list[Any]:
        loader = self.loader
        if is_iterable(loader):
            return [None] * count
        keys: Any = Endless(keys_of(loader))
        if loader.batch_sampler is not None:
            keys = itertools.chain.from_iterable(keys)
        return list(itertools.islice(keys, min(count, len(loader.dataset))))


def serve_as_parent(link: Link, loader: Any) -> None:
    """`profile` sends a conversation's descriptors, if it wants one."""
    ScriptParent.loader = loader
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.path.join(link.folder, PARENT))
        requests, replies = socket.recv_fds(connection, 1, 2)[1]
    serve("imread_benchmark.script.parent:ScriptParent", requests, replies)
