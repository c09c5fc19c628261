"""A clock that stands still while the coordinator keeps this process frozen."""

import mmap
import os
import struct
import time

FROZEN = struct.Struct("q")
"""The nanoseconds for which a run has been frozen. It changes only while the run is stopped."""


class ThawedClock:
    def __init__(self, descriptor: int) -> None:
        """The file holds `FROZEN`."""
        shared = mmap.mmap(descriptor, FROZEN.size, access=mmap.ACCESS_READ)
        os.close(descriptor)
        self._frozen, self._latest = memoryview(shared).cast("q"), 0

    def __call__(self) -> int:
        while True:
            frozen = self._frozen[0]
            now = time.perf_counter_ns() - frozen
            if frozen == self._frozen[0]:  # or we were stopped between the two readings
                # A signal takes microseconds to land, in which this clock may have run ahead.
                self._latest = max(self._latest, now)
                return self._latest
