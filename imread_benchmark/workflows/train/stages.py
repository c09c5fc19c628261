"""Diagnose the present pipeline, screen and contest the others, and confirm on fresh blocks.

Every stage but the last only chooses. No figure of the answer comes from it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from imread_benchmark.analysis.cells import Cell, Row
from imread_benchmark.analysis.selection import choosable, may_beat
from imread_benchmark.analysis.statistics import MARGIN_PERCENT
from imread_benchmark.analysis.training import (
    Finding,
    PipelineResult,
    pipeline_results,
    worst_psnr,
)
from imread_benchmark.artifacts.job import Comparison, TrainingNote
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.layouts.pixels import LEAST_PSNR
from imread_benchmark.pipeline.engines.processes import Processes
from imread_benchmark.pipeline.fix.catalogue import WORKERS
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.schema import Matrix, PlanFile
from imread_benchmark.protocols.profiles import PipelineProfile
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows.changes import NO_REGIONS, Names, comparison, search_changes
from imread_benchmark.workflows.job import Job
from imread_benchmark.workflows.plan_parts import short_runs
from imread_benchmark.workflows.train.design import Design

_CHOOSING_BLOCKS = 3
_MUCH_FASTER = 1.15
CONFIRM, AGAIN = "confirm", "-again"
_PURPOSES = {
    "diagnose": "the present pipeline at each worker count",
    "screen": "what each change gains, with no model",
    "contest": "those that gain, through each loader",
    CONFIRM: "the answer, on fresh blocks",
}

MatrixOf = Callable[[list[PipelineProfile]], Matrix]


@dataclass
class Stages:
    job: Job
    design: Design
    decoders: list[str]
    """Those that may contend."""
    tried_workers: list[int] = field(default_factory=list)
    fewest_workers: int | None = None
    _changes: list[Comparison] = field(default_factory=list)

    def find(self) -> Finding | None:
        design, given = self.design, self.design.options.present_workers
        profiles = [design.present(count) for count in design.worker_counts]
        rows = self._measure("diagnose", profiles, partial(design.step_matrix, chooses=True))
        sweep = {result.cell.config.workers or 0: result for result in _with_ceilings(rows)}
        self.tried_workers = sorted(sweep)
        if not sweep or (given is not None and given not in sweep):
            return None
        present = None if given is None else design.present(given)
        self.fewest_workers = min((n for n in sweep if not sweep[n].is_held_back), default=None)
        if self.fewest_workers is not None:
            enough = design.present(self.fewest_workers)
            finding = self._confirm(present or enough, enough)
            if not finding or (finding.recommended and not finding.recommended.is_held_back):
                return finding
        cells = [sweep[count].cell for count in self.tried_workers]
        fastest = design.again(self._choose("diagnose", cells, self._without_ceiling, _fastest))
        return self._confirm(present or fastest, self._contest(fastest))

    def note(self, finding: Finding) -> TrainingNote:
        return TrainingNote(
            present=finding.present.cell.config.config_id,
            rival=finding.rival.cell.config.config_id if finding.rival else None,
            tried_workers=self.tried_workers,
            fewest_workers=self.fewest_workers,
            is_complete=not self.job.failed,
            changes=self._changes,
        )

    def _screen(self, workers: int) -> PipelineProfile:
        """The present pipeline, with the changes that are worth making."""
        design, options = self.design, self.design.options
        profile_of = partial(design.changed, decoders=self.decoders, workers=workers)

        def measure(variants: list[Names], is_again: bool) -> dict[Names, Cell]:
            profiles = list({repr(p): p for p in map(profile_of, variants)}.values())
            rows = self._measure(
                f"screen{AGAIN}" if is_again else "screen", profiles, design.supply_matrix
            )
            if len(cells := choosable(rows)) < len(rows):
                message = f"A change left an image under {LEAST_PSNR} dB, so it is not chosen."
                self.job.warn(Advice("low-psnr", message, ""))
            near = [cell for cell in cells if not (options.exact_pixels and worst_psnr(cell))]
            return {v: c for v in variants for c in near if design.again(c.config) == profile_of(v)}

        decodings = design.decodings(self.decoders)
        if design.may_decode_regions and "region" not in decodings:
            self.job.warn(NO_REGIONS)
        found = search_changes(measure, decodings, design.changes(workers))
        self._changes = found.changes
        return profile_of(found.names)

    def _contest(self, present: PipelineProfile) -> PipelineProfile:
        design = self.design
        supply = self._screen(present.workers[0] or design.worker_counts[-1])
        profiles = [present, *(p for p in design.loaders(supply) if p != present)]
        rows = self._measure("contest", profiles, self._without_ceiling)
        if not (cells := choosable(rows)):
            return present
        choose = partial(_simplest, is_present=lambda config: design.again(config) == present)
        chosen = design.again(self._choose("contest", cells, self._without_ceiling, choose))
        if chosen == present:
            self._changes = []
        self._changes += self._loader_changes(chosen, present, cells)
        return chosen

    def _loader_changes(
        self, chosen: PipelineProfile, present: PipelineProfile, cells: list[Cell]
    ) -> Iterator[Comparison]:
        """Each setting in which the choice departs from the present loader."""
        by_profile = {repr(self.design.again(cell.config)): cell for cell in cells}
        for name, key in (("threads", "loader"), (WORKERS, "workers"), ("pinning", "pin_memory")):
            undone = chosen.model_copy(update={key: getattr(present, key)})
            if undone != chosen and (cell := by_profile.get(repr(undone))):
                yield comparison(name, by_profile[repr(chosen)], cell)

    def _choose(
        self, stage: str, cells: list[Cell], matrix: MatrixOf, choose: Callable[[list[Cell]], Cell]
    ) -> Configuration:
        """Whatever may yet be much faster than the choice is measured again with it."""
        chosen = choose(cells)
        if self.design.options.blocks > 1 and (rivals := may_beat(chosen, cells, _MUCH_FASTER)):
            profiles = [self.design.again(cell.config) for cell in (chosen, *rivals)]
            rows = self._measure(stage + AGAIN, profiles, matrix)
            chosen = choose([row.cell for row in rows] or [chosen])
        return chosen.config

    def _confirm(self, present: PipelineProfile, rival: PipelineProfile) -> Finding | None:
        results = _with_ceilings(self._measure(CONFIRM, [present, rival], self.design.step_matrix))
        ours, theirs = (
            next((r for r in results if self.design.again(r.cell.config) == profile), None)
            for profile in (present, rival)
        )
        return Finding(ours, None if theirs is ours else theirs) if ours else None

    def _without_ceiling(self, profiles: list[PipelineProfile]) -> Matrix:
        return self.design.step_matrix(profiles, ceiling=False, chooses=True)

    def _fitting(self, profiles: list[PipelineProfile], matrix: MatrixOf) -> list[PipelineProfile]:
        """Leave out what this machine cannot hold, unless that is the user's own, or all."""
        design, kept = self.design, []
        preflight = design.bench.preflight(design.sample.workload.size)
        present = design.present(design.options.present_workers or 0)
        for profile in profiles:
            config = next(c for c in configurations(matrix([profile])) if not c.is_ceiling)
            if not (obstacle := preflight.obstacle(config)):
                kept.append(profile)
            elif profile == present or (profile is profiles[-1] and not kept):
                raise InputError(f"{pipeline_name(config)}: {obstacle.message}", obstacle.fix)
            else:
                message = f"{pipeline_name(config)} was not measured: {obstacle.message}."
                advice = f"To measure it, {obstacle.fix}."
                self.job.warn(Advice("settings-shrunk", message, advice))
        return kept

    def _measure(self, name: str, profiles: list[PipelineProfile], matrix: MatrixOf) -> list[Row]:
        """Returns the rows that have every block."""
        options, is_again = self.design.options, name.endswith(AGAIN)
        is_long = is_again or name == CONFIRM
        # Processes that wait for their turn would each hold a model in the GPU's memory.
        in_turns = name.startswith("screen") or not self.design.is_on_gpu
        plan = PlanFile(
            experiment_name=f"train-{name}",
            # Seeds of their own, so that no run of an earlier stage can ever answer these.
            seed=options.seed ^ (1 if name == CONFIRM else 2 * is_again),
            repetitions=options.blocks if is_long else min(options.blocks, _CHOOSING_BLOCKS),
            matrix=matrix(self._fitting(profiles, matrix)),
            measurement=short_runs(0.6 if name == CONFIRM else 0.3, in_turns=in_turns),
        )
        self.job.bench.progress.note(f"{name}: {purpose(name)}")
        outcome = self.job.measure(plan.experiment_name, plan, frozen_seconds=0.3)
        return [row for row in outcome.rows if row.is_whole]


def purpose(stage: str) -> str:
    return "those that were too close to call" if stage.endswith(AGAIN) else _PURPOSES[stage]


def _with_ceilings(rows: list[Row]) -> list[PipelineResult]:
    """The pipelines whose ceiling has every block too."""
    whole = {row.cell.config.config_id for row in rows}
    return [r for r in pipeline_results(rows) if r.ceiling and r.ceiling.config.config_id in whole]


def _fastest(cells: list[Cell]) -> Cell:
    return max(cells, key=lambda cell: cell.images_per_second)


def _simplest(
    cells: list[Cell], is_present: Callable[[Configuration], bool] = lambda _: False
) -> Cell:
    """Of those within the margin of the fastest, the one that changes least."""
    floor = _fastest(cells).images_per_second * (1 - MARGIN_PERCENT / 100)

    def cost(cell: Cell) -> tuple[object, ...]:
        config = cell.config
        assert config.pipeline
        decoding, engine = config.pipeline.decoding, config.pipeline.engine
        changes = (
            decoding.reduced_decode or decoding.fix,
            not isinstance(engine, Processes),
            decoding.allocator,
        )
        is_new = not is_present(config)
        return is_new, *map(bool, changes), config.workers, config.decoder != REFERENCE

    return min((cell for cell in cells if cell.images_per_second >= floor), key=cost)
