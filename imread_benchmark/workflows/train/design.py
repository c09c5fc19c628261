"""Decide what `train compare` measures: the step, and the pipelines of each stage."""

import platform
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import REFERENCE, load_adapter
from imread_benchmark.execution.bench import Bench
from imread_benchmark.pipeline.engines.processes import Processes
from imread_benchmark.pipeline.registry import ENGINES
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.schema import Matrix
from imread_benchmark.protocols.profiles import PipelineProfile
from imread_benchmark.protocols.protocol import Protocol
from imread_benchmark.protocols.registry import SIMULATED_STEP, STORAGE_SUPPLY, TRAIN_STEP
from imread_benchmark.protocols.train_step import MINIMUM_STEP_MS
from imread_benchmark.workflows.crop_sample import LR, CropSample
from imread_benchmark.workflows.plan_parts import batch_within, matrix_for
from imread_benchmark.workflows.train.options import Options

_CONTENDERS = (REFERENCE, "opencv", "simplejpeg")
_CPU_BATCH, _ACCELERATOR_BATCH = 8, 32
_MOST_DEFAULT_WORKERS = 32
_PIXELS_PER_SMALL_BATCH = 16_000_000


@dataclass(frozen=True)
class Design:
    options: Options
    sample: CropSample
    bench: Bench

    @cached_property
    def device(self) -> str | None:
        """None for a simulated step."""
        if self.options.step_ms or self.options.device:
            return self.options.device
        return "cuda" if self.bench.devices.gpus(self.bench.environment.interpreter) else "cpu"

    @property
    def is_on_gpu(self) -> bool:
        return self.device not in (None, "cpu")

    @property
    def batch_size(self) -> int:
        usual = _CPU_BATCH if self.device == "cpu" else _ACCELERATOR_BATCH
        return self.options.batch_size or usual

    @property
    def _small_batch_size(self) -> int:
        """A run lasts several batches of each worker, which for large images is many seconds."""
        pixel_counts = self.sample.workload.size.pixel_counts
        return batch_within(_PIXELS_PER_SMALL_BATCH, self.batch_size, pixel_counts)

    @property
    def worker_counts(self) -> list[int]:
        most = min(self.bench.resources.cores, _MOST_DEFAULT_WORKERS)
        usual = [0, *(2**power for power in range(most.bit_length())), most]
        counts = {*(self.options.workers or usual), self.options.present_workers}
        return sorted(count for count in counts if count is not None)

    @property
    def present_decoder(self) -> str:
        """Trainers of pairs read with OpenCV."""
        usual = "opencv" if self.options.paired_with else REFERENCE
        return load_adapter(self.options.present_decoder or usual).name

    @property
    def contending_decoders(self) -> list[str]:
        if self.options.decoders:
            return [load_adapter(name).name for name in self.options.decoders]
        formats = Counter(item.descriptor.format for item in self.sample.package.items().values())
        [(commonest, _)] = formats.most_common(1)
        return [
            name
            for name in _CONTENDERS
            if load_adapter(name).contract.reads(commonest)
            if name not in self.bench.environment.doubtful
        ]

    def present(self, workers: int) -> PipelineProfile:
        is_theirs = not (self.options.present_decoder or self.options.paired_with)
        pins = self.is_on_gpu and bool(workers)  # as nearly every script for a GPU does
        return self._profile(self.present_decoder, workers, image_folder=is_theirs, pin_memory=pins)

    def supplies(self, decoders: list[str]) -> list[PipelineProfile]:
        """What makes a sample cheaper, which shows without workers and without a model."""
        allocators = ["default", "keep"] if platform.libc_ver()[0] == "glibc" else ["default"]
        return [
            self._profile(name, 0, reduced_decode=reduced, allocator=allocator)
            for name in decoders
            for reduced in ([False, True] if self._reduces(name) else [False])
            for allocator in allocators
        ]

    def loaders(self, supply: Configuration) -> list[PipelineProfile]:
        """Each way to bring those samples to the step."""
        assert supply.pipeline
        decoding = supply.pipeline.decoding.settings
        return [
            self._profile(supply.decoder, workers, **decoding, loader=loader, pin_memory=pins)
            for workers in self.worker_counts
            for loader in (ENGINES if workers else [Processes.NAME])
            for pins in ([False, True] if self.is_on_gpu and workers else [False])
        ]

    def again(self, config: Configuration) -> PipelineProfile:
        assert config.pipeline
        return self._profile(config.decoder, config.workers or 0, **config.pipeline.choices)

    def supply_matrix(self, profiles: list[PipelineProfile]) -> Matrix:
        size = min(_CPU_BATCH, self._small_batch_size)
        return self._matrix(STORAGE_SUPPLY, _in_batches_of(size, profiles), {})

    def step_matrix(
        self, profiles: list[PipelineProfile], *, ceiling: bool = True, chooses: bool = False
    ) -> Matrix:
        """A stage that only `chooses` may take smaller batches, and sleep as much less for each."""
        options = self.options
        if options.step_ms:
            size = self._small_batch_size if chooses else self.batch_size
            step_ms = max(options.step_ms * (size / self.batch_size), MINIMUM_STEP_MS)
            simulated = {"step_ms": step_ms, "ceiling": ceiling}
            return self._matrix(SIMULATED_STEP, _in_batches_of(size, profiles), simulated)
        real = {"model": options.model, "device": self.device, "ceiling": ceiling}
        return self._matrix(TRAIN_STEP, profiles, real)

    def _matrix(
        self, protocol: Protocol, profiles: list[PipelineProfile], step: dict[str, Any]
    ) -> Matrix:
        options, scale = self.options, self.sample.scale
        content = step | {
            "layouts": ["files"],
            "crop": options.crop_side,
            "crop_mode": "resized" if options.resized else "patch",
            "resize": options.resize_side,
            "paired": {"lr_workload": LR, "scale": scale} if options.paired_with else None,
            "worker_profiles": profiles,
        }
        try:
            section = protocol.section.model_validate(content)
        except ValidationError as error:
            found = error.errors()[0]
            raise InputError(found["msg"], found.get("ctx", {}).get("fix", "")) from None
        return matrix_for({p.decoder or REFERENCE for p in profiles}, protocol, section)

    def _profile(self, decoder: str, workers: int, **choices: Any) -> PipelineProfile:
        forks = workers and choices.get("loader", Processes.NAME) == Processes.NAME
        if forks and not load_adapter(decoder).contract.fork_safe:
            choices["multiprocessing_start_method"] = "spawn"
        return PipelineProfile(
            decoder=decoder, workers=[workers], batch_size=self.batch_size, **choices
        )

    def _reduces(self, decoder: str) -> bool:
        """Whether a JPEG of the sample is large enough to be halved."""
        [section] = self.supply_matrix([self._profile(decoder, 0)]).protocols.values()
        side = section.expand()[0].pipeline.needed_side
        if self.options.exact_pixels or not (side and load_adapter(decoder).decoder.reduced_recipe):
            return False
        found = (item.descriptor for item in self.sample.package.items().values())
        return any(
            d.format == "jpeg" and min(d.height or 0, d.width or 0) >= 2 * side for d in found
        )


def _in_batches_of(size: int, profiles: list[PipelineProfile]) -> list[PipelineProfile]:
    return [profile.model_copy(update={"batch_size": size}) for profile in profiles]
