"""Load the C library."""

import ctypes
from functools import cache
from pathlib import Path

from imread_benchmark.speedups.speedup import PassOn


@cache
def library() -> ctypes.CDLL:
    path = Path(__file__).with_name("libkernels.so")
    if not path.exists():
        raise PassOn("the C library is not built")
    return ctypes.CDLL(str(path))


def try_out() -> None:
    """Raises `PassOn` if the library is missing."""
    library()
