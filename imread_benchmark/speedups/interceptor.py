"""Put every speed-up in the way of its calls, and let them act while a batch is loaded."""

import contextlib
import os
import pkgutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from importlib import import_module
from types import ModuleType
from typing import Any

from imread_benchmark.speedups import calls
from imread_benchmark.speedups.compare import same
from imread_benchmark.speedups.patches import Patches
from imread_benchmark.speedups.speedup import (
    Around,
    Call,
    Speedup,
    is_worker,
    job,
    slot_of,
    spending,
    thread,
    unaided,
)

Function = Callable[..., Any]
_FETCHERS = ("_MapDatasetFetcher", "_IterableDatasetFetcher")
_SMALL_NUMBERS = range(8)
"""Such an argument is more likely a choice, as of a filter, than a size."""
_IDLE_SECONDS = 0.5
_SENDING_SECONDS = 0.01
"""So much of the time between two batches may be work."""
_MOST_GAIN_PERCENT = 200

patches = Patches()
after_batches: list[Callable[[], None]] = []


@cache
def speedups() -> dict[str, Speedup]:
    files = sorted(file.name for file in pkgutil.iter_modules(calls.__path__))
    values = (v for file in files for v in vars(import_module(f"{calls.__name__}.{file}")).values())
    return {value.name: value for value in values if isinstance(value, Speedup)}


@cache
def install() -> None:
    """No speed-up acts until it is chosen. Of those for one call, an `Around` is asked first."""
    pairs = [(speedup, call) for speedup in speedups().values() for call in speedup.calls]
    for speedup, call in sorted(pairs, key=lambda pair: isinstance(pair[1], Around)):
        patches.after_import(call.module, partial(_intercept, speedup, call))
    patches.after_import("torch.utils.data._utils.fetch", _watch_fetches)
    patches.after_import("torch.jit._recursive", _script_originals)
    patches.reach_aliases()


def uninstall() -> None:
    patches.undo()
    install.cache_clear()


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Around the loading of one batch."""
    if thread.is_loading:  # a Dataset may draw on a DataLoader of its own
        yield
        return
    _worker.wake()
    _tell_each("before_batch")
    thread.is_loading = True
    try:
        yield
    finally:
        try:
            _tell_each("after_batch")
        finally:
            thread.is_loading = False
        _worker.rest()
        for callback in after_batches:
            callback()


class _Worker:
    """One that waits has time to fill the cache, and should hold no memory that it has freed."""

    def __init__(self) -> None:
        self._idle_since: float | None = None
        self._is_watched = False

    def wake(self) -> None:
        if self._idle_since:
            job.saved_seconds += max(time.perf_counter() - self._idle_since - _SENDING_SECONDS, 0)
        self._idle_since = None

    def rest(self) -> None:
        if is_worker():
            self._idle_since = time.perf_counter()
            if not self._is_watched and any(s.is_chosen for s in speedups().values()):
                self._is_watched = True
                with contextlib.suppress(RuntimeError):  # no more threads are allowed
                    threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        told = None
        while True:
            time.sleep(_IDLE_SECONDS)
            since = self._idle_since
            if since and since != told and time.perf_counter() - since > _IDLE_SECONDS:
                told = since
                _tell_each("when_idle")


_worker = _Worker()
os.register_at_fork(after_in_child=lambda: _Worker.__init__(_worker))


def _tell_each(moment: str) -> None:
    for speedup in speedups().values():
        if speedup.is_chosen and (callback := getattr(speedup, moment)):
            with speedup:
                callback()


def _watch_fetches(module: ModuleType) -> None:
    def wrapper_of(fetch: Function) -> Function:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            with loading():
                return fetch(*arguments, **options)

        return wrapper

    for name in _FETCHERS:
        patches.wrap(getattr(module, name), "fetch", wrapper_of)


def _script_originals(module: ModuleType) -> None:
    """torch 2.1 would look up a wrapped function's names among the globals of its wrapper."""

    def wrapper_of(compile_call: Function) -> Function:
        def wrapper(function: Any, *arguments: Any) -> Any:
            while getattr(function, "__globals__", None) is globals():
                function = function.__wrapped__
            return compile_call(function, *arguments)

        return wrapper

    with contextlib.suppress(AttributeError):
        patches.wrap(module, "try_compile_fn", wrapper_of)


def _intercept(speedup: Speedup, call: Call, module: ModuleType) -> None:
    wrapper_of = partial(_around if isinstance(call, Around) else _replacing, speedup, call)
    *path, name = call.name.split(".")
    with contextlib.suppress(AttributeError, KeyError):  # this version has no such call
        places = call.places(module) if call.places else [(reduce(getattr, path, module), name)]
        for owner, key in places:
            patches.wrap(owner, key, wrapper_of)


def _is_compiling() -> bool:
    """A Dataset may compile its transforms, and torch must then see only the originals."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and hasattr(compiler, "is_compiling") and compiler.is_compiling()


def _around(speedup: Speedup, call: Call, original: Function) -> Function:
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if thread.is_loading and not _is_compiling() and speedup.is_on:
            return call.faster(original, *arguments, **options)
        return original(*arguments, **options)

    return wrapper


def _replacing(speedup: Speedup, call: Call, original: Function) -> Function:
    def wrapper(*arguments: Any, **options: Any) -> Any:
        slot = None
        if thread.is_loading and not _is_compiling() and speedup.is_on:
            with speedup:
                began = time.perf_counter()
                if (result := call.faster(*arguments, **options)) is not NotImplemented:
                    seconds = time.perf_counter() - began
                    kind = call.name, *map(_kind, arguments), *options
                    slot = slot_of(speedup.name, kind) + 1  # of its gain at the latest check
        if slot is None:
            return original(*arguments, **options)
        speedup.count()
        if not speedup.is_due(kind):
            job.saved_seconds += seconds * job.board[slot] / 100
            return result
        began = time.thread_time()
        expected = original_result(speedup, original, *arguments, **options)
        gain = round(100 * ((time.thread_time() - began) / seconds - 1))
        job.board[slot] = max(0, min(gain, _MOST_GAIN_PERCENT))
        return compared(speedup, result, expected)

    return wrapper


def original_result(
    speedup: Speedup, original: Function, /, *arguments: Any, **options: Any
) -> Any:
    """For a check. An error is a difference too."""
    try:
        with spending():
            return unaided(original, *arguments, **options)
    except Exception:
        speedup.confirm(False)
        raise


def compared(speedup: Speedup, result: Any, expected: Any) -> Any:
    with speedup:
        speedup.confirm(unaided(same, result, expected))
    return expected


def _kind(value: Any) -> object:
    """What may decide which code a call runs."""
    if isinstance(value, int):
        return value if value in _SMALL_NUMBERS else None
    if isinstance(value, str):
        return value if value.isalnum() else None  # a mode, and no path
    return type(value).__name__, getattr(value, "dtype", None) or _mode_of(value)


def _mode_of(value: Any) -> str | None:
    mode = getattr(value, "mode", None)
    return mode if isinstance(mode, str) else None
