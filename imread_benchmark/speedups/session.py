"""Switch speed-ups on: in one process and its forks, or in each Python of a job."""

import atexit
import os
import subprocess
import sys
import time
from collections.abc import Collection
from types import ModuleType

from imread_benchmark.speedups import interceptor
from imread_benchmark.speedups.cache import Cache
from imread_benchmark.speedups.link import START, VARIABLE, Link, Settings, code_version
from imread_benchmark.speedups.speedup import is_worker, job, say, slot_of
from imread_benchmark.speedups.waits import LoaderWaits

_TRIAL_SECONDS = 60
_PAUSE_SECONDS, _WORKER_PAUSE_SECONDS = 0.25, 0.002


def start(names: Collection[str] | None = None, cache: Cache | None = None) -> None:
    """By default, all that are exact. `cache` needs a `Cache`."""
    interceptor.install()
    speedups = interceptor.speedups()
    chosen = {n for n, s in speedups.items() if s.is_exact} if names is None else set(names)
    chosen -= set() if cache else {"cache"}
    chosen |= {need for name in chosen for need in speedups[name].needs}
    job.cache = cache
    for name, speedup in speedups.items():
        speedup.is_chosen = name in chosen


def join_job() -> None:
    """Under `apply`, as a Python starts. One that never imports torch takes no part."""
    settings, version = Settings.of_this_job(), code_version()
    if settings and settings.version == version:  # or we were upgraded under a running job
        interceptor.install()
        interceptor.patches.after_import("torch.utils.data", lambda data: _join(settings, data))


def _join(settings: Settings, data: ModuleType) -> None:
    try:
        link, clock = Link(settings), LoaderWaits()
        job.board = link.board
        speedups = interceptor.speedups().items()
        start([n for n, s in speedups if s.is_exact or settings.accepts_other_pixels], link.cache)
        _try_kernels()
        clock.watch(data, interceptor.patches)
    except Exception as error:
        start(())
        say(f"warning: this process is not sped up: {error!r}")
        return
    reporter = _Reporter(link, clock)
    interceptor.after_batches.append(reporter.after_batch)
    clock.on_batch = reporter.now_and_then
    atexit.register(lambda: link.end(*clock.take()))
    link.report()


class _Reporter:
    """A worker may be ended without notice, so it reports after all but the quickest batches."""

    def __init__(self, link: Link, clock: LoaderWaits) -> None:
        self._link, self._clock, self._next, self._loading_pid = link, clock, 0.0, 0

    def after_batch(self) -> None:
        if self._loading_pid != os.getpid():
            self._loading_pid, self._next = os.getpid(), 0
            if is_worker():  # which runs no `atexit`
                from multiprocessing.util import Finalize

                Finalize(None, self._link.report, exitpriority=0)
        self.now_and_then()

    def now_and_then(self) -> None:
        if (now := time.monotonic()) > self._next:
            self._next = now + (_WORKER_PAUSE_SECONDS if is_worker() else _PAUSE_SECONDS)
            self._link.report(*self._clock.take(), bool(self._loading_pid))


def _try_kernels() -> None:
    """In a child, once for each Python: a fault in C would end the training process."""
    if job.board[slot := slot_of("kernels", None)]:
        return
    variables = {name: value for name, value in os.environ.items() if name != VARIABLE}
    try:
        trial = subprocess.run(
            [sys.executable, START, "try"],
            env=variables | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path[1:]))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_TRIAL_SECONDS,
            check=True,
        )
        why = trial.stdout.strip().rpartition("\n")[2]
    except (OSError, subprocess.SubprocessError) as error:
        why = f"the C library failed its trial (status {getattr(error, 'returncode', 'unknown')})"
    if why != "ok":
        say(f"warning: the speed-ups in C are off: {why}")
        for speedup in interceptor.speedups().values():
            if speedup.needs_kernels:
                speedup.turn_off(why, quietly=True)
    job.board[slot] = 1
