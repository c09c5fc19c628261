"""Watch a process's DataLoaders once it has imported torch. A script may set variables before."""

import json
import os
from types import ModuleType

from imread_benchmark.profile.script.caches import cache_folders
from imread_benchmark.profile.script.link import VARIABLE, Link
from imread_benchmark.speedups.interceptor import patches


def install() -> None:
    link = Link(**json.loads(os.environ[VARIABLE]))
    link.tell("started", caches=cache_folders())
    if os.getpgrp() == os.getpid():
        link.end_with_profile()

    def on_torch(_torch: ModuleType) -> None:
        from imread_benchmark.profile.script.loaders import Loaders

        link.tell("torch", caches=cache_folders())
        Loaders(link).watch(patches)

    patches.after_import("torch", on_torch)
