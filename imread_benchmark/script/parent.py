"""The role of a stopped script: it says which changes suit its loader, and forks the runs."""

import atexit
import contextlib
import ctypes
import gc
import itertools
import os
import socket
import sys
import time
from importlib.util import find_spec
from typing import Any, ClassVar

import torch

from imread_benchmark.decoders.libturbojpeg import find_libturbojpeg
from imread_benchmark.script.fidelity import difference, seeded_sample
from imread_benchmark.script.fix.loader import (
    compose_of,
    describe,
    digest_of,
    owner_of,
    rewritten,
    without_decoding,
)
from imread_benchmark.script.fix.transforms import kind_of
from imread_benchmark.script.link import PARENT, Link
from imread_benchmark.script.trials import Endless
from imread_benchmark.worker.parent import Parent
from imread_benchmark.worker.serve import serve

_COMPARED_SAMPLES = 48


class ScriptParent(Parent):
    loader: ClassVar[Any]
    keys: ClassVar[list[Any]]
    """Of the samples that runs load."""
    changes: ClassVar[dict[str, Any]]
    """Those that suit the loader, each with what it needs."""

    def offer(self, count: int) -> dict[str, object]:
        loader = self.loader
        torch.set_num_threads(1)  # or a fork would wait for threads that it does not have
        atexit._clear()  # a run ends by calling these, and the script's may save a checkpoint
        keys = itertools.chain.from_iterable(Endless(loader.batch_sampler))
        ScriptParent.keys = list(itertools.islice(keys, min(count, len(loader.dataset))))
        self._compared = list(
            itertools.islice(itertools.cycle(self.keys), min(_COMPARED_SAMPLES, 3 * count))
        )
        self._theirs = [
            seeded_sample(loader.dataset, key, n) for n, key in enumerate(self._compared)
        ]
        began, used = time.perf_counter(), time.process_time()
        is_repeatable = difference(
            self._theirs[:4], loader.dataset, self._compared[:4], loader.dataset
        ) == {"levels": 0, "psnr_db": None}
        busy_share = (time.process_time() - used) / (time.perf_counter() - began)
        ScriptParent.changes = _allocator() | (_rewrites(loader.dataset) if is_repeatable else {})
        gc.freeze()
        return {
            "python": sys.executable,
            "digest": digest_of(loader),
            "description": describe(loader),
            "keys": list(map(str, self.keys)),
            "changes": self.changes,
            "busy_share": busy_share,
        }

    def compare(self, names: list[str]) -> dict[str, object]:
        dataset = self.with_changes([name for name in names if name != "allocator"]).dataset
        return {"pixels": difference(self._theirs, dataset, self._compared, self.loader.dataset)}

    @classmethod
    def with_changes(cls, names: list[str], workers: int | None = None) -> Any:
        return rewritten(cls.loader, {name: cls.changes[name] for name in names}, workers)


def serve_as_parent(link: Link, loader: Any) -> None:
    """`profile` sends a conversation's descriptors, if it wants one."""
    ScriptParent.loader = loader
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.path.join(link.folder, PARENT))
        requests, replies = socket.recv_fds(connection, 1, 2)[1]
    serve("imread_benchmark.script.parent:ScriptParent", requests, replies)


def _allocator() -> dict[str, Any]:
    return {"allocator": True} if hasattr(ctypes.CDLL(None), "gnu_get_libc_version") else {}


def _rewrites(dataset: Any) -> dict[str, Any]:
    if not (compose := compose_of(dataset)):
        return {}
    kinds = list(map(kind_of, compose.transforms))
    suits = {
        "fuse": "ToTensor" in kinds,
        "jitter": "ColorJitter" in kinds and find_spec("cv2"),
        "resize": "RandomResizedCrop" in kinds,
    }
    found: dict[str, Any] = {name: True for name, is_so in suits.items() if is_so}
    if kinds[:1] == ["RandomResizedCrop"] and without_decoding(owner_of(dataset)):
        with contextlib.suppress(ImportError, AttributeError):
            path = find_libturbojpeg()
            found["region"] = ctypes.CDLL(path).tj3SetCroppingRegion and path
        if "region" not in found and find_spec("simplejpeg"):
            found["simplejpeg"] = True
        found["reduce"] = True
    return found
