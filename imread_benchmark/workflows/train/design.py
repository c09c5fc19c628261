"""Decide what `train compare` measures: the step, the crop, and the pipelines of each stage."""

import platform
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import REFERENCE, load_adapter
from imread_benchmark.execution.bench import Bench
from imread_benchmark.pipeline.registry import ENGINES
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.schema import DecoderSection, Matrix
from imread_benchmark.protocols.profiles import PipelineProfile
from imread_benchmark.protocols.protocol import Protocol
from imread_benchmark.protocols.registry import SIMULATED_STEP, STORAGE_SUPPLY, TRAIN_STEP
from imread_benchmark.protocols.storage_supply import DEFAULT_CROP
from imread_benchmark.protocols.train_step import CLASSIFIER_CROP
from imread_benchmark.workflows.crop_sample import LR, Sample
from imread_benchmark.workflows.train.options import Options

_CONTENDERS = (REFERENCE, "opencv", "simplejpeg")
_CPU_BATCH, _ACCELERATOR_BATCH = 8, 32
_MOST_DEFAULT_WORKERS = 32


@dataclass(frozen=True)
class Geometry:
    crop: int
    resize: int | None
    is_resized: bool

    @classmethod
    def of(cls, options: Options) -> "Geometry":
        """By default as a classifier takes an image, or as a pair is cut."""
        crop = options.crop or (DEFAULT_CROP if options.paired_with else CLASSIFIER_CROP)
        resize = options.resize
        if resize is None and not (options.paired_with or options.resized):
            resize = crop * 8 // 7
        return cls(crop, resize or None, options.resized)

    @property
    def least_side(self) -> int:
        return 1 if self.resize or self.is_resized else self.crop


@dataclass(frozen=True)
class Design:
    options: Options
    sample: Sample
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
    def worker_counts(self) -> list[int]:
        most = min(self.bench.resources.cores, _MOST_DEFAULT_WORKERS)
        usual = [0, *(2**power for power in range(most.bit_length())), most]
        own = self.options.present_workers
        return sorted({*(self.options.workers or usual), *([] if own is None else [own])})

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
        allocators = ["default", *["keep"] * (platform.libc_ver()[0] == "glibc")]
        return [
            self._profile(name, 0, reduced_decode=reduced, allocator=allocator)
            for name in decoders
            for reduced in [False, *[True] * self._reduces(name)]
            for allocator in allocators
        ]

    def loaders(self, supply: Configuration) -> list[PipelineProfile]:
        """Each way to bring those samples to the step."""
        assert supply.pipeline
        own = supply.pipeline.choices
        return [
            self._profile(supply.decoder, workers, **own, loader=loader, pin_memory=pins)
            for workers in self.worker_counts
            for loader in (ENGINES if workers else ["processes"])
            for pins in [False, *[True] * (self.is_on_gpu and bool(workers))]
        ]

    def again(self, config: Configuration) -> PipelineProfile:
        assert config.pipeline
        own = config.pipeline.choices
        return self._profile(config.decoder, config.workers or 0, **own)

    def supply_matrix(self, profiles: list[PipelineProfile]) -> Matrix:
        small = [each.model_copy(update={"batch_size": _CPU_BATCH}) for each in profiles]
        return self._matrix(STORAGE_SUPPLY, small, {})

    def step_matrix(self, profiles: list[PipelineProfile], *, ceiling: bool = True) -> Matrix:
        options = self.options
        if options.step_ms:
            simulated = {"step_ms": options.step_ms, "ceiling": ceiling}
            return self._matrix(SIMULATED_STEP, profiles, simulated)
        real = {"model": options.model, "device": self.device, "ceiling": ceiling}
        return self._matrix(TRAIN_STEP, profiles, real)

    def _matrix(
        self, protocol: Protocol, profiles: list[PipelineProfile], own: dict[str, Any]
    ) -> Matrix:
        geometry, scale = Geometry.of(self.options), self.sample.scale
        content = own | {
            "layouts": ["files"],
            "crop": geometry.crop,
            "crop_mode": "resized" if geometry.is_resized else "patch",
            "resize": geometry.resize,
            "paired": {"lr_workload": LR, "scale": scale} if self.options.paired_with else None,
            "worker_profiles": profiles,
        }
        try:
            section = protocol.section.model_validate(content)
        except ValidationError as error:
            found = error.errors()[0]
            raise InputError(found["msg"], found.get("ctx", {}).get("fix", "")) from None
        names = sorted({profile.decoder or REFERENCE for profile in profiles})
        return Matrix(
            decoders=dict.fromkeys(names, DecoderSection()), protocols={protocol.name: section}
        )

    def _profile(self, decoder: str, workers: int, **choices: Any) -> PipelineProfile:
        forks = workers and choices.get("loader", "processes") == "processes"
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
