"""Parts of an input pipeline. `train compare` copies them into the module that it writes."""

from __future__ import annotations

import ctypes
import math
import random
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

_THREAD = threading.local()


def draws() -> Any:
    """Python's generator, which a DataLoader seeds in each worker; or a loader thread's own."""
    return getattr(_THREAD, "random", random)


def resize(pixels: Any, height: int, width: int) -> Any:
    """Bilinear and antialiased, as Pillow's is, but with SIMD."""
    image = torch.from_numpy(np.require(pixels, None, ["C", "W"]))[None].permute(0, 3, 1, 2)
    image = torch.nn.functional.interpolate(image, (height, width), mode="bilinear", antialias=True)
    return image[0].permute(1, 2, 0).numpy()


def with_shorter_side(height: int, width: int, side: int) -> tuple[int, int]:
    shorter = min(height, width)
    return side * height // shorter, side * width // shorter


def random_origin(height: int, width: int, side: int) -> tuple[int, int]:
    """The top and left of a square patch that fits. torch's generator would be slower."""
    draw = draws().random
    return int(draw() * (height - side + 1)), int(draw() * (width - side + 1))


def random_region(height: int, width: int) -> tuple[slice, slice]:
    """As classifiers take it: 8% to all of the area, from 3:4 to 4:3; failing that, the middle."""
    draw = draws()
    for _ in range(10):
        area, aspect = height * width * draw.uniform(0.08, 1), (4 / 3) ** draw.uniform(-1, 1)
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = draw.randint(0, height - rows), draw.randint(0, width - columns)
            return slice(top, top + rows), slice(left, left + columns)
    rows, columns = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
    top, left = (height - rows) // 2, (width - columns) // 2
    return slice(top, top + rows), slice(left, left + columns)


def keep_freed_memory() -> bool:
    """What MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432 tell glibc."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    return bool(mallopt and mallopt(-1, 2**30) and mallopt(-3, 2**25))


class ThreadLoader:
    """A DataLoader whose workers are threads, so that no batch is copied between processes."""

    def __init__(
        self, dataset: Any, batches: Any, collate: Callable[[Any], Any], workers: int, ahead: int
    ) -> None:
        self.dataset, self.batches, self.collate = dataset, batches, collate
        self.pool, self.most = ThreadPoolExecutor(workers), workers * ahead

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Any]:
        pending: deque[Future[Any]] = deque()
        # Threads that shared a generator would draw in another order each time.
        first_seed = int(torch.randint(2**62, ()))
        for seed, indices in enumerate(self.batches, first_seed):
            ready = [pending.popleft().result()] if len(pending) == self.most else []
            pending.append(self.pool.submit(self.load, indices, seed))
            yield from ready
        while pending:
            yield pending.popleft().result()

    def load(self, indices: list[Any], seed: int) -> Any:
        _THREAD.random = random.Random(seed)
        return self.collate([self.dataset[index] for index in indices])


def pinned(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: pinned(value) for key, value in batch.items()}
    return [pinned(part) for part in batch] if isinstance(batch, list) else batch.pin_memory()
