"""Parts of an input pipeline. `train compare` copies them into the module that it writes.

So each stands alone: it may use the imports of this file, and no other name in it.
"""

from __future__ import annotations

import ctypes
import math
import random
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch


def resize(pixels: Any, height: int, width: int) -> Any:
    """Bilinear and antialiased, as Pillow's is, but with SIMD."""
    image = torch.from_numpy(np.require(pixels, None, ["C", "W"]))[None].permute(0, 3, 1, 2)
    image = torch.nn.functional.interpolate(image, (height, width), mode="bilinear", antialias=True)
    return image[0].permute(1, 2, 0).numpy()


def with_shorter_side(height: int, width: int, side: int) -> tuple[int, int]:
    shorter = min(height, width)
    return side * height // shorter, side * width // shorter


def random_region(height: int, width: int) -> tuple[slice, slice]:
    """As classifiers take it: 8% to all of the area, from 3:4 to 4:3; failing that, the middle."""
    for _ in range(10):
        area, aspect = height * width * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = random.randint(0, height - rows), random.randint(0, width - columns)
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
        for indices in self.batches:
            ready = [pending.popleft().result()] if len(pending) == self.most else []
            pending.append(self.pool.submit(self.load, indices))
            yield from ready
        while pending:
            yield pending.popleft().result()

    def load(self, indices: list[Any]) -> Any:
        return self.collate([self.dataset[index] for index in indices])


def pinned(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: pinned(value) for key, value in batch.items()}
    return [pinned(part) for part in batch] if isinstance(batch, list) else batch.pin_memory()
