"""Where transforms take their random numbers from, so that a seed fixes every batch."""

import random
import threading
from typing import Any

_THREAD = threading.local()


def draws() -> Any:
    """Python's generator, which a DataLoader seeds in each worker; or a loader thread's own."""
    return getattr(_THREAD, "random", random)


def seed_thread(seed: int) -> None:
    """Threads that shared a generator would draw in another order each time."""
    _THREAD.random = random.Random(seed)
