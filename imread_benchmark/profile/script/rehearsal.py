"""A cache that lets a few samples stand for a whole dataset, of which only a share may fit."""

import hashlib
import math
import mmap
import os
import time
from enum import Enum
from typing import Any, cast

from imread_benchmark.speedups import interceptor, session
from imread_benchmark.speedups.cache import KEY_BYTES, Cache, Entry
from imread_benchmark.speedups.space import Space
from imread_benchmark.speedups.speedup import BOARD_BYTES, job

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
"""Its multiples spread more evenly than random draws do."""


class Image(Enum):
    """What the next samples' images pass for."""

    CACHED, NEW, LEFT_OUT = range(3)


class RehearsalCache(Cache):
    """It is the real one, with real reads and writes. An image is new under another key."""

    hits = 0
    _salt, _is_full, _draw = b"", False, 0.0

    def draw(self, hit_share: float, fill_share: float) -> Image:
        self._draw = (self._draw + _GOLDEN_RATIO) % 1
        if self._draw < hit_share:
            return Image.CACHED
        return Image.NEW if self._draw < hit_share + fill_share else Image.LEFT_OUT

    def expect(self, image: Image) -> None:
        self._salt = b"" if image is Image.CACHED else os.urandom(KEY_BYTES)
        self._is_full = image is Image.LEFT_OUT

    def has_room(self, size: int) -> bool:
        return not self._is_full and super().has_room(size)

    def get(self, key: bytes) -> Entry | None:
        entry = super().get(self._salted(key))
        self.hits += bool(entry)
        return entry

    def put(self, key: bytes, facts: object, pixels: Any = b"") -> bool:
        return super().put(self._salted(key), facts, pixels)

    def _salted(self, key: bytes) -> bytes:
        return hashlib.blake2b(key, digest_size=KEY_BYTES, key=self._salt).digest()


def rehearse(cache_gb: float | None, *, reduces: bool) -> RehearsalCache:
    """Switch on what `apply` would, in this process and its forks."""
    # It must hold the few samples, however small a share of the dataset is to fit.
    spaces = Space.find(), Space.find(cache_gb)
    cache = cast(RehearsalCache, RehearsalCache.create(max(spaces, key=lambda s: s.budget)))
    speedups = interceptor.speedups().values()
    names = [speedup.name for speedup in speedups if speedup.is_exact or reduces]
    session.start(names, None if cache_gb == 0 else cache)
    for speedup in speedups:
        speedup.when_idle = None  # a run that waits for its turn must stay warm
    return cache


def fill_freely(is_free: bool) -> None:
    """Otherwise, as under `apply`, filling may only spend the time that has been saved."""
    job.saved_seconds, job.began = math.inf if is_free else 0, time.perf_counter()


def check_afresh() -> None:
    """As a job's first epoch does. The other runs keep their board, and what is off stays off."""
    board = memoryview(mmap.mmap(-1, BOARD_BYTES)).cast("q")
    switches = slice(len(board) // 2)
    board[switches] = job.board[switches]
    job.board = board
    job.first_uses.clear()
