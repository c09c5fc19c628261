"""Work on all cores, with results in order and only a few of them in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def ordered_map(function: Callable[[T], R], values: Iterable[T], at_once: int) -> Iterator[R]:
    """Threads will do: hashing, inflating and Pillow's codecs all release the GIL.

    `Executor.map` would take every value at once, and hold every result that is not yet asked for.
    """
    pool = ThreadPoolExecutor(at_once)
    pending: deque[Future[R]] = deque()
    try:
        for value in values:
            pending.append(pool.submit(function, value))
            if len(pending) > at_once:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
