"""Watch every DataLoader of a script, find the one that trains, and stop the script there."""

import functools
import os
import signal
import threading
import traceback
import weakref
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, NoReturn

import torch
from torch.utils.data import DataLoader, SequentialSampler, get_worker_info

from imread_benchmark.script.iterators import Start, around_iterators
from imread_benchmark.script.link import Link, wait_to_be_killed
from imread_benchmark.script.sources import used_names
from imread_benchmark.script.steps import Steps
from imread_benchmark.script.trials import batch_size_of, is_iterable, length_of, sampler_of
from imread_benchmark.worker.serve import describe_error

_DECIDED_AFTER_STEPS = 2
"""A loader that prefetches takes two batches before its first step."""


class Loaders:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.latest = 0
        """The number of the one that last gave a batch."""
        self._made: list[weakref.ref[Any]] = []
        self._described: list[dict[str, Any]] = []
        self._is_examining = False
        self._training_thread = threading.main_thread()
        self.waits: Any = Counter()
        """Seconds, by loader, for the batches after an epoch's first, while gradients were on."""

    def watch(self) -> None:
        make, backward = DataLoader.__init__, torch.autograd.backward

        @functools.wraps(make)
        def watched_init(loader: Any, *arguments: Any, **options: Any) -> None:
            make(loader, *arguments, **options)
            self._number(loader)

        def watched_start(start: Start, loader: Any) -> Any:
            number, batches = self._number(loader), start(loader)
            # torch now handles it. A call that waits for the file guard must not fail by it.
            signal.siginterrupt(signal.SIGCHLD, False)
            return _Epoch(self, loader, number, batches) if number else batches

        @functools.wraps(backward)
        def watched_backward(*arguments: Any, **options: Any) -> None:
            self._training_thread = threading.current_thread()
            if self.latest:
                self._described[self.latest - 1]["trains"] = True
            backward(*arguments, **options)

        DataLoader.__init__ = watched_init  # type: ignore[assignment]
        around_iterators(watched_start)
        torch.autograd.backward = watched_backward

    def trains(self, epoch: "_Epoch", *, must_decide: bool) -> bool:
        """A loader trains if `backward` follows its batches.

        A script that never says `backward` has only a stand-in for a step. There it is the first
        loader that is read with gradients on, unless that keeps its order and another does not.
        """
        described = self._described[epoch.number - 1]
        is_due = must_decide or len(epoch.steps) == _DECIDED_AFTER_STEPS
        if is_due and not described["trains"] and torch.is_grad_enabled():
            is_in_order = described["in_order"] and not all(d["in_order"] for d in self._described)
            described["trains"] = not (is_in_order or "backward" in used_names())
        return bool(described["trains"])

    def finish(self, epoch: "_Epoch") -> NoReturn:
        """The script never goes on from here."""
        if _rank()[0] == 0 and self.link.take():
            self._is_examining = True
            try:
                self._examine(epoch)
            except BaseException as error:
                traceback.print_exc()
                self.link.tell("failed", cause=describe_error(error))
        wait_to_be_killed()

    def _examine(self, epoch: "_Epoch") -> None:
        from imread_benchmark.script.examine import examine

        # A step may take a batch of each of several loaders. The slowest is then the one to see.
        beside = self.waits - epoch.waits_before
        number = self.link.loader or max([epoch.number, *beside], key=lambda n: beside[n])
        loader = self._made[number - 1]() if number <= len(self._made) else None
        self.link.tell("stopped", loaders=self._described, is_found=loader is not None)
        if loader is not None:
            # A thread that prefetches asks for batches at its own pace, not at training's.
            is_timed = threading.current_thread() is self._training_thread
            is_timed &= number == epoch.number or number in beside
            steps = epoch.steps.summary() if is_timed else None
            epoch.close()
            found = examine(loader, steps, epoch.delivered, self.link)
            chosen = {"loader": number, "loaders": self._described, "ranks": _rank()[1]}
            is_searchable = self.link.searches and find_spec("PIL") is not None
            self.link.tell(
                "profile", **chosen, **found, is_searchable=is_searchable, pid=os.getpid()
            )
            if is_searchable:
                from imread_benchmark.script.parent import serve_as_parent

                serve_as_parent(self.link, loader)

    def _number(self, loader: Any) -> int | None:
        """From 1, in the order of their making. None for ours, and for one within a worker."""
        if self._is_examining or get_worker_info():
            return None
        known = [made() is loader for made in self._made]
        if True in known:
            return known.index(True) + 1
        self._made.append(weakref.ref(loader))
        self._described.append(_describe(loader))
        self.link.tell("loader", **self._described[-1])
        return len(self._made)


class _Epoch:
    """A loader's iterator, which the script holds in place of the real one."""

    def __init__(self, loaders: Loaders, loader: Any, number: int, batches: Iterator[Any]) -> None:
        self._loaders, self._batches, self._length = loaders, batches, length_of(loader)
        self._loader = loader  # it may have no other owner
        self.number, self.steps, self.delivered = number, Steps(loader), 0
        self.waits_before = loaders.waits.copy()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batches, name)

    def __iter__(self) -> "_Epoch":
        return self

    def __len__(self) -> int:
        return len(self._batches)  # type: ignore[arg-type]

    def __next__(self) -> Any:
        self.steps.ask()
        try:
            batch = next(self._batches)
        except StopIteration:
            self._stop_if_done(is_last=True)
            raise
        waits = self._loaders.waits
        waited = self.steps.arrive(waits.total() - waits[self.number])
        if not self.delivered:
            self.waits_before = waits.copy()
        elif torch.is_grad_enabled():
            waits[self.number] += waited
        self.delivered += 1
        # The last batch is kept back: many trainers save within its step.
        self._stop_if_done(is_last=self.delivered == self._length)
        self._loaders.latest = self.number
        return batch

    def _reset(self, loader: Any, *others: Any, **options: Any) -> None:
        """With persistent workers, the next epoch has the same iterator."""
        self.steps, self.delivered = Steps(loader), 0
        self._batches._reset(loader, *others, **options)  # type: ignore[attr-defined]

    def close(self) -> None:
        """Its workers would go on fetching while we measure."""
        getattr(self._batches, "_shutdown_workers", lambda: None)()

    def _stop_if_done(self, *, is_last: bool) -> None:
        loaders, link = self._loaders, self._loaders.link
        if not (link.loader == self.number or loaders.trains(self, must_decide=is_last)):
            return
        if _rank()[0]:  # if it stopped first, the first rank would wait for it for ever
            is_done = link.is_taken
        else:
            is_done = self.steps.are_enough or (bool(link.step_seconds) and self.delivered > 1)
        if is_last or is_done:
            loaders.finish(self)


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
