"""A loader whose workers are threads, so that no batch is copied between processes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.draws import seed_thread
from imread_benchmark.pipeline.parts import Engine


class ThreadLoader:
    """As a DataLoader, with threads for workers."""

    def __init__(
        self,
        dataset: Any,
        *,
        batch_sampler: Any,
        collate_fn: Callable[[list[Any]], Any],
        num_workers: int,
        prefetch_factor: int,
        pin_memory: bool = False,
    ) -> None:
        self.dataset, self.batches, self.pins = dataset, batch_sampler, pin_memory
        self.collate = collate_fn
        self.pool, self.most = ThreadPoolExecutor(num_workers), num_workers * prefetch_factor

    def __iter__(self) -> Iterator[Any]:
        import torch

        pending: deque[Future[Any]] = deque()
        for seed, indices in enumerate(self.batches, int(torch.randint(2**62, ()))):
            ready = [pending.popleft().result()] if len(pending) == self.most else []
            pending.append(self.pool.submit(self.load, indices, seed))
            yield from ready
        while pending:
            yield pending.popleft().result()

    def load(self, indices: list[Any], seed: int) -> Any:
        seed_thread(seed)
        batch = self.collate([self.dataset[index] for index in indices])
        return pinned(batch) if self.pins else batch


def pinned(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: pinned(value) for key, value in batch.items()}
    return [pinned(part) for part in batch] if isinstance(batch, list) else batch.pin_memory()


@dataclass(frozen=True, kw_only=True)
class Threads(Engine):
    NAME = "threads"
    MARK = ("loader", NAME)

    @property
    def loader(self) -> Call:
        pins = {"pin_memory": True} if self.pin_memory else {}
        return Call.of(
            ThreadLoader, num_workers=self.workers, prefetch_factor=self.prefetch_factor, **pins
        )

    @property
    def changes(self) -> list[str]:
        return ["threads", *super().changes]
