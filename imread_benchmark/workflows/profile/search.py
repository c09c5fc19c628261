"""Search a stopped script's worker count and rewrites, and confirm the best on fresh blocks."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.script_profile import ScriptProfile, SearchNote
from imread_benchmark.analysis.selection import choosable, near_best
from imread_benchmark.artifacts.job import Comparison
from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.pipeline.fix.catalogue import (
    CHANGES,
    COPY,
    DECODING,
    FLOAT32,
    ONE_THREAD,
    UINT8,
    WORKERS,
)
from imread_benchmark.plans.schema import ExecutionSection, PlanFile
from imread_benchmark.protocols.registry import SCRIPT_SUPPLY
from imread_benchmark.protocols.script_supply import FixProfile, ScriptSection
from imread_benchmark.workflows.changes import (
    NO_REGIONS,
    Names,
    Worthwhile,
    comparison,
    search_changes,
)
from imread_benchmark.workflows.job import Job, ScriptSample
from imread_benchmark.workflows.plan_parts import START_SECONDS, matrix_for, short_runs
from imread_benchmark.workflows.profile.copies import make_copies
from imread_benchmark.workflows.profile.offer import StoppedScript
from imread_benchmark.workflows.run.stages import worker_counts

_BATCH_SECONDS = 0.2
_CHOOSING_BLOCKS, _CONFIRMING_BLOCKS = 3, 5
_BUSY_SHARE = 0.8

Variant = tuple[int, Names]
"""A worker count, and some changes."""


@dataclass
class Search:
    job: Job
    script: StoppedScript
    profile: ScriptProfile
    exact_pixels: bool
    scratch: Path

    def find(self) -> SearchNote:
        offer, theirs = self.script.offer, self.profile.loaders[self.profile.loader - 1].workers
        items = [
            NewItem(f"{n:03} {key}", None, json.dumps([offer.digest, n, key]).encode())
            for n, key in enumerate(offer.keys)
        ]
        package = build_package("script", {"samples": items}, self.job.output, {})
        self.job.sample = ScriptSample(package, "samples", len(items))
        if offer.lacks_regions:
            self.job.warn(NO_REGIONS)
        best, recount = self._workers(theirs)
        # Workers would each start from a copy of a Dataset's own generator, in every epoch.
        would_repeat = offer.has_own_generator and theirs < 2
        workers = theirs if offer.is_stream or offer.resumes or would_repeat else best
        crop, cores = offer.closest_crop, self.job.bench.resources.cores
        copy = (
            make_copies(self.script, crop, self.scratch, cores)
            if crop and not self.exact_pixels
            else None
        )
        found = self._changes(workers, [COPY] if copy else [])
        pixels, fix = self.script.pixels(found.names), None
        present, fixed = (theirs, ()), (workers, found.names)
        if fixed != present and self._is_allowed(found.names):
            cells = self._measure("confirm", [present, fixed], _CONFIRMING_BLOCKS)
            if len(cells) == 2:
                fix = comparison("fix", cells[fixed], cells[present])
        return SearchNote(
            campaigns=[outcome.campaign.campaign_id for outcome in self.job.outcomes],
            fix=fix,
            pixels=pixels,
            changes=found.changes + (recount if workers == best else []),
            advice=found.advice + ([] if workers == best else recount),
            advised_workers=None if workers == best else best,
            resized_copy=copy,
        )

    def _workers(self, theirs: int) -> tuple[int, list[Comparison]]:
        """Another count draws other crops, so theirs stays unless it is shown to be slower."""
        if self.profile.ranks > 1:  # the other ranks need cores too
            return theirs, []
        others = set(worker_counts(self.job.bench.resources.cores)) - {0, theirs}
        if self.script.offer.is_stream:
            others = set(filter(self.script.splits, others))
        if not others:
            return theirs, []
        cells = self._measure("workers", [(n, ()) for n in (theirs, *others)], _CHOOSING_BLOCKS)
        ties, present = near_best(list(cells.values())), cells.get((theirs, ()))
        if not present or any(cell is present for cell in ties):
            return theirs, []
        return ties[0].config.workers or 0, [comparison(WORKERS, ties[0], present)]

    def _changes(self, workers: int, advised: list[str]) -> Worthwhile:
        def measure(variants: list[Names], is_again: bool) -> dict[Names, Cell]:
            stage = (
                ("changes-again", _CONFIRMING_BLOCKS) if is_again else ("changes", _CHOOSING_BLOCKS)
            )
            cells = self._measure(stage[0], [(workers, names) for names in variants], stage[1])
            return {names: cell for (_, names), cell in cells.items()}

        offer, faults = self.script.offer, {kind for kind, _, _ in self.profile.faults}
        allowed = self._allowed(tuple(n for n in offer.changes if workers or n != "buffers"))
        suits = {
            UINT8: offer.ends_in_floats,
            FLOAT32: "float64-batches" in faults,
            ONE_THREAD: "too-many-threads" in faults and offer.uses_opencv,
        }
        advised = advised + [n for n in suits if suits[n] and self.script.collates((*allowed, n))]
        decoders = [name for name in allowed if name in DECODING]
        return search_changes(measure, decoders, [n for n in allowed if n not in decoders], advised)

    def _allowed(self, every: Names) -> Names:
        """Less those that take the pixels too far."""
        if self.exact_pixels:
            every = tuple(name for name in every if CHANGES[name].keeps_pixels)
        if self._is_allowed(every):
            return every
        kept: Names = ()
        for name in sorted(every, key=lambda name: name == "reduce"):
            more = tuple(other for other in every if other in (*kept, name))
            kept = more if self._is_allowed(more) else kept
        return kept

    def _is_allowed(self, names: Names) -> bool:
        pixels = self.script.pixels(names)
        return bool(pixels and pixels.is_allowed(exact=self.exact_pixels))

    def _measure(self, stage: str, variants: list[Variant], blocks: int) -> dict[Variant, Cell]:
        batch_size = self.script.offer.batch_size or 32
        most = (
            math.inf
            if self.script.offer.makes_batches
            else _BATCH_SECONDS / self.profile.sample_seconds
        )
        while batch_size >= 4 and batch_size > most:
            batch_size = batch_size // 4 * 2  # even, as a mixup needs
        profiles = [
            FixProfile(
                script=self.script.offer.digest,
                fix="+".join(names) or None,
                workers=[workers],
                batch_size=batch_size,
                multiprocessing_start_method="fork",
            )
            for workers, names in dict.fromkeys(variants)
        ]
        plan = PlanFile(
            experiment_name=f"profile-{stage}",
            seed=DEFAULT_SEED + len(self.job.stages),  # no earlier stage's runs can answer it
            repetitions=blocks,
            matrix=matrix_for([REFERENCE], SCRIPT_SUPPLY, ScriptSection(worker_profiles=profiles)),
            measurement=short_runs(0.3),
            execution=ExecutionSection(run_timeout_seconds=START_SECONDS),
        )
        # A Dataset that waits, for a server perhaps, would go on while it was frozen.
        frozen_seconds = 0.3 if self.script.offer.busy_share > _BUSY_SHARE else None
        rows = self.job.measure(plan.experiment_name, plan, frozen_seconds=frozen_seconds).rows
        return {
            (cell.config.workers or 0, tuple(cell.config.pipeline.decoding.fix_names)): cell
            for cell in choosable(rows)
            if cell.config.pipeline
        }
