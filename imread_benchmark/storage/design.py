"""Decide what `storage compare` measures, from the flags, the trainer's file and the sample."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import path_text, size_text
from imread_benchmark.datasets.conversion.crop_error import smallest_close_side
from imread_benchmark.datasets.conversion.resize import Resize
from imread_benchmark.datasets.conversion.space import existing_parent, needs, thread_count
from imread_benchmark.environments.disk import describe_disk
from imread_benchmark.jobs.crop_sample import LR, CropSample
from imread_benchmark.jobs.plan_parts import matrix_for, short_runs
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.layout import TILE_SIZE, Layout, Tiling, layouts
from imread_benchmark.layouts.meta import is_lmdb
from imread_benchmark.measure.disks import why_not_cold
from imread_benchmark.measure.session import Session
from imread_benchmark.pipeline.transforms.resized_crop import ResizedCrop
from imread_benchmark.plans.protocols.profiles import PipelineProfile
from imread_benchmark.plans.protocols.registry import STORAGE_SUPPLY
from imread_benchmark.plans.protocols.storage_supply import (
    DEFAULT_CROP,
    Cache,
    Disk,
    Paired,
    StorageSection,
    Tiles,
)
from imread_benchmark.plans.schema import PlanFile
from imread_benchmark.storage.options import Options
from imread_benchmark.storage.steps import DECODER
from imread_benchmark.storage.trainer_file import TrainerFile

PASSES = 2
FROZEN_SECONDS = 0.15
DEFAULT_BATCH_SIZE = 8
_MOST_DEFAULT_WORKERS = 4
_MOST_GROWTH = 4
_LARGEST_CROP_OF_A_TILE = 0.8
_LEAST_TILES_AN_IMAGE = 1.5
_SIDES = [base * 2**power for power in range(10) for base in (16, 20, 25)]
"""Among them 256, 320, 400, 512, 640, 800 and 1024."""
_MOST_PIXELS_OF_A_COPY = 0.75
_LARGEST_COPY = 1.5
"""Of the side at which no crop is enlarged. A larger copy keeps no more that a crop can show."""


@dataclass
class Design:
    options: Options
    """With the trainer's settings filled in."""
    trainer: TrainerFile | None
    sample: CropSample
    session: Session
    warnings: list[Advice] = field(default_factory=list)

    @property
    def images_wanted(self) -> int:
        """A cold turn is one sample of each image, and should fill a batch for every worker."""
        [profile], disks = self.section.worker_profiles, self.section.disks
        cold, count = any(disk.cache == ["cold"] for disk in disks), self.sample.taken
        full = min(profile.batch_size * max(*profile.workers, 1), self.sample.found)
        grows = cold and not self.options.sample and count < full <= _MOST_GROWTH * count
        return full if grows else count

    @property
    def plan(self) -> PlanFile:
        section = self.section
        if any(layouts(Tiling())[name].is_lossy for name in section.layouts):
            section = section.model_copy(update={"shorter_side": [self._shorter_side()]})
        return PlanFile(
            experiment_name="storage-compare",
            seed=self.options.seed,
            repetitions=self.options.blocks,
            matrix=matrix_for([DECODER], STORAGE_SUPPLY, section),
            measurement=short_runs(0.2, PASSES),
        )

    @cached_property
    def section(self) -> StorageSection:
        options, scale, (crop, least_tile) = self.options, self.sample.scale, self._crop()
        is_paired = len(self.sample.headers[0]) > 1
        if crop % scale:
            message = f"a crop of {crop} cannot be cut from LR"
            raise InputError(message, f"give a --crop that is a multiple of the scale, {scale}")
        fits = crop <= _LARGEST_CROP_OF_A_TILE * TILE_SIZE
        half = max(TILE_SIZE // 2 if fits else crop, least_tile / 2)
        step = scale * math.ceil(half / scale)
        chosen = self._layouts(Tiling(2 * step, step, keep_small=True))
        disks = self._disks(self._cache(chosen))
        cold = any(disk.cache == ["cold"] for disk in disks)
        return StorageSection.model_validate(
            {
                "layouts": [layout.name for layout in chosen],
                "tiles": Tiles(size=2 * step, step=step) if chosen[-1].tiling else Tiles(),
                "mmap": [False, True],
                "readahead": [False, True] if cold else [False],  # it does nothing when warm
                "crop": crop,
                "crop_mode": "resized" if options.resized else "patch",
                "labelled": (options.resized and self.sample.has_classes) or None,
                "paired": Paired(lr_workload=LR, scale=scale) if is_paired else None,
                "disks": disks,
                "worker_profiles": [self._workers(cold=cold)],
            }
        )

    def _crop(self) -> tuple[int, int]:
        """The crop to time, and the smallest tile that the trainer would not pad."""
        trainer, crop = self.trainer, self.options.crop_side
        if not (trainer and (window := trainer.window) and crop == (trainer.crop or DEFAULT_CROP)):
            return crop, 0
        fits = all(min(sides[0].size) >= window for sides in self.sample.headers)
        timed = "that crop" if fits else f"a crop of {crop}, since some images are smaller"
        message = (
            f"{trainer.trainer} cuts or pads each image to {window} first. This times {timed}."
        )
        self.warnings.append(Advice("input", message, ""))
        return window if fits else crop, window

    def _layouts(self, tiling: Tiling) -> list[Layout]:
        every, named = layouts(tiling), self.options.layouts
        always = (FILES.name, self.sample.kept_as)
        for name in named:
            if name not in always and (error := self._why_not(every[name])):
                raise error
        if not named:
            named = [name for name, layout in every.items() if self._is_usual(layout)]
        return [layout for name, layout in every.items() if name in (*always, *named)]

    def _why_not(self, layout: Layout) -> InputError | None:
        if layout.tiling and self.options.resized:
            return InputError("a resized crop is of a whole image", "name no layout of tiles")
        if not (layout.is_lossy or layout.container.stream):
            return None
        flag, fix = f"--layout {layout.name}", "leave that layout out"
        if layout.is_lossy and not self.options.resized:
            return InputError(f"{flag}: a patch would show more of the picture", "give --resized")
        if self.trainer or self.options.paired_with:
            return InputError(f"{flag}: holds no pairs, and no trainer's data", fix)
        if self.sample.was_pre_decoded or (self.options.path and is_lmdb(self.options.path)):
            return InputError(f"{flag}: is built from image files", "give the original images")
        if layout.container.stream and not layout.container.command:
            return InputError(f"{flag}: is measured only for a PATH that is stored so", fix)
        return None

    def _is_usual(self, layout: Layout) -> bool:
        if self._why_not(layout):
            return False
        if layout.tiling:
            area = median(sides[0].height * sides[0].width for sides in self.sample.headers)
            return area >= _LEAST_TILES_AN_IMAGE * layout.tiling.size**2
        if layout.is_lossy:
            return bool(self._useful_sides)
        return self.options.resized or not layout.container.stream

    @cached_property
    def _useful_sides(self) -> list[int]:
        """The shorter sides at which a copy holds the crop, and far fewer pixels."""
        sizes, crop = [sides[0].size for sides in self.sample.headers], self.options.crop_side

        def pixels(side: int) -> int:
            return sum(math.prod(Resize(side).size_of(*size)) for size in sizes)

        most = _MOST_PIXELS_OF_A_COPY * sum(map(math.prod, sizes))
        largest = _LARGEST_COPY * ResizedCrop(crop=crop).needed_side
        return [side for side in _SIDES if crop <= side <= largest and pixels(side) <= most]

    def _shorter_side(self) -> int:
        sides, crop = self._useful_sides, self.options.crop_side
        if not sides[1:]:
            return sides[0] if sides else crop
        self.session.progress.stage("finding the smallest copy that keeps the crops")
        workload, resources = self.sample.workload, self.session.resources
        threads = thread_count(
            Layout(FILES), self.sample.headers, 1, resources.cores, resources.job_memory
        )
        files = (workload.read(entry.item_id) for entry in workload.entries)
        return smallest_close_side(files, sides, crop, threads)

    def _cache(self, chosen: list[Layout]) -> Cache:
        """Cold where training would be: when a layout outgrows the memory. Or to compare disks."""
        if self.options.cache:
            return "cold" if self.options.cache == "cold" else "warm"
        if self.options.disks[1:]:
            return "cold"
        sample, resources = self.sample, self.session.resources
        sizes = [sum(n.raw_bytes for n in needs(r, sample.headers, sample.scale)) for r in chosen]
        if (largest := max(sizes) * sample.found / sample.taken) <= resources.job_memory:
            return "warm"
        message = (
            f"The page cache is cold, since pre-decoded the dataset would take up to "
            f"{size_text(largest)}, and this machine has {size_text(resources.memory)}."
        )
        advice = "For a layout that fits in memory, --cache warm shows the epochs after the first."
        self.warnings.append(Advice("chose-cold", message, advice))
        return "cold"

    def _disks(self, cache: Cache) -> list[Disk]:
        named = list(dict.fromkeys(Path(os.path.realpath(disk)) for disk in self.options.disks))
        if len({directory.stat().st_dev for directory in named}) < len(named):
            message = "Two of the --disk directories lie on one filesystem."
            self.warnings.append(Advice("same-disk", message, "Is the other disk mounted?"))
        if not named and self.options.path:
            self._check_disk_is_the_sources(self.options.path)
        directories = named or [self.session.root.path]
        causes = {path: why_not_cold(path) if cache == "cold" else None for path in directories}
        # Memory is always warm. A real disk that was would win by its cache, so then all are.
        if any(cause and describe_disk(path).kind != "memory" for path, cause in causes.items()):
            cache = "warm"
        for cause in filter(None, causes.values()):
            advice = f"{'Every disk' if cache == 'warm' else 'It'} was measured warm, and says so."
            self.warnings.append(Advice("not-cold", f"{path_text(cause)}.", advice))
        return [
            Disk(path=str(path) if named else None, cache=["warm" if cause else cache])
            for path, cause in causes.items()
        ]

    def _check_disk_is_the_sources(self, source: Path) -> None:
        output, source = self.session.root.path, existing_parent(source)  # it may be a pattern
        if source.stat().st_dev != output.stat().st_dev:
            message = (
                f"The layouts were measured on the output's disk, {describe_disk(output)}. The "
                f"images lie on another, {describe_disk(source)}."
            )
            advice = "Give --disk a directory on the disk that you train from."
            self.warnings.append(Advice("other-disk", message, advice))

    def _workers(self, *, cold: bool) -> PipelineProfile:
        workers, batch_size = self.options.workers, self.options.batch_size
        if workers is None:
            workers = min(_MOST_DEFAULT_WORKERS, self.session.resources.cores)
        if batch_size is None:  # a cold turn is one sample of each image, and `td` needs a batch
            most = self.sample.taken // max(workers, 1) if cold else DEFAULT_BATCH_SIZE
            batch_size = max(1, min(DEFAULT_BATCH_SIZE, most))
        return PipelineProfile(workers=[workers], batch_size=batch_size)
