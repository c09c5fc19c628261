"""Measure what `apply` gives a stopped script, and then what its author could add to that."""

import itertools
import json
import math
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.script_profile import (
    CacheNote,
    Comparison,
    ScriptProfile,
    SearchNote,
    fix_of,
)
from imread_benchmark.analysis.selection import choosable, near_best
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.pipeline.sources.script import (
    APPLY,
    COPY,
    FLOAT32,
    ONE_THREAD,
    UINT8,
    WORKERS,
)
from imread_benchmark.plans.schema import ExecutionSection, PlanFile
from imread_benchmark.protocols.registry import SCRIPT_SUPPLY
from imread_benchmark.protocols.script_supply import FixProfile, ScriptSection
from imread_benchmark.workflows.job import Job, ScriptSample
from imread_benchmark.workflows.plan_parts import START_SECONDS, matrix_for, short_runs
from imread_benchmark.workflows.profile.copies import make_copies
from imread_benchmark.workflows.profile.options import Options
from imread_benchmark.workflows.profile.stopped import StoppedScript, Tried
from imread_benchmark.workflows.run.stages import worker_counts

_RUN_SECONDS, _BATCH_SECONDS = 0.3, 0.5
_SHORT_EPOCH_SECONDS = 3
_BUSY_SHARE = 0.8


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
        tried = self.script.try_speedups(reduces=self.options.accepts_other_pixels)
        for why in tried.turned_off:
            self.job.warn(Advice("turned-off", f"Some speed-ups are off: {why}.", ""))
        self._name_the_samples(tried)
        present = Variant(self.profile.loaders[self.profile.loader - 1].workers)
        cache, first, later = self._epochs(tried, present)
        cells = self._measure("confirm", [present, first, later])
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
        return self._with_advice(note, later)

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
        self.job.sample = ScriptSample(package, "samples", count)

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

    def _with_advice(self, note: SearchNote, fixed: Variant) -> SearchNote:
        info, faults = self.script.info, {kind for kind, _, _ in self.profile.faults}
        crop, cores = info.closest_crop, self.job.bench.resources.cores
        copy = make_copies(self.script, crop, self.scratch, cores) if crop else None
        suits = {
            COPY: copy,
            UINT8: info.ends_in_floats,
            FLOAT32: "float64-batches" in faults,
            ONE_THREAD: "too-many-threads" in faults and info.uses_opencv,
        }
        names = [name for name in suits if suits[name] and self.script.collates(name)]
        advised = {name: replace(fixed, fix=f"{fixed.fix}+{name}") for name in names}
        counts = [replace(fixed, workers=count) for count in self._other_counts(fixed.workers)]
        if not (advised or counts):
            return note
        cells = self._measure("advice", [fixed, *advised.values(), *counts])
        ties = near_best([cells[one] for one in (fixed, *counts) if one in cells])
        workers = min((cell.config.workers or 0 for cell in ties), default=fixed.workers)
        advised[WORKERS] = replace(fixed, workers=workers)
        found = (_compared(n, cells, one, fixed) for n, one in advised.items() if one != fixed)
        return note.model_copy(
            update={
                "campaigns": [outcome.campaign.campaign_id for outcome in self.job.outcomes],
                "advice": list(filter(None, found)),
                "advised_workers": workers,
                "resized_copy": copy,
            }
        )

    def _other_counts(self, own: int) -> list[int]:
        if self.profile.ranks > 1:  # the other ranks need cores too
            return []
        usual = set(worker_counts(self.job.bench.resources.cores)) - {0}
        counts = sorted(set(self.options.worker_counts or usual) - {own})
        return list(filter(self.script.splits, counts)) if self.script.info.is_stream else counts

    @cached_property
    def _can_be_frozen(self) -> bool:
        """A Dataset that waits, for a server perhaps, would go on while it was frozen."""
        return self.script.info.busy_share > _BUSY_SHARE

    @cached_property
    def _times_epochs(self) -> bool:
        """In a short epoch, new workers never reach their steady pace."""
        info, workers = self.script.info, self.profile.loaders[self.profile.loader - 1].workers
        if not (info.forks_each_epoch and info.epoch_length and self._can_be_frozen):
            return False
        at_once = min(max(workers, 1), self.job.bench.resources.cores)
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
            repetitions=self.options.blocks,
            matrix=matrix_for([REFERENCE], SCRIPT_SUPPLY, ScriptSection(worker_profiles=profiles)),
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
