"""Measure what `apply` gives a stopped script, and then what its author could add to that."""

import itertools
import json
import math
import time
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.datasets.sample import PackagedSample
from imread_benchmark.decoders.registry import SCRIPT
from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.selection import choosable
from imread_benchmark.jobs.job import Job
from imread_benchmark.jobs.plan_parts import START_SECONDS, matrix_for, short_runs
from imread_benchmark.pipeline.sources.script import (
    APPLY,
    COPY,
    FLOAT32,
    ONE_THREAD,
    TILES,
    UINT8,
    WORKERS,
)
from imread_benchmark.plans.protocols.registry import SCRIPT_SUPPLY
from imread_benchmark.plans.protocols.script_supply import FixProfile, ScriptSection
from imread_benchmark.plans.schema import ExecutionSection, PlanFile
from imread_benchmark.profile.copies import make_copies, make_tiles
from imread_benchmark.profile.note import (
    CacheNote,
    Comparison,
    CopyNote,
    Fix,
    ScriptProfile,
    SearchNote,
    fix_of,
)
from imread_benchmark.profile.options import BLOCKS, Options
from imread_benchmark.profile.stopped import StoppedScript, Tried, timed_samples
from imread_benchmark.profile.workers import counts_to_try, fewest_workers, most_that_fit

_RUN_SECONDS, _BATCH_SECONDS = 0.3, 0.5
_SHORT_EPOCH_SECONDS = 3
_BUSY_SHARE, _LITTLE_USED, _TILES_OVERLAP = 0.8, 1 / 6, 4
_FIX_SECONDS, _ALL_SECONDS, _FEWEST_BLOCKS = 50, 65, 3


def affordable_blocks(profile: ScriptProfile, options: Options) -> int:
    """Zero where the samples are too slow. A run loads them twice, and four batches besides."""
    seconds, at_once = profile.sample_seconds, min(max(profile.workers, 1), profile.cores or 1)
    run = 2 * timed_samples(seconds) * seconds / at_once + 4 * max(2 * seconds, _BATCH_SECONDS / 2)
    blocks = min(int(_FIX_SECONDS / (3 * run)), BLOCKS)
    return options.blocks or (blocks if blocks >= _FEWEST_BLOCKS else 0)


@dataclass(frozen=True)
class Variant:
    """The fields of a `FixProfile` in which the runs differ."""

    workers: int
    fix: str | None = None
    hit_percent: int | None = None
    fill_percent: int | None = None


@dataclass
class Gain:
    job: Job
    script: StoppedScript
    profile: ScriptProfile
    options: Options
    scratch: Path

    def measure(self) -> SearchNote:
        self._began = time.monotonic()
        tried = self.script.try_speedups(reduces=self.options.accepts_other_pixels)
        for why in tried.turned_off:
            self.job.warn(Advice("turned-off", f"Some speed-ups are off: {why}.", ""))
        self._name_the_samples(tried)
        present = Variant(self.profile.workers)
        cache, first, later = self._epochs(tried, present)
        began, cells = time.monotonic(), self._measure("confirm", [present, first, later])
        self._seconds_a_variant = (time.monotonic() - began) / len({present, first, later})
        note = SearchNote(
            campaigns=[self.job.outcomes[0].campaign.campaign_id],
            fix=_compared("fix", cells, later, present),
            first_epoch=_compared("first-epoch", cells, first, present),
            restart_share=self._restart_share(cells.get(present)),
            cache=cache,
            speedups=tried.speedups,
            pixels=tried.pixels,
        )
        fix = fix_of(note, [self.job.outcomes[0].rows])
        if not fix or fix.ends_the_wait(self.profile):
            return note
        return self._with_advice(note, later, fix)

    def _name_the_samples(self, tried: Tried) -> None:
        info = self.script.info
        keys, count = info.keys or ["streamed"], len(info.keys) or self.script.sample_count
        if self._times_epochs:
            count = info.epoch_length or count
        elif info.is_stream and tried.dataset_length and tried.cached_bytes:
            count = tried.dataset_length  # a run's first pass must cache it all
        items = [
            NewItem(f"{n:03} {key}", None, json.dumps([n, key]).encode())
            for n, key in zip(range(count), itertools.cycle(keys))
        ]
        package = build_package("script", {"samples": items}, self.job.output, {})
        self.job.sample = PackagedSample(package, "samples", count)

    def _epochs(self, tried: Tried, present: Variant) -> tuple[CacheNote | None, Variant, Variant]:
        """The runs loop over a few samples, so they are told how many of those may hit."""
        fix = f"{APPLY}+reduce" if self.options.accepts_other_pixels else APPLY
        uncached = replace(present, fix=fix)
        if not tried.cached_bytes:
            return None, uncached, uncached
        images, length = tried.image_count, self.script.info.epoch_length
        if built_in := self.options.built_in:
            images = length = built_in.image_count
        whole = math.ceil(images * tried.bytes_an_image) if images else None
        cache = CacheNote(budget_bytes=tried.budget_bytes, dataset_bytes=whole)
        if not images:
            return cache, replace(uncached, fill_percent=100), uncached
        percent = math.floor(100 * cache.share)
        fills = math.ceil(percent * min(images / (length or images), 1))
        first = replace(uncached, hit_percent=percent - fills or None, fill_percent=fills or None)
        return cache, first, replace(uncached, hit_percent=percent or None)

    def _restart_share(self, present: Cell | None) -> float:
        if self._times_epochs or not (present and (length := self.script.info.epoch_length)):
            return 0
        return self.profile.restart_seconds * present.images_per_second / length

    def _with_advice(self, note: SearchNote, fixed: Variant, fix: Fix) -> SearchNote:
        """As much of it as there is time for, the likeliest first."""
        profile, (name, copy) = self.profile, self._smaller_files()
        counts = [replace(fixed, workers=count) for count in self._other_counts(fix.fixed)]
        advised = self._candidates(fixed, name if copy else None, note.cache)
        left = _ALL_SECONDS - (time.monotonic() - self._began)
        room = int(left / self._seconds_a_variant) - 1
        others = [*list(advised.values())[:1], *counts, *list(advised.values())[1:]][: max(room, 0)]
        untried = [name for name, one in advised.items() if one not in others]
        untried += [WORKERS] if counts and counts[0] not in others else []
        most = most_that_fit(profile, self.job.session.resources)
        note = note.model_copy(update={"most_workers": most, "untried": untried})
        if not others:
            return note
        cells = self._measure("advice", [fixed, *others])
        by_count = {one.workers: cells[one] for one in (fixed, *counts) if one in cells}
        workers = fewest_workers(profile, by_count)
        if counts:  # where the script's own count stays, this says that another was tried
            advised[WORKERS] = (
                replace(fixed, workers=workers) if workers != fixed.workers else counts[0]
            )
        found = (_compared(name, cells, one, fixed) for name, one in advised.items())
        return note.model_copy(
            update={
                "campaigns": [outcome.campaign.campaign_id for outcome in self.job.outcomes],
                "advice": list(filter(None, found)),
                "advised_workers": advised.get(WORKERS, fixed).workers,
                "resized_copy": copy,
            }
        )

    def _candidates(
        self, fixed: Variant, smaller_files: str | None, cache: CacheNote | None
    ) -> dict[str, Variant]:
        """The changes that suit the script, and with which its own code still makes a batch."""
        info, has_fault = self.script.info, self.profile.has_fault
        suits = {
            COPY: smaller_files == COPY,
            TILES: smaller_files == TILES,
            UINT8: info.ends_in_floats,
            FLOAT32: has_fault("float64-batches"),
            ONE_THREAD: has_fault("too-many-threads") and info.uses_opencv,
        }
        names = [name for name in suits if suits[name] and self.script.collates(name)]
        advised = {name: replace(fixed, fix=f"{fixed.fix}+{name}") for name in names}
        if TILES in advised and cache and cache.dataset_bytes:
            fitting = cache.budget_bytes / (_TILES_OVERLAP * cache.dataset_bytes)
            percent = min(math.floor(100 * fitting), 100) or None
            advised[TILES] = replace(advised[TILES], hit_percent=percent)
        return advised

    def _smaller_files(self) -> tuple[str, CopyNote | None]:
        profile, crop = self.profile, self.script.info.closest_crop
        if crop:
            return COPY, make_copies(
                self.script, crop, self.scratch, self.job.session.resources.cores
            )
        resizes = any("resize" in f"{c.stage} {c.function}".lower() for c in profile.costs)
        if resizes or not profile.crop_side or (profile.used_share or 1) > _LITTLE_USED:
            return TILES, None
        return TILES, make_tiles(self.script, profile.crop_side, self.scratch)

    def _other_counts(self, fixed: Cell) -> list[int]:
        rate, resources = fixed.images_per_second, self.job.session.resources
        counts = sorted(set(self.options.worker_counts) - {self.profile.workers}) or counts_to_try(
            self.profile, rate, fixed.cpu_seconds_per_image or 0, resources
        )
        return list(filter(self.script.splits, counts)) if self.script.info.is_stream else counts

    @cached_property
    def _can_be_frozen(self) -> bool:
        """A Dataset that waits, for a server perhaps, would go on while it was frozen."""
        return self.script.info.busy_share > _BUSY_SHARE

    @cached_property
    def _times_epochs(self) -> bool:
        """In a short epoch, new workers never reach their steady pace."""
        info, workers = self.script.info, self.profile.workers
        if not (info.forks_each_epoch and info.epoch_length and self._can_be_frozen):
            return False
        at_once = min(max(workers, 1), self.job.session.resources.cores)
        return info.epoch_length * self.profile.sample_seconds / at_once < _SHORT_EPOCH_SECONDS

    @cached_property
    def _batch_size(self) -> int:
        """The script's own, as far as time allows: a smaller one understates the gain."""
        info = self.script.info
        size, is_fixed = info.batch_size or 32, info.makes_batches or self._times_epochs
        while not is_fixed and size >= 4:
            if size * self.profile.sample_seconds <= _BATCH_SECONDS * (1 if size > 8 else 2):
                break
            size = size // 4 * 2  # even, as a mixup needs
        return size

    def _measure(self, stage: str, variants: list[Variant]) -> dict[Variant, Cell]:
        profiles = [
            FixProfile(
                **asdict(variant),
                script=self.profile.loaders[self.profile.loader - 1].dataset,
                batch_size=self._batch_size,
                persistent_workers=not self._times_epochs,
                multiprocessing_start_method="fork",
            )
            for variant in dict.fromkeys(variants)
        ]
        plan = PlanFile(
            experiment_name=f"profile-{stage}",
            seed=DEFAULT_SEED + len(self.job.stages),  # no earlier stage's runs can answer it
            repetitions=affordable_blocks(self.profile, self.options),
            matrix=matrix_for([SCRIPT], SCRIPT_SUPPLY, ScriptSection(worker_profiles=profiles)),
            measurement=short_runs(_RUN_SECONDS),
            execution=ExecutionSection(run_timeout_seconds=START_SECONDS),
        )
        frozen_seconds = _RUN_SECONDS if self._can_be_frozen else None
        rows = self.job.measure(plan.experiment_name, plan, frozen_seconds=frozen_seconds).rows
        return {_variant_of(cell): cell for cell in choosable(rows)}


def _variant_of(cell: Cell) -> Variant:
    settings: dict[str, Any] = cell.config.settings
    return Variant(**{f.name: settings[f.name] for f in fields(Variant) if f.name in settings})


def _compared(name: str, cells: dict[Variant, Cell], *pair: Variant) -> Comparison | None:
    if not set(pair) <= cells.keys():
        return None
    changed, unchanged = (cells[variant].config.config_id for variant in pair)
    return Comparison(name=name, changed=changed, unchanged=unchanged)
