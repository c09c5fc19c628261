"""Watch every DataLoader of a script, find the one that trains, and stop the script there."""

import os
import signal
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NoReturn

import torch
from torch.utils.data import DataLoader, SequentialSampler, get_worker_info

from imread_benchmark.profile.script.epoch import Epoch
from imread_benchmark.profile.script.link import Link, wait_to_be_killed
from imread_benchmark.profile.script.sources import used_names
from imread_benchmark.profile.script.steps import Steps
from imread_benchmark.profile.script.subclasses import around
from imread_benchmark.profile.script.trials import batch_size_of, is_iterable, sampler_of
from imread_benchmark.speedups.patches import Patches
from imread_benchmark.worker.serve import describe_error

_DECIDED_AFTER_BATCHES = 3
"""A loader that prefetches takes two batches before its first step."""
_SHORTEST_EPOCH = 1000


@dataclass
class Watched:
    number: int
    """From 1, in the order of their making."""
    loader: "weakref.ref[Any]"
    facts: dict[str, Any]
    told_length: int | None = None
    """The least that `len` has answered."""
    abandoned: int = 0
    """How many iterators in a row were dropped after a batch or two."""
    is_cycled: bool | None = None


class Loaders:
    def __init__(self, link: Link) -> None:
        self.link, self.steps = link, Steps(link)
        self.is_done = False
        self._watched: list[Watched] = []
        self._latest: Watched | None = None
        self._open: weakref.WeakSet[Epoch] = weakref.WeakSet()
        """Those that have given a batch since the last `backward`, and have more."""
        self._training_thread = threading.main_thread()
        self._has_begun = self._is_simulating = self._has_backward = self._has_trained = False
        self._first_batch_time, self._batch_count = 0.0, 0

    def watch(self, patches: Patches) -> None:
        def after_init(make: Any) -> Any:
            def wrapper(loader: Any, *arguments: Any, **options: Any) -> None:
                make(loader, *arguments, **options)
                self._find(loader)

            return wrapper

        def before_backward(backward: Any) -> Any:
            def wrapper(*arguments: Any, **options: Any) -> None:
                self._note_backward()
                backward(*arguments, **options)

            return wrapper

        patches.wrap(DataLoader, "__init__", after_init)
        patches.wrap(torch.autograd, "backward", before_backward)
        around(patches, {"_get_iterator": self._start, "__len__": self._length})

    def _start(self, start: Callable[[Any], Any], loader: Any) -> Any:
        watched = self._find(loader)
        batches = Epoch(self, watched, loader, start) if watched else start(loader)
        # torch now handles it. A call that waits for the file guard must not fail by it.
        signal.siginterrupt(signal.SIGCHLD, False)
        return batches

    def _length(self, length_of: Callable[[Any], int], loader: Any) -> int:
        """Lightning, for one, ends an epoch by this count. So a short one passes for several."""
        length = length_of(loader)
        watched = self._known(loader)
        if not (watched and length) or self.is_done or get_worker_info():
            return length
        if watched.facts["trains"] or not self._looks_like_validation(watched):
            length *= -(-_SHORTEST_EPOCH // length)
        watched.told_length = min(length, watched.told_length or length)
        return length

    def _looks_like_validation(self, watched: Watched) -> bool:
        in_order = [one.facts["in_order"] for one in self._watched]
        return in_order[watched.number - 1] and not all(in_order)

    def _note_backward(self) -> None:
        self._training_thread = threading.current_thread()
        self._has_backward = self._has_trained = True
        if self._latest and not self.is_done:
            for watched in (self._latest, *(epoch.watched for epoch in self._open)):
                watched.facts["trains"] = True
            self._open.clear()
            if not self.link.step_seconds:
                self._begin(self._latest)

    def note_batch(self, epoch: Epoch) -> None:
        self._first_batch_time = self._first_batch_time or time.perf_counter()
        self._batch_count += 1
        if torch.is_grad_enabled():
            self._latest = epoch.watched
            self._open.add(epoch)

    def forget(self, epoch: Epoch) -> None:
        self._open.discard(epoch)
        if self._latest is epoch.watched:
            self._latest = None

    def is_timed(self, watched: Watched) -> bool:
        """A thread that prefetches asks for batches at its own pace, not at training's."""
        is_training = threading.current_thread() is self._training_thread
        return is_training and (watched.facts["trains"] or not self._has_begun)

    def ends_step(self, watched: Watched) -> bool:
        """Under accumulation, several batches may be fetched before any is trained on."""
        if watched.number != self.steps.loader:
            return False
        has_trained, self._has_trained = self._has_trained, False
        return has_trained or not self._has_backward or self._is_simulating

    def trains(self, epoch: Epoch, *, must_decide: bool) -> bool:
        """A loader trains if `backward` follows its batches.

        A script that never says `backward` has only a stand-in for a step. There it is the first
        loader that is read with gradients on, unless that keeps its order and another does not.
        """
        watched, facts = epoch.watched, epoch.watched.facts
        is_due = must_decide or epoch.delivered == _DECIDED_AFTER_BATCHES
        if self.link.loader == watched.number and not self._has_begun:
            facts["trains"] |= is_due or bool(self.link.step_seconds)
        if is_due and not facts["trains"] and torch.is_grad_enabled() and not self._has_begun:
            facts["trains"] = not (
                self._looks_like_validation(watched) or "backward" in used_names()
            )
        if facts["trains"] and not self._has_begun:
            if self.link.step_seconds:
                self._simulate(epoch, self.link.step_seconds)
            self._begin(watched)
        return bool(facts["trains"])

    def _begin(self, watched: Watched) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        if _rank()[0] == 0 and self.link.take():
            self.steps.begin(watched.number)
            self.link.tell("training", workers=watched.facts["workers"])
        else:
            self.link.tell("other rank", pid=os.getpid())

    def _simulate(self, epoch: Epoch, seconds: float) -> NoReturn:
        """A sleep takes the place of the script's loop."""
        self._is_simulating, self._training_thread = True, threading.current_thread()
        chosen = self._chosen(epoch.watched.number)
        watched = chosen or epoch.watched
        watched.facts["trains"], watched.told_length = True, None
        self._begin(watched)
        if not chosen:
            self.finish(epoch)
        if chosen is not epoch.watched:
            epoch.close()
        while True:
            for _ in epoch if chosen is epoch.watched else chosen.loader() or ():
                time.sleep(seconds)

    def _chosen(self, otherwise: int) -> Watched | None:
        number = self.link.loader or otherwise
        return next(
            (one for one in self._watched if one.number == number and one.loader() is not None),
            None,
        )

    def finish(self, epoch: Epoch) -> NoReturn:
        """The script never goes on from here."""
        if self.steps.loader is not None and not self.is_done:
            self.is_done = True
            try:
                self._examine(epoch)
            except BaseException as error:
                traceback.print_exc()
                self.link.tell("failed", cause=describe_error(error))
        wait_to_be_killed()

    def _examine(self, epoch: Epoch) -> None:
        from imread_benchmark.profile.script.examine import examine

        pace = (time.perf_counter() - self._first_batch_time) / max(self._batch_count, 1)
        self.steps.settle()
        # A step may take a batch of each of several loaders. The slowest is then the one to see.
        waits, loaders = self.steps.waits, [one.facts for one in self._watched]
        chosen = self._chosen(max([epoch.watched.number, *waits], key=lambda n: waits[n]))
        self.link.tell("stopped", loaders=loaders, is_found=bool(chosen))
        if not chosen:
            return
        loader = chosen.loader()
        epoch.is_cycled()
        for one in (epoch, *self._open):
            one.close()  # or its workers would go on fetching while we measure
        is_searchable = self.link.searches and find_spec("PIL") is not None
        self.link.tell(
            "profile",
            **examine(loader, chosen, epoch.delivered, pace, self.link.cores),
            loader=chosen.number,
            loaders=loaders,
            ranks=_rank()[1],
            is_timed=bool(waits[chosen.number]),
            is_searchable=is_searchable,
            pid=os.getpid(),
        )
        if is_searchable:
            from imread_benchmark.profile.script.parent import serve_as_parent

            serve_as_parent(self.link, loader)

    def _known(self, loader: Any) -> Watched | None:
        return next((one for one in self._watched if one.loader() is loader), None)

    def _find(self, loader: Any) -> Watched | None:
        """None for one of ours, and for one within a worker."""
        if self.is_done or get_worker_info():
            return None
        if known := self._known(loader):
            return known
        self._watched.append(
            Watched(len(self._watched) + 1, weakref.ref(loader), _describe(loader))
        )
        self.link.tell("loader", **self._watched[-1].facts)
        return self._watched[-1]


def _describe(loader: Any) -> dict[str, Any]:
    sampler = sampler_of(loader)
    keeps_order = isinstance(sampler, SequentialSampler) or not getattr(sampler, "shuffle", True)
    return {
        "dataset": type(loader.dataset).__name__,
        "batch_size": batch_size_of(loader),
        "workers": loader.num_workers,
        "in_order": keeps_order and not is_iterable(loader),
        "trains": False,
    }


def _rank() -> tuple[int, int]:
    """And how many there are."""
    group = torch.distributed
    if group.is_available() and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    return int(os.environ.get("RANK") or 0), int(os.environ.get("WORLD_SIZE") or 1)
