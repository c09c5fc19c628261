"""What a script holds in place of a DataLoader's iterator. In training, it never ends."""

import contextlib
import gc
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from imread_benchmark.profile.script.link import DRAIN, STOP
from imread_benchmark.profile.script.steps import Span

if TYPE_CHECKING:
    from imread_benchmark.profile.script.loaders import Loaders, Watched

_UNTIMED_BATCHES, _USEFUL_BATCHES, _MOST_ABANDONED = 4, 12, 12


class Epoch:
    def __init__(
        self, loaders: "Loaders", watched: "Watched", loader: Any, start: Callable[[Any], Any]
    ) -> None:
        self._loaders, self._loader, self._start, self._pid = loaders, loader, start, os.getpid()
        self.watched, self.delivered, self._has_ended = watched, 0, False
        self._batches: Any = iter(())
        with self._waiting(Span(watched.number, after="restart")):
            self._batches = start(loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batches, name)

    def __iter__(self) -> "Epoch":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        loaders, watched = self._loaders, self.watched
        is_timed = loaders.is_timed(watched)
        if is_timed:
            loaders.steps.clock.lap(Span())
        order = loaders.steps.next_order() if watched.number == loaders.steps.loader else b""
        if order == STOP:
            loaders.finish(self)
        batch, after = (self._drained(), "drain") if order == DRAIN else ([], None)
        if not (batch := batch or list(itertools.islice(self._batches, 1))):
            batch, after = self._restarted(), "restart"
        if is_timed:
            loaders.steps.clock.lap(Span(watched.number, True, loaders.ends_step(watched), after))
        self.delivered += 1
        # The last batch is kept back: many trainers save within its step.
        is_last = self.delivered == watched.told_length
        if loaders.trains(self, must_decide=is_last) and (is_last or self._has_shown_enough()):
            loaders.finish(self)
        loaders.note_batch(self)
        return batch[0]

    def _has_shown_enough(self) -> bool:
        loaders, watched = self._loaders, self.watched
        if watched.number != loaders.steps.loader:
            return False
        is_untimed = not loaders.is_timed(watched) and self.delivered >= _UNTIMED_BATCHES
        return is_untimed or loaders.steps.are_too_many or watched.abandoned >= _MOST_ABANDONED

    def _drained(self) -> list[Any]:
        """Skip what the workers fetched during a slow step, which makes the next ones look fed."""
        batches, loader = self._batches, self._loader
        ready = loader.num_workers * (loader.prefetch_factor or 0)
        with contextlib.suppress(AttributeError, NotImplementedError):  # macOS cannot count
            early = sum(len(task) > 1 for task in batches._task_info.values())
            ready = early + batches._data_queue.qsize()
        return list(itertools.islice(batches, ready, ready + 1))

    def _restarted(self) -> list[Any]:
        """As the script would start its next epoch, but without its knowledge."""
        loader = self._loader
        if not self._loaders.trains(self, must_decide=True):
            self._has_ended = True
            self._loaders.forget(self)
            raise StopIteration
        if self.is_cycled():  # which would keep every batch
            self._loaders.finish(self)
        if loader.persistent_workers and loader.num_workers:
            self._batches._reset(loader)
        else:
            self._batches = self._start(loader)
        return list(itertools.islice(self._batches, 1)) or self._loaders.finish(self)

    def is_cycled(self) -> bool:
        if (known := self.watched.is_cycled) is None:
            is_timed = self._loaders.is_timed(self.watched) and not self._loaders.is_done
            self._loaders.steps.clock.lap(Span(self.watched.number) if is_timed else None)
            known = any(isinstance(one, itertools.cycle) for one in gc.get_referrers(self))
            self._loaders.steps.clock.lap(None)
        self.watched.is_cycled = known
        return known

    def _reset(self, loader: Any, *others: Any, **options: Any) -> None:
        """With persistent workers, the next epoch has the same iterator."""
        self._count_if_abandoned()
        self.delivered, self._has_ended = 0, False
        with self._waiting(Span(self.watched.number, after="restart")):
            self._batches._reset(loader, *others, **options)

    def __del__(self) -> None:
        """The script has left its loop, and would now end its epoch or its run."""
        loaders = self._loaders
        if sys.is_finalizing() or os.getpid() != self._pid or self._has_ended or loaders.is_done:
            return
        if self.delivered >= _USEFUL_BATCHES and self.watched.number == loaders.steps.loader:
            loaders.finish(self)
        self._count_if_abandoned()
        with self._waiting(Span(self.watched.number)):
            self.close()

    def _count_if_abandoned(self) -> None:
        is_abandoned = self.delivered in (1, 2) and not self._has_ended
        self.watched.abandoned = self.watched.abandoned + 1 if is_abandoned else 0

    def close(self) -> None:
        getattr(self._batches, "_shutdown_workers", lambda: None)()

    @contextlib.contextmanager
    def _waiting(self, span: Span) -> Iterator[None]:
        is_timed, clock = self._loaders.is_timed(self.watched), self._loaders.steps.clock
        if is_timed:
            clock.lap(Span())
        yield
        if is_timed:
            clock.lap(span)
