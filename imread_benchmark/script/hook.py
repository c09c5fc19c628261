"""Watch a process's DataLoaders once it has imported torch."""

import json
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from imread_benchmark.script.caches import cache_folders
from imread_benchmark.script.link import FIX_VARIABLE, VARIABLE, Link


def install() -> None:
    if VARIABLE in os.environ:
        _profile()
    elif FIX_VARIABLE in os.environ:
        sys.meta_path.insert(0, _AfterImport("torch", _apply))


def _apply(_torch: ModuleType) -> None:
    from imread_benchmark.script.apply import Applier

    Applier(os.environ[FIX_VARIABLE])


def _profile() -> None:
    link = Link(**json.loads(os.environ[VARIABLE]))
    link.tell("started", caches=cache_folders())
    if os.getpgrp() == os.getpid():
        link.end_with_profile()

    def on_torch(_torch: ModuleType) -> None:
        from imread_benchmark.script.loaders import Loaders

        link.tell("torch", caches=cache_folders())
        Loaders(link).watch()

    sys.meta_path.insert(0, _AfterImport("torch", on_torch))


class _AfterImport:
    """A finder that only adds to a module's import. A script may set variables before that."""

    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name, self._then, self._is_finding = name, then, False

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = find_spec(name)
        finally:
            self._is_finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then(module: ModuleType) -> None:
                execute(module)
                self._then(module)

            spec.loader.exec_module = execute_then  # type: ignore[method-assign]
        return spec
