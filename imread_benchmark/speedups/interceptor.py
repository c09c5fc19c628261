"""Put every speed-up in the way of its calls, and let them act while a batch is loaded."""

import contextlib
import pkgutil
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from importlib import import_module
from types import ModuleType
from typing import Any

from imread_benchmark.speedups import calls
from imread_benchmark.speedups.compare import same
from imread_benchmark.speedups.patches import Patches
from imread_benchmark.speedups.speedup import Around, Call, Speedup, thread, unaided

Function = Callable[..., Any]
_FETCHERS = ("_MapDatasetFetcher", "_IterableDatasetFetcher")
_SMALL_NUMBERS = range(8)
"""Such an argument is more likely a choice, as of a filter, than a size."""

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


def uninstall() -> None:
    patches.undo()
    install.cache_clear()


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Around the loading of one batch."""
    if thread.is_loading:  # a Dataset may draw on a DataLoader of its own
        yield
        return
    _tell_each("before_batch")
    thread.is_loading = True
    try:
        yield
    finally:
        try:
            _tell_each("after_batch")
        finally:
            thread.is_loading = False
        for callback in after_batches:
            callback()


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


def _around(speedup: Speedup, call: Call, original: Function) -> Function:
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if thread.is_loading and speedup.is_on:
            return call.faster(original, *arguments, **options)
        return original(*arguments, **options)

    return wrapper


def _replacing(speedup: Speedup, call: Call, original: Function) -> Function:
    def wrapper(*arguments: Any, **options: Any) -> Any:
        result, is_due = NotImplemented, True
        if thread.is_loading and speedup.is_on:
            with speedup:
                result = call.faster(*arguments, **options)
                if result is not NotImplemented:
                    speedup.count()
                    is_due = speedup.is_due((call.name, *map(_kind, arguments), *options))
        if result is NotImplemented:
            return original(*arguments, **options)
        return checked(speedup, result, original, *arguments, **options) if is_due else result

    return wrapper


def checked(
    speedup: Speedup, result: Any, original: Function, /, *arguments: Any, **options: Any
) -> Any:
    """Returns the original's result, or raises its error."""
    try:
        expected = unaided(original, *arguments, **options)
    except Exception:
        speedup.confirm(False)
        raise
    with speedup:
        speedup.confirm(unaided(same, result, expected))
    return expected


def _kind(value: Any) -> object:
    """What may decide which code a call runs."""
    if isinstance(value, int):
        return value if value in _SMALL_NUMBERS else None
    if isinstance(value, str):
        return value
    return type(value).__name__, getattr(value, "dtype", None) or _mode_of(value)


def _mode_of(value: Any) -> str | None:
    mode = getattr(value, "mode", None)
    return mode if isinstance(mode, str) else None
