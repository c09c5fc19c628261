"""`faster.py`, for a script that would rather call a function than run under `apply`."""

from imread_benchmark.environments.interpreter import PACKAGE_DIRECTORY

MODULE, MARK = "faster.py", '"""Written by imread-benchmark profile'
_TEXT = '''{mark}. Use it as `loader = speed_up(loader)`."""

import os
import runpy
import warnings

INSTALLED = {path!a}


def speed_up(loader):
    if not os.path.isfile(INSTALLED):
        warnings.warn(f"{{INSTALLED}} is missing, so the loader is not sped up", stacklevel=2)
        return loader
    return runpy.run_path(INSTALLED)["speed_up"](loader)
'''


def module_text() -> str:
    return _TEXT.format(mark=MARK, path=str(PACKAGE_DIRECTORY / "speedups" / "start.py"))
