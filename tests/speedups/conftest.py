import mmap
import os

import pytest

from imread_benchmark.speedups import interceptor, session, sources, speedup
from imread_benchmark.speedups.cache import Cache
from imread_benchmark.speedups.recipes import Repeats
from imread_benchmark.speedups.space import Space
from imread_benchmark.speedups.speedup import job


@pytest.fixture
def start(monkeypatch):
    """Starts speed-ups in this process. Unless they `check`, a wrong result reaches the test."""
    caches = []

    def started(*names, cache_gb=0.5, checks=False):
        if not checks:
            monkeypatch.setattr(speedup.Speedup, "is_due", lambda *_: False)
        caches.append(Cache.create(Space.find(cache_gb)))
        session.start(names, caches[-1])
        job.saved_seconds = 1e6  # so that the cache fills at once
        return caches[-1]

    monkeypatch.setattr(job, "board", memoryview(mmap.mmap(-1, speedup.BOARD_BYTES)).cast("q"))
    monkeypatch.setattr(sources, "_repeats", Repeats())
    job.counts.clear()
    job.first_uses.clear()
    yield started
    session.start(())
    interceptor.uninstall()
    for descriptor in (descriptor for cache in caches for descriptor in cache.descriptors):
        os.close(descriptor)
