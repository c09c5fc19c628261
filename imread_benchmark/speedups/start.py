"""Run by its path, in any Python: `faster.py` takes `speed_up` from here.

As a program, it is a job's keeper (`keep SOCKET`), or the trial of the C library (`try`).
"""

import contextlib
import os
import runpy
import sys
from typing import TypeVar

_HERE = os.path.dirname(os.path.abspath(__file__))
if __name__ == "__main__" and sys.path[0] == os.path.realpath(_HERE):
    del sys.path[0]  # this folder's files must not shadow other modules
runpy.run_path(os.path.join(_HERE, "..", "worker", "boot.py"))

T = TypeVar("T")


def speed_up(loader: T) -> T:
    """From now on, this process's loaders run as under `apply`."""
    from imread_benchmark.speedups.link import Settings
    from imread_benchmark.speedups.session import join_job

    if sys.platform == "linux" and not Settings.of_this_job():
        os.environ.update(Settings.new().variables)  # for workers that are not forked
        join_job()
    return loader


def _keep(descriptor: int) -> None:
    import socket

    from imread_benchmark.speedups.keeper import Keeper
    from imread_benchmark.speedups.link import Settings

    if settings := Settings.of_this_job():
        keeper = Keeper(socket.socket(fileno=descriptor), settings)
        os.chdir("/")
        if not os.fork():
            keeper.run()
        os._exit(0)


def _try() -> None:
    from imread_benchmark.speedups import kernels
    from imread_benchmark.speedups.calls import png, region
    from imread_benchmark.speedups.speedup import PassOn

    try:
        kernels.try_out()
    except PassOn as error:
        print(error)
        return
    with contextlib.suppress(ImportError, OSError, PassOn):  # no Pillow, or one without JPEG
        png.try_out()
        region.try_out()
    print("ok")


if __name__ == "__main__":
    if sys.argv[1] == "keep":
        _keep(int(sys.argv[2]))
    else:
        _try()
