"""Diagnose the present pipeline, screen and contest the others, and confirm on fresh blocks.

Every stage but the last only chooses. No figure of the answer comes from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from imread_benchmark.analysis.cells import Cell, Row
from imread_benchmark.analysis.selection import choosable, may_beat
from imread_benchmark.analysis.statistics import MARGIN_PERCENT
from imread_benchmark.analysis.training import LEAST_PSNR, Finding, PipelineResult, pipeline_results
from imread_benchmark.artifacts.job import TrainingNote
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.pipeline.engines.processes import Processes
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.schema import Matrix, PlanFile
from imread_benchmark.protocols.profiles import PipelineProfile
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows.job import Job
from imread_benchmark.workflows.plan_parts import short_runs
from imread_benchmark.workflows.train.design import Design

_CHOOSING_BLOCKS = 3
_MUCH_FASTER = 1.15
CONFIRM, AGAIN = "confirm", "-again"
_PURPOSES = {
    "diagnose": "the present pipeline at each worker count",
    "screen": "each decoder's cost of a sample, with no model",
    "contest": "the cheapest one through each loader",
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
        )

    def _contest(self, present: PipelineProfile) -> PipelineProfile:
        design = self.design
        rows = self._measure("screen", design.supplies(self.decoders), design.supply_matrix)
        if len(cells := choosable(rows)) < len(rows):
            message = f"A reduced decode left an image under {LEAST_PSNR} dB, so it is not chosen."
            self.job.warn(Advice("low-psnr", message, ""))
        if not cells:
            return present
        supply = self._choose("screen", cells, design.supply_matrix, _simplest)
        rows = self._measure("contest", [present, *design.loaders(supply)], self._without_ceiling)
        if not (cells := [row.cell for row in rows]):
            return present
        choose = partial(_simplest, is_present=lambda config: design.again(config) == present)
        return design.again(self._choose("contest", cells, self._without_ceiling, choose))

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

    def _fitting(self, profiles: list[PipelineProfile]) -> list[PipelineProfile]:
        """Leave out what this machine cannot hold, unless that is the user's own, or all."""
        design, kept = self.design, []
        preflight = design.bench.preflight(design.sample.workload.size)
        present = design.present(design.options.present_workers or 0)
        for profile in profiles:
            config = configurations(design.step_matrix([profile]))[0]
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
            matrix=matrix(self._fitting(profiles)),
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
        changes = decoding.reduced_decode, not isinstance(engine, Processes), decoding.allocator
        is_new = not is_present(config)
        return is_new, *map(bool, changes), config.workers, config.decoder != REFERENCE

    return min((cell for cell in cells if cell.images_per_second >= floor), key=cost)
