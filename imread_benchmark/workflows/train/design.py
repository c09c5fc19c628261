"""Decide what `train compare` measures: the step, and the pipelines of each stage."""

import os
import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.libturbojpeg import VARIABLE as LIBTURBOJPEG
from imread_benchmark.decoders.libturbojpeg import has_regions
from imread_benchmark.decoders.registry import REFERENCE, load_adapter
from imread_benchmark.execution.bench import Bench
from imread_benchmark.pipeline.engines.processes import Processes
from imread_benchmark.pipeline.fix.catalogue import DECODE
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
        return [
            name
            for name in _CONTENDERS
            if load_adapter(name).contract.reads(self._commonest_format)
            if name not in self.bench.environment.doubtful
        ]

    @property
    def is_image_folder(self) -> bool:
        """Otherwise the present pipeline is this tool's Dataset, with the user's decoder."""
        return not (self.options.present_decoder or self.options.paired_with)

    @property
    def may_decode_regions(self) -> bool:
        is_jpeg = self._commonest_format == "jpeg"
        return (
            self.is_image_folder and is_jpeg and self.options.resized and not self.options.decoders
        )

    def present(self, workers: int) -> PipelineProfile:
        pins = self.is_on_gpu and bool(workers)  # as nearly every script for a GPU does
        choices = {"image_folder": self.is_image_folder, "pin_memory": pins}
        return self._profile(self.present_decoder, workers, **choices)

    def decodings(self, decoders: list[str]) -> list[str]:
        """The other ways to decode, the likeliest first."""
        # Another Python looks for the library in its own folders, unless it is told where.
        is_found = not self.options.worker_python or LIBTURBOJPEG in os.environ
        regions = ["region"] if self.may_decode_regions and is_found and has_regions() else []
        others = (name for name in decoders if name != self.present_decoder)
        return regions + sorted(others, key=lambda name: name != "simplejpeg")

    def changes(self, workers: int) -> list[str]:
        is_folder, is_exact = self.is_image_folder, self.options.exact_pixels
        suits = {
            "allocator": platform.libc_ver()[0] == "glibc",
            "buffers": is_folder and workers,
            "reduce": not is_exact and self._has_large_jpegs(),
            "resize": is_folder and not is_exact and self._needed_side,
            "fuse": is_folder,
        }
        return [name for name, is_so in suits.items() if is_so]

    def changed(self, names: Sequence[str], decoders: list[str], workers: int) -> PipelineProfile:
        """The present pipeline with these changes, of which one may be among `decoders`."""
        decoder = next((name for name in names if name in decoders), self.present_decoder)
        choices: dict[str, Any] = {"allocator": "keep" if "allocator" in names else "default"}
        if self.is_image_folder:
            fix = [DECODE if name in decoders else name for name in names if name != "allocator"]
            choices |= {"image_folder": True, "fix": "+".join(fix) or None}
        elif "reduce" in names and load_adapter(decoder).decoder.reduced_recipe:
            choices["reduced_decode"] = True
        return self._profile(decoder, workers, **choices)

    def loaders(self, supply: PipelineProfile) -> list[PipelineProfile]:
        """Each way to bring those samples to the step."""
        assert supply.decoder
        decoding = supply.decoding.settings
        # torchvision draws from one generator, so under threads no seed would fix the batches.
        engines = [Processes.NAME] if supply.image_folder else list(ENGINES)
        return [
            self._profile(supply.decoder, workers, **decoding, loader=loader, pin_memory=pins)
            for workers in self.worker_counts
            for loader in (engines if workers else [Processes.NAME])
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

    @property
    def _commonest_format(self) -> str:
        formats = Counter(item.descriptor.format for item in self.sample.package.items().values())
        return formats.most_common(1)[0][0]

    @property
    def _needed_side(self) -> int | None:
        [section] = self.supply_matrix([self.present(0)]).protocols.values()
        return section.expand()[0].pipeline.needed_side

    def _has_large_jpegs(self) -> bool:
        """Whether one of the sample could be halved. ImageFolder's scale follows each crop."""
        if not (side := self._needed_side):
            return False
        if self.is_image_folder and self.options.resized:
            side = 3 * self.options.crop_side // 2
        found = (item.descriptor for item in self.sample.package.items().values())
        return any(
            d.format == "jpeg" and min(d.height or 0, d.width or 0) >= 2 * side for d in found
        )


def _in_batches_of(size: int, profiles: list[PipelineProfile]) -> list[PipelineProfile]:
    return [profile.model_copy(update={"batch_size": size}) for profile in profiles]
