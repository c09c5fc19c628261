"""Put files into the page cache or out of it, without root, and check that it happened.

The files must be ours: `mincore` calls every page of another user's read-only file resident.
"""

import ctypes
import mmap
import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from imread_benchmark.pipeline.sources.on_disk import COLD_SHARE, WARM_SHARE
from imread_benchmark.worker.items import ContractError
from imread_benchmark.worker.usage import tree_read_bytes

_LEAST_READ = 0.1
"""Of the pages that a cold turn brought in. A filesystem that compresses reads fewer bytes."""
_TRIES = 5
_PROBE_BYTES = 2**20

_libc = ctypes.CDLL(None, use_errno=True)


class Residency(NamedTuple):
    resident_bytes: int
    total_bytes: int

    @property
    def share(self) -> float:
        return self.resident_bytes / self.total_bytes


def residency(paths: Iterable[str]) -> Residency:
    resident = total = 0
    for path in paths:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            pages = np.zeros(-(-len(mapped) // mmap.PAGESIZE), np.uint8)
            start = ctypes.c_void_p(np.frombuffer(mapped, np.uint8).ctypes.data)
            flags = ctypes.c_void_p(pages.ctypes.data)
            if _libc.mincore(start, ctypes.c_size_t(len(mapped)), flags):
                raise OSError(code := ctypes.get_errno(), os.strerror(code), path)
        resident, total = resident + int(np.count_nonzero(pages & 1)), total + len(pages)
    return Residency(resident * mmap.PAGESIZE, total * mmap.PAGESIZE)


def make_cold(paths: Sequence[str]) -> Residency:
    """They must be written through and mapped nowhere: a dirty or mapped page stays."""
    if not hasattr(os, "posix_fadvise"):
        raise ContractError("this system cannot drop a file from its page cache")
    for attempt in range(_TRIES):
        time.sleep(0.02 * attempt)  # a readahead may still be under way
        for path in paths:
            with open(path, "rb", buffering=0) as file:
                if attempt:
                    os.fdatasync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if (found := residency(paths)).share <= COLD_SHARE:
            return found
    raise ContractError(f"{found.share:.0%} of the data stays in the page cache, so it is not cold")


def make_warm(paths: Sequence[str]) -> Residency:
    buffer = bytearray(2**16)  # small: freeing a large one would change how glibc serves us
    for _ in range(_TRIES):
        if (found := residency(paths)).share >= WARM_SHARE:
            return found
        for path in paths:
            with open(path, "rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass
    raise ContractError(
        f"only {found.share:.0%} of the data stays in the page cache, so it is not warm "
        "(use fewer images or more memory, or measure it cold)"
    )


def check_was_read(paths: Sequence[str], before: Residency, read_bytes: int) -> None:
    """A cache that `mincore` does not see, as ZFS has, shows in the bytes that were really read."""
    brought_in = residency(paths).resident_bytes - before.resident_bytes
    if not read_bytes or read_bytes < _LEAST_READ * brought_in:
        raise ContractError(f"only {read_bytes:,} bytes came from the disk, so it is not cold")


def why_not_cold(directory: str) -> str | None:
    """Try it, on a file of our own."""
    path = os.path.join(directory, "cold-probe")
    with open(path, "xb") as file:
        file.write(os.urandom(_PROBE_BYTES))
        file.flush()
        os.fsync(file.fileno())
    try:
        before, start = make_cold([path]), tree_read_bytes()
        with open(path, "rb") as file:
            file.read()
        check_was_read([path], before, tree_read_bytes() - start)
    except (ContractError, OSError) as error:
        return str(error)
    finally:
        os.unlink(path)
    return None
