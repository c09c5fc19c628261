"""The role of a stopped script: it forks the runs, and a probe of its samples."""

import atexit
import gc
import itertools
import os
import random
import socket
from typing import Any, ClassVar

import torch

from imread_benchmark.pipeline.sources.script import Script
from imread_benchmark.profile.script.link import PARENT, Link
from imread_benchmark.profile.script.trials import is_iterable, keys_of
from imread_benchmark.worker.parent import Parent
from imread_benchmark.worker.pipeline_trial import OTHER_SOURCES
from imread_benchmark.worker.serve import serve

_MOST_LISTED_KEYS = 200_000


class ScriptParent(Parent):
    """Its forks find what they need on the class."""

    loader: ClassVar[Any]
    keys: ClassVar[list[Any]] = []
    """Of the samples that runs load. A stream has none."""
    cache_gb: ClassVar[float | None]
    copies: ClassVar[dict[str, str]] = {}
    """The path of each file's resized copy, or of one of its tiles."""

    def begin(self, count: int, cache_gb: float | None) -> None:
        from imread_benchmark.profile.script.samples import ScriptSamples

        OTHER_SOURCES[Script] = ScriptSamples
        torch.set_num_threads(1)  # or a fork would wait for threads that it does not have
        atexit._clear()  # a run ends by calling these, and the script's may save a checkpoint
        ScriptParent.cache_gb = cache_gb
        if not is_iterable(self.loader):
            ScriptParent.keys = _some_keys(self.loader, count)
        gc.freeze()

    def keep_keys(self, count: int) -> None:
        del self.keys[count:]

    def use_copies(self, copies: dict[str, str]) -> None:
        ScriptParent.copies = copies


def _some_keys(loader: Any, count: int) -> list[Any]:
    """Different ones, from all over an epoch: neighbours may be patches of one image."""
    keys = keys_of(loader)
    if loader.batch_sampler is not None:
        keys = itertools.chain.from_iterable(keys)
    listed = itertools.islice(keys, min(8 * len(loader.dataset), _MOST_LISTED_KEYS))
    different = list({repr(key): key for key in listed}.values())
    return random.Random(0).sample(different, min(count, len(different)))


def serve_as_parent(link: Link, loader: Any) -> None:
    """`profile` sends a conversation's descriptors, if it wants one."""
    ScriptParent.loader = loader
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.path.join(link.folder, PARENT))
        requests, replies = socket.recv_fds(connection, 1, 2)[1]
    serve("imread_benchmark.profile.script.parent:ScriptParent", requests, replies)
