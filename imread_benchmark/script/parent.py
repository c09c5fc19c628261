"""The role of a stopped script: it forks the runs, and an inquiry into its samples."""

import atexit
import gc
import itertools
import os
import socket
from typing import Any, ClassVar

import torch

from imread_benchmark.pipeline.fix.catalogue import ADVISED, FLOAT32, UINT8, functions_of
from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.loader import rewritten
from imread_benchmark.script import advised
from imread_benchmark.script.link import PARENT, Link
from imread_benchmark.script.trials import (
    Endless,
    is_iterable,
    keys_of,
)
from imread_benchmark.worker.parent import Parent
from imread_benchmark.worker.serve import serve


class ScriptParent(Parent):
    loader: ClassVar[Any]
    keys: ClassVar[list[Any]]
    """Of the samples that runs load. A stream has None for each."""
    composes: ClassVar[list[str] | None] = None
    copies: ClassVar[dict[str, str]] = {}
    """The path of each file's resized copy."""

    def begin(self, count: int) -> None:
        torch.set_num_threads(1)  # or a fork would wait for threads that it does not have
        atexit._clear()  # a run ends by calling these, and the script's may save a checkpoint
        ScriptParent.keys = self._keys(count)
        gc.freeze()

    def use_composes(self, composes: list[str]) -> None:
        ScriptParent.composes = composes

    def use_copies(self, copies: dict[str, str]) -> None:
        ScriptParent.copies = copies

    @classmethod
    def with_changes(cls, names: list[str], workers: int | None = None) -> Any:
        functions = functions_of(name for name in names if name not in ADVISED)
        changes = Changes(**functions, composes=cls.composes)
        if UINT8 in names:
            changes = advised.as_uint8(changes)
        loader = rewritten(cls.loader, changes, workers)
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
