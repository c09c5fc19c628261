"""Python imports this at its start, since `profile` puts this folder first on PYTHONPATH."""

import os
import runpy
import sys
from importlib import import_module


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if folder != here]
    runpy.run_path(os.path.join(here, "..", "..", "worker", "boot.py"))
    from imread_benchmark.script.hook import install

    install()
    ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)  # the environment's own
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_start()
