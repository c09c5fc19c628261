"""Under `apply`: iterate a faster copy of the loader that was profiled, and of no other."""

import atexit
import importlib.util
import sys
from typing import Any

import torch
from torch.utils.data import get_worker_info

from imread_benchmark.script.iterators import Start, around_iterators
from imread_benchmark.worker.serve import describe_error

_CHANGED = "warning: this is not the pipeline that was profiled, so it runs as the script wrote it"


class Applier:
    """Whatever goes wrong in here, the script goes on as it was written."""

    def __init__(self, path: str) -> None:
        self._said: set[str] = set()
        self._has_applied = False
        try:
            spec: Any = importlib.util.spec_from_file_location("imread_faster", path)
            self._fix = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(self._fix)
        except Exception as error:
            self._say(
                f"warning: {path} does not load ({describe_error(error)}), so nothing is changed"
            )
            return
        around_iterators(self._start)

    def _start(self, start: Start, loader: Any) -> Any:
        faster = loader if get_worker_info() else self._faster(loader)
        before = dict(vars(faster))
        batches = start(faster)
        # A loader that resumes notes there that it has used its saved place.
        vars(loader).update((k, v) for k, v in vars(faster).items() if before.get(k) is not v)
        return batches

    def _faster(self, loader: Any) -> Any:
        fix = self._fix
        try:
            if fix.digest_of(loader) == fix.DIGEST:
                faster = fix.speed_up(loader)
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
