"""One pipeline, as a frozen value, and what follows from its parts together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from imread_benchmark.layouts.layout import Layout
from imread_benchmark.pipeline.consumers.model import Model
from imread_benchmark.pipeline.decoding import Decoding
from imread_benchmark.pipeline.engines.processes import Processes
from imread_benchmark.pipeline.memory import (
    PLAIN_PROCESS_BYTES,
    TORCH_PROCESS_BYTES,
    Footprint,
    WorkloadSize,
)
from imread_benchmark.pipeline.parts import (
    Consumer,
    Crop,
    Engine,
    Part,
    Settings,
    Source,
    Step,
    Transform,
)
from imread_benchmark.pipeline.registry import (
    ENGINES,
    SOURCES,
    STEPS,
    TRANSFORMS,
    engine_of,
    parts_in,
)
from imread_benchmark.pipeline.sources.on_disk import OnDisk
from imread_benchmark.pipeline.sources.script import Script


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    source: Source
    decoding: Decoding = field(default_factory=Decoding)
    transforms: tuple[Transform, ...] = ()
    engine: Engine
    consumer: Consumer = field(default_factory=Consumer)
    unknown: tuple[tuple[str, Any], ...] = ()
    """A later release's settings. They keep its runs from being paired with ours."""

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Pipeline:
        sources, engines = parts_in(settings, SOURCES), parts_in(settings, ENGINES.values())
        if len(sources) != 1 or len(engines) != 1:
            raise ValueError("its settings are not those of a pipeline that this release knows")
        known = cls(
            source=sources[0],
            decoding=Decoding.parse(settings) or Decoding(),
            transforms=tuple(parts_in(settings, TRANSFORMS)),
            engine=engines[0],
            consumer=next(iter(parts_in(settings, STEPS)), Consumer()),
        )
        unknown = sorted(settings.keys() - known.settings.keys())
        return replace(known, unknown=tuple((key, settings[key]) for key in unknown))

    @property
    def parts(self) -> list[Part]:
        return [self.engine, self.source, self.decoding, *self.transforms, self.consumer]

    @property
    def requirements(self) -> dict[str, str]:
        """The modules that its parts need, each with its distribution."""
        return {name: dist for part in self.parts for name, dist in part.requirements.items()}

    @property
    def settings(self) -> Settings:
        """The stored form, which IDs hash. `parse` gives the same pipeline back."""
        known = {key: value for part in self.parts for key, value in part.settings.items()}
        return known | dict(self.unknown)

    @property
    def on_disk(self) -> OnDisk | None:
        return self.source if isinstance(self.source, OnDisk) else None

    @property
    def built_as(self) -> Layout:
        """What a campaign builds for it.

        A sample has one shard for each worker. With more, they would be far shorter than real
        ones; with fewer, workers would read each other's pages, which would then not be cold.
        """
        assert self.on_disk
        layout = self.on_disk.stored_as
        if layout.container.stream:
            return replace(layout, file_count=max(self.engine.workers, 1))
        return replace(
            layout, resizing=layout.resizing and layout.resizing._replace(crop=self.crop)
        )

    @property
    def script(self) -> Script | None:
        return self.source if isinstance(self.source, Script) else None

    @property
    def step(self) -> Step | None:
        return self.consumer if isinstance(self.consumer, Step) else None

    @property
    def model(self) -> Model | None:
        return self.consumer if isinstance(self.consumer, Model) else None

    @property
    def is_ceiling(self) -> bool:
        return bool(self.step and self.step.ceiling)

    @property
    def scale(self) -> int | None:
        """Of HR over LR. None for single images."""
        return self.on_disk.scale if self.on_disk else None

    @property
    def crop(self) -> int | None:
        """The side of a sample. None if each keeps its size."""
        return next((part.crop for part in self.transforms if isinstance(part, Crop)), None)

    @property
    def needed_side(self) -> int | None:
        """The shorter side that holds all the detail of a sample. None if nothing is scaled."""
        return next(filter(None, (part.needed_side for part in self.transforms)), None)

    @property
    def least_side(self) -> int:
        """An image with a shorter side cannot give a sample."""
        return 1 if self.needed_side else self.crop or 1

    @property
    def reduced_side(self) -> int | None:
        """For a reduced decode, the pixels that both sides of an image keep."""
        return self.needed_side if self.decoding.reduced_decode else None

    @property
    def may_change_pixels(self) -> bool:
        """Its runs must then say by how much."""
        return bool(self.reduced_side or (self.on_disk and self.decoding.has_inexact_fix))

    @property
    def gpu(self) -> str | None:
        """The device that a run needs, as torch names it."""
        if self.model and not self.model.is_on_cpu:
            return self.model.device
        return "cuda" if self.engine.pin_memory else None

    @property
    def turn_unit(self) -> int | None:
        """A turn may be any multiple of this many items. None if it must be a whole pass.

        Workers prefetch, so only a drained pass leaves none of their work off the clock. On a
        disk, the page cache is set before each pass.
        """
        return None if self.engine.workers or self.on_disk else self.engine.batch_size

    @property
    def times_epochs(self) -> bool:
        """Whether its items are a script's whole epoch, for which the workers start again."""
        return bool(self.script and self.engine.processes and not self.engine.is_persistent)

    @property
    def is_cpu_bound(self) -> bool:
        """Whether nothing of it goes on while its processes are stopped, and it can flow for ever.

        A disk, a GPU and a sleep do go on. A model takes turns with its ceiling in whole steps.
        """
        restarts = self.engine.processes and not (self.engine.is_persistent or self.times_epochs)
        return not (self.step or self.gpu or restarts or (self.on_disk and self.on_disk.is_cold))

    @property
    def name(self) -> str:
        """What is chosen, such as "files + kept memory + threads". Empty if only the decoder is."""
        start = "ImageFolder" if self.decoding.image_folder else self.source.name
        start = "ceiling" if self.is_ceiling else start
        parts = (self.decoding, self.source, self.engine)
        return " + ".join([start, *(change for part in parts for change in part.changes)])

    @property
    def conditions(self) -> list[str]:
        workers, transforms = self.engine.workers, [w for t in self.transforms for w in t.words]
        return [
            f"{workers:,} worker{'' if workers == 1 else 's'}",
            f"batch {self.engine.batch_size}",
            *self.source.words_with(transforms),
            *self.engine.words,
            *self.consumer.words,
        ]

    def with_workers(self, workers: int) -> Pipeline:
        return replace(self, engine=engine_of(self.engine.settings | {"workers": workers}))

    @property
    def baseline(self) -> Pipeline:
        """What its rate is compared with. From memory that is itself, with Pillow."""
        if self.script:
            return replace(self, source=Script(script=self.script.script), decoding=Decoding())
        if not (source := self.on_disk):
            return self
        engine = self.engine
        if self.step:
            # The allocator serves a model on the CPU too.
            allocator = self.decoding.allocator if self.model and self.model.is_on_cpu else None
            return Pipeline(
                source=replace(source.as_files, disk=None),
                decoding=Decoding(allocator=allocator),
                transforms=self.transforms,
                engine=Processes(workers=0, batch_size=engine.batch_size),
                consumer=replace(self.step, ceiling=True),
                unknown=self.unknown,
            )
        # The plain files on the same disk, through a plain DataLoader with as many workers.
        plain = {"persistent_workers": True, **engine.settings, "loader": None, "pin_memory": None}
        return replace(self, source=source.as_files, decoding=Decoding(), engine=engine_of(plain))

    def footprint(self, workload: WorkloadSize, default_start: str) -> Footprint:
        """Estimate a run's needs. `default_start` is the interpreter's start method."""
        engine, crop, sides = self.engine, self.crop, 2 if self.scale else 1
        # The main process holds one batch while it takes the next.
        batches = engine.workers * (engine.prefetch_factor or 0) + 2
        samples = batches * engine.batch_size
        in_flight = sides * 3 * (samples * crop**2 if crop else workload.largest(samples))
        process = TORCH_PROCESS_BYTES + self.source.held_bytes(workload)
        # A forked worker shares the imports and the bytes; any other gets its own.
        worker = PLAIN_PROCESS_BYTES if engine.forks(default_start) else process
        memory = (
            process
            + engine.processes * worker
            + max(engine.workers, 1) * sides * workload.decoding_bytes
            + 2 * in_flight  # as built, and again as stacked, pickled or shared
            + self.consumer.memory_bytes(
                engine.batch_size * ((crop or 0) // (self.scale or 1)) ** 2
            )
        )
        open_files = 32 + 8 * engine.workers
        if not (engine.processes and self.source.gives_tensors):
            return Footprint(memory, open_files=open_files)
        tensors = sides * (batches if crop else samples)
        return Footprint(memory, in_flight, open_files + tensors)  # a descriptor each
