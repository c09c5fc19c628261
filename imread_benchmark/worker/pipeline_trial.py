"""The trial of a pipeline: its source's samples, through its engine, to its consumer."""

import time
from collections.abc import Callable
from typing import Any

from imread_benchmark.pipeline.consumers.sleep import Sleep
from imread_benchmark.pipeline.parts import Settings
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.sources.in_memory import InMemory
from imread_benchmark.worker.drain import Draining
from imread_benchmark.worker.items import ContractError, Item
from imread_benchmark.worker.loader import Loader, set_allocator
from imread_benchmark.worker.loader_flow import EpochFlow, LoaderFlow
from imread_benchmark.worker.samples import CLOSE, Samples
from imread_benchmark.worker.steps import Stepping
from imread_benchmark.worker.trial import Flow, Trial
from imread_benchmark.worker.under_test import DecoderUnderTest

_CHECKING_COST = 1.5
"""Checked loading takes about this much longer. A pass that comes out short is extended."""
OTHER_SOURCES: dict[type, Callable[..., Samples]] = {}
"""A parent may add one for its forks, as a stopped script does."""


class PipelineTrial(Trial):
    """A user's model may be in `folder`. The other arguments are the source's."""

    def __init__(
        self,
        under_test: DecoderUnderTest,
        items: list[Item],
        seed: int,
        *,
        settings: Settings,
        folder: str = "",
        **arguments: Any,
    ) -> None:
        pipeline = Pipeline.parse(settings)
        kind = _samples_of(pipeline)
        set_allocator(pipeline)
        self.samples: Samples = kind(pipeline, under_test, items, seed, **arguments)
        self.loader = Loader(self.samples)
        self._consumer: Draining | Stepping
        if pipeline.step:
            step = pipeline.step.function(pipeline.scale, folder).load()()
            self._consumer = Stepping(self.loader, step)
        else:
            self._consumer = Draining(self.loader)
        self.smallest_turn = self._consumer.smallest_turn
        self.turn_multiple = self._consumer.turn_multiple
        self._expected = 0

    def run(self) -> None:
        if (delivered := self._consumer.run()) != self._expected:
            raise ContractError(f"delivered {delivered} images while timed, not {self._expected}")

    def validate(self) -> None:
        """A ceiling times no loading, and checks only the samples that it replays."""
        began, pipeline = time.perf_counter(), self.samples.pipeline
        if not pipeline.is_ceiling:
            self.loader.check_pixels()
            if isinstance(step := pipeline.step, Sleep):
                loading = (time.perf_counter() - began) / len(self.samples.items)
                sleeping = step.step_microseconds / 1e6 / pipeline.engine.batch_size
                self.checked_seconds_per_item = max(loading / _CHECKING_COST, sleeping)
        self._consumer.start()

    def recheck(self) -> None:
        if self.samples.knows_pixels and not self.samples.pipeline.is_ceiling:
            self.loader.check_pixels()

    def prepare(self, start: int, count: int) -> None:
        self._expected = self._consumer.prepare(start, count)

    def prepare_empty(self) -> None:
        self._expected = self._consumer.prepare_empty()

    def fit_repeats(self, repeats: int) -> int:
        if self.samples.pipeline.times_epochs:
            return repeats
        return self._consumer.fit_repeats(repeats)

    def flow(self, now: Callable[[], int], start: int, lap: int) -> Flow:
        self.samples.begin_turn()
        kind = EpochFlow if self.samples.pipeline.times_epochs else LoaderFlow
        return kind(self.loader, now, start, lap)

    def begin_turn(self) -> None:
        self._consumer.begin_turn()

    def end_turn(self) -> dict[str, object]:
        return self._consumer.end_turn()

    def rest(self) -> None:
        self._consumer.rest()
        if self.samples.is_cold:  # a page that any process has mapped cannot be dropped
            self.samples.close()
            if self.loader.engine.is_persistent:
                self.loader.ask_workers(CLOSE)

    def finish(self) -> dict[str, object]:
        return self.samples.report() | self.loader.finish() | self._consumer.report()


def _samples_of(pipeline: Pipeline) -> Callable[..., Samples]:
    """A run imports only the libraries of its own source."""
    if isinstance(pipeline.source, InMemory):
        from imread_benchmark.worker.memory_samples import MemorySamples

        return MemorySamples
    if not pipeline.on_disk:
        return OTHER_SOURCES[type(pipeline.source)]
    if pipeline.decoding.fix:
        from imread_benchmark.worker.fixed_samples import FixedSamples

        return FixedSamples
    if pipeline.on_disk.container.stream:
        from imread_benchmark.worker.streamed_samples import StreamedSamples

        return StreamedSamples
    from imread_benchmark.worker.disk_samples import DiskSamples

    return DiskSamples
