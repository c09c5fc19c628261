"""Under `apply`: iterate a faster copy of the loader that was profiled, and of no other."""

import atexit
import functools
import importlib.util
import sys
import weakref
from typing import Any

import torch
from torch.utils.data import DataLoader, get_worker_info

from imread_benchmark.worker.serve import describe_error

_CHANGED = "warning: this is not the pipeline that was profiled, so it runs as the script wrote it"


class Applier:
    """Whatever goes wrong in here, the script goes on as it was written."""

    def __init__(self, path: str) -> None:
        self._said: set[str] = set()
        self._has_applied = False
        self._copies: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        try:
            spec: Any = importlib.util.spec_from_file_location("imread_faster", path)
            self._fix = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(self._fix)
        except Exception as error:
            self._say(
                f"warning: {path} does not load ({describe_error(error)}), so nothing is changed"
            )
            return
        iterate = DataLoader.__iter__

        @functools.wraps(iterate)
        def faster_iter(loader: Any) -> Any:
            return iterate(loader if get_worker_info() else self._faster(loader))

        DataLoader.__iter__ = faster_iter  # type: ignore[method-assign]

    def _faster(self, loader: Any) -> Any:
        fix = self._fix
        try:
            if loader.persistent_workers and loader in self._copies:
                return self._copies[loader]
            if fix.digest_of(loader) == fix.DIGEST:
                self._copies[loader] = faster = fix.speed_up(loader)
                self._say(f"{fix.PROFILED}: {fix.CHANGES}")
                self._has_applied = True
                atexit.unregister(self._say)
                return faster
            if fix.describe(loader).startswith(f"{fix.PROFILED}\n") and torch.is_grad_enabled():
                self._say(_CHANGED)
            elif not self._has_applied:  # it may be validation's, with training's still to come
                atexit.register(self._say, _CHANGED)
        except Exception as error:
            self._say(f"warning: a loader is left as it is: {describe_error(error)}")
        return loader

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            sys.stderr.write(f"imread-benchmark: {text}\n")  # in one write, as every rank says it
