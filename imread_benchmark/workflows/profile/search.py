"""Search a stopped script's worker count and rewrites, and confirm the best on fresh blocks."""

import json
from dataclasses import dataclass, field
from typing import Any

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.script_profile import Fix, PixelChange, ScriptProfile
from imread_benchmark.analysis.selection import choosable, near_best
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.documents import Record
from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.decoders.libturbojpeg import INSTALL_HELP
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.environments.parents import Parent
from imread_benchmark.pipeline.sources.script import CHANGES
from imread_benchmark.plans.schema import ExecutionSection, PlanFile
from imread_benchmark.protocols.registry import SCRIPT_SUPPLY
from imread_benchmark.protocols.script_supply import FixProfile, ScriptSection
from imread_benchmark.workflows.job import Job, ScriptSample
from imread_benchmark.workflows.plan_parts import START_SECONDS, matrix_for, short_runs
from imread_benchmark.workflows.run.stages import worker_counts

_TRAVERSAL_SECONDS, _FEWEST_SAMPLES, _MOST_SAMPLES = 0.3, 12, 128
_BATCH_SECONDS = 0.2
_CHOOSING_BLOCKS, _CONFIRMING_BLOCKS = 3, 5
_BUSY_SHARE = 0.8
_WORTH_OTHER_PIXELS = 1.05

Variant = tuple[int, tuple[str, ...]]
"""A worker count, and some changes."""


class Offer(Record):
    python: str
    digest: str
    description: str
    keys: list[str]
    changes: dict[str, Any]
    busy_share: float


class _Compared(Record):
    pixels: PixelChange | None


def ask_for_offer(script: Parent, profile: ScriptProfile) -> Offer:
    count = round(_TRAVERSAL_SECONDS / profile.sample_seconds)
    return script.call("offer", Offer, count=min(max(count, _FEWEST_SAMPLES), _MOST_SAMPLES))


@dataclass
class Search:
    job: Job
    script: Parent
    profile: ScriptProfile
    offer: Offer
    exact_pixels: bool
    _pixels: dict[tuple[str, ...], PixelChange | None] = field(default_factory=dict)

    def find(self) -> Fix | None:
        offer, theirs = self.offer, self.profile.loaders[self.profile.loader - 1].workers
        items = [
            NewItem(f"{n:03} {key}", None, json.dumps([offer.digest, n, key]).encode())
            for n, key in enumerate(offer.keys)
        ]
        package = build_package("script", {"samples": items}, self.job.output, {})
        self.job.sample = ScriptSample(package, "samples", len(items))
        if "reduce" in offer.changes and "region" not in offer.changes:
            message = "With libturbojpeg 3, only the crop's region would be decoded."
            self.job.warn(Advice("no-libturbojpeg", message, f"{INSTALL_HELP}."))
        workers, allowed = self._workers(theirs), self._allowed()
        contributions = self._contributions(workers, allowed)
        names = tuple(name for name, gain in contributions.items() if gain > self._worth(name))
        pixels = self._compare(names)
        if (workers, names) == (theirs, ()) or not (
            pixels and pixels.is_allowed(exact=self.exact_pixels)
        ):
            return None
        present, fixed = (theirs, ()), (workers, names)
        cells = self._measure("confirm", [present, (workers, ()), fixed], _CONFIRMING_BLOCKS)
        if present not in cells or fixed not in cells:
            return None
        found = {name: contributions[name] for name in names}
        if workers != theirs and (between := cells.get((workers, ()))):
            found["workers"] = between.images_per_second / cells[present].images_per_second
        return Fix(cells[present], cells[fixed], found, pixels)

    def _workers(self, theirs: int) -> int:
        """Another count draws other crops, so theirs stays unless it is shown to be slower."""
        counts = {theirs, *filter(None, worker_counts(self.job.bench.resources.cores))}
        if len(counts) == 1 or self.profile.ranks > 1:  # the other ranks need cores too
            return theirs
        cells = self._measure("workers", [(count, ()) for count in counts], _CHOOSING_BLOCKS)
        ties = [cell.config.workers or 0 for cell in near_best(list(cells.values()))]
        return theirs if theirs in ties or not ties else ties[0]

    def _allowed(self) -> tuple[str, ...]:
        """All the changes that suit, less those that take the pixels too far."""
        every = tuple(name for name in CHANGES if name in self.offer.changes)
        if self._is_allowed(every):
            return every
        kept: tuple[str, ...] = ()
        for name in sorted(every, key=lambda name: name == "reduce"):
            more = tuple(other for other in every if other in (*kept, name))
            kept = more if self._is_allowed(more) else kept
        return kept

    def _contributions(self, workers: int, names: tuple[str, ...]) -> dict[str, float]:
        """Each by leaving it out, since one change may pay only beside another."""
        if not names:
            return {}
        without = {name: tuple(other for other in names if other != name) for name in names}
        variants = [(workers, some) for some in (names, *without.values())]
        cells = self._measure("changes", variants, _CHOOSING_BLOCKS)
        whole = cells.get((workers, names))
        return {
            name: ratio.value
            for name, others in without.items()
            if whole and (cell := cells.get((workers, others))) and (ratio := whole.ratio_to(cell))
        }

    def _worth(self, name: str) -> float:
        """What a change must gain. One that keeps the pixels need only not lose."""
        return _WORTH_OTHER_PIXELS if name in ("reduce", "resize", "jitter") else 1

    def _is_allowed(self, names: tuple[str, ...]) -> bool:
        pixels = self._compare(names)
        return bool(pixels and pixels.is_allowed(exact=self.exact_pixels))

    def _compare(self, names: tuple[str, ...]) -> PixelChange | None:
        if set(names) <= {"allocator"}:  # their own code does all the work
            return PixelChange(levels=0, psnr_db=None)
        if names not in self._pixels:
            self._pixels[names] = self.script.call("compare", _Compared, names=names).pixels
        return self._pixels[names]

    def _measure(self, stage: str, variants: list[Variant], blocks: int) -> dict[Variant, Cell]:
        batch_size = self.profile.loaders[self.profile.loader - 1].batch_size or 32
        while batch_size >= 4 and batch_size * self.profile.sample_seconds > _BATCH_SECONDS:
            batch_size = batch_size // 4 * 2  # even, as a mixup needs
        profiles = [
            FixProfile(
                script=self.offer.digest,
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
        frozen_seconds = 0.3 if self.offer.busy_share > _BUSY_SHARE else None
        rows = self.job.measure(plan.experiment_name, plan, frozen_seconds=frozen_seconds).rows
        return {
            (cell.config.workers or 0, tuple(cell.config.script.names)): cell
            for cell in choosable(rows)
            if cell.config.script
        }
