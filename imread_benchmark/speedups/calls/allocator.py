"""Let glibc keep freed memory. Otherwise each image's pages are faulted in and cleared again."""

import ctypes
import os
from functools import cache

from imread_benchmark.speedups.speedup import PassOn, Speedup, is_worker

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4


def keep_freed_memory() -> bool:
    """What MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432 tell glibc."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    return bool(mallopt and mallopt(_TRIM_THRESHOLD, 2**30) and mallopt(_MMAP_THRESHOLD, 2**25))


@cache
def _obstacle() -> str | None:
    tuning = os.environ.get("GLIBC_TUNABLES", "") + os.environ.get("LD_PRELOAD", "")
    if "malloc" in tuning or os.environ.keys() & {
        "MALLOC_TRIM_THRESHOLD_",
        "MALLOC_MMAP_THRESHOLD_",
    }:
        return "you have chosen or tuned one"
    return None if keep_freed_memory() else "this is not glibc"


def _keep() -> None:
    if obstacle := _obstacle():
        raise PassOn(obstacle)
    if is_worker():  # where even the largest block is one sample's, such as a 2K image in floats
        _map_no_blocks()
    ALLOCATOR.count()


@cache
def _map_no_blocks() -> None:
    ctypes.CDLL(None).mallopt(_MMAP_MAX, 0)


def _give_back() -> None:
    if not _obstacle():
        ctypes.CDLL(None).malloc_trim(0)


ALLOCATOR = Speedup("allocator", "the allocator", before_batch=_keep, when_idle=_give_back)
