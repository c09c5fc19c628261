"""Samples from shards or Parquet: a key only asks for the next one, as its Dataset gives them."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from imread_benchmark.layouts.stream_files import open_stream
from imread_benchmark.pipeline.streamed import Streamed
from imread_benchmark.worker.disk_samples import DiskSamples

_EPOCHS_A_TURN = 2**32


class StreamedSamples(DiskSamples):
    """Pixels are checked by key. Whoever built the layout has checked the order's contents."""

    def __init__(self, *arguments: Any, roots: list[str]) -> None:
        super().__init__(*arguments, roots=roots)
        kind = self.pipeline.built_as.container.stream
        assert kind
        self._streamed = Streamed(open_stream(kind, roots[0]), self._decode, self.images.transforms)
        self._flow: Iterator[Any] | None = None
        self._restarts = 0

    def sample(self, index: int) -> object:
        self._flow = self._flow or self._epochs()
        return self._with_class(next(self._flow))

    def _epochs(self) -> Iterator[Any]:
        """Workers end their epochs apart, but all restart with one seed, and so on a shard each."""
        for seed in count(self.seed + self._restarts * _EPOCHS_A_TURN):
            yield from self._streamed.epoch(seed)

    def close(self) -> None:
        """A cold turn starts with an empty shuffle buffer, and reads all that it delivers."""
        super().close()
        self._flow = None
        self._restarts += 1
