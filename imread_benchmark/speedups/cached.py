"""What was computed from one encoded image, in the job's cache."""

import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from imread_benchmark.speedups.cache import KEY_BYTES, Entry
from imread_benchmark.speedups.space import is_local
from imread_benchmark.speedups.speedup import PassOn, job

HIT, MISS = "hit", "miss"
SMALL_PIXELS = 100 * 100
"""A smaller image is decoded as quickly as it is looked up."""
_RECENT_NANOSECONDS = 3 * 10**9
_SAMPLED_BYTES = 256
_FILLING_SHARE = 0.015
FREE_BYTES = 2**24
"""Written in a few milliseconds, before anything has been saved."""


class Cached:
    """`call` has all that the decode depends on, beside the bytes that `read` gives.

    A key is cheap to make: it is a file's identity, or a few of the bytes. Where that is no proof,
    the entry holds a hash of them all.
    """

    def __init__(self, call: object, read: Callable[[], Any], file: os.stat_result | None) -> None:
        self._read, self._is_proof = read, False
        if file:
            if not stat.S_ISREG(file.st_mode):
                raise PassOn("a pipe or a device")
            seen: Any = file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
            # Two writes can fall in one tick of the clock.
            is_settled = time.time_ns() - file.st_ctime_ns > _RECENT_NANOSECONDS
            self._is_proof = is_settled and is_local(file.st_dev)
        else:
            data = read()
            starts = (0, len(data) // 2, max(len(data) - _SAMPLED_BYTES, 0))
            seen = len(data), [bytes(data[at : at + _SAMPLED_BYTES]).hex() for at in starts]
        self._name = ascii((sys.prefix, call, seen))

    def get(self, part: object = None) -> Entry | None:
        """`part` tells apart what is kept of one image."""
        if not (job.cache and (entry := job.cache.get(self._key(part)))):
            return None
        digest, facts = entry.facts
        return entry._replace(facts=facts) if digest in (None, digest and self.digest) else None

    def put(self, part: object, facts: object, pixels: Any = b"") -> None:
        if job.cache:
            job.cache.put(self._key(part), (self.proof, facts), pixels)

    @property
    def proof(self) -> bytes | None:
        return None if self._is_proof else self.digest

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self._read())

    def _key(self, part: object) -> bytes:
        return hashlib.blake2b(f"{self._name}{part!r}".encode(), digest_size=KEY_BYTES).digest()


def digest_of(data: Any) -> bytes:
    return hashlib.sha256(data).digest()


def may_fill(size: int) -> bool:
    """Filling may spend what the speed-ups have saved, and a little more.

    So a slow disk costs an epoch little. What is left out now is stored in the next.
    """
    if not (job.cache and job.cache.has_room(size)):
        return False
    allowance = job.saved_seconds + _FILLING_SHARE * (time.perf_counter() - job.began)
    return allowance > 0 or job.cache.used < FREE_BYTES
