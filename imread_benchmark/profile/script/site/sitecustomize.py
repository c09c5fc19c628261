"""Python imports this at its start, as `apply` and `profile` put this folder first on PYTHONPATH.

A script may start any Python, so even an old one must be able to read this file.
"""

import os
import sys
from importlib import import_module

_HERE = os.path.dirname(os.path.abspath(__file__))
_OLDEST = (3, 10)


def _hook():  # type: () -> None
    import runpy

    runpy.run_path(os.path.join(_HERE, "..", "..", "..", "worker", "boot.py"))
    from imread_benchmark.speedups import interceptor, session

    if "IMREAD_BENCHMARK_PROFILE" in os.environ:
        from imread_benchmark.profile.script import hook

        interceptor.install()
        hook.install()
    else:
        session.join_job()


def _start():  # type: () -> None
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    try:
        if sys.version_info >= _OLDEST:
            _hook()
    except Exception as error:
        sys.stderr.write(
            "imread-benchmark: warning: this Python is left alone: " + repr(error) + "\n"
        )
    ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)  # the environment's own
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_start()
