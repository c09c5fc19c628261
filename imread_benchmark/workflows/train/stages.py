"""Diagnose the present pipeline, screen and contest the others, and confirm on fresh blocks.

Every stage but the last only chooses. No figure of the answer comes from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from imread_benchmark.analysis.cells import Cell, Row
from imread_benchmark.analysis.selection import choosable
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
CONFIRM = "confirm"
PURPOSES = {
    "diagnose": "the present pipeline at each worker count",
    "screen": "each decoder's cost of a sample, with no model",
    "contest": "the cheapest one through each loader",
    CONFIRM: "the answer, on fresh blocks",
}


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
        rows = self._steps("diagnose", [design.present(n) for n in design.worker_counts])
        sweep = {result.cell.config.workers or 0: result for result in _with_ceilings(rows)}
        self.tried_workers = sorted(sweep)
        if not sweep or (given is not None and given not in sweep):
            return None
        present = None if given is None else sweep[given].cell.config
        self.fewest_workers = min((n for n in sweep if not sweep[n].is_held_back), default=None)
        if self.fewest_workers is not None:
            enough = sweep[self.fewest_workers].cell.config
            finding = self._confirm(present or enough, enough)
            if not finding or (finding.recommended and not finding.recommended.is_held_back):
                return finding
        cells = (sweep[count].cell for count in self.tried_workers)
        fastest = max(cells, key=lambda cell: cell.images_per_second).config
        return self._confirm(present or fastest, self._contest(fastest))

    def note(self, finding: Finding) -> TrainingNote:
        return TrainingNote(
            present=finding.present.cell.config.config_id,
            rival=finding.rival.cell.config.config_id if finding.rival else None,
            tried_workers=self.tried_workers,
            fewest_workers=self.fewest_workers,
            is_complete=not self.job.failed,
        )

    def _contest(self, present: Configuration) -> Configuration:
        design = self.design
        supplies = self._fitting(design.supplies(self.decoders), design.supply_matrix)
        rows = self._measure("screen", design.supply_matrix(supplies))
        if len(cells := choosable(rows)) < len(rows):
            message = f"A reduced decode left an image under {LEAST_PSNR} dB, so it is not chosen."
            self.job.warn(Advice("low-psnr", message, ""))
        if not cells:
            return present
        profiles = [design.again(present), *design.loaders(_simplest(cells))]
        rows = self._steps("contest", profiles, ceiling=False)
        return _simplest([row.cell for row in rows], present) if rows else present

    def _confirm(self, present: Configuration, rival: Configuration) -> Finding | None:
        rows = self._steps(CONFIRM, [self.design.again(present), self.design.again(rival)])
        found = {result.cell.config.choice: result for result in _with_ceilings(rows)}
        if present.choice not in found:
            return None
        return Finding(found.pop(present.choice), found.get(rival.choice))

    def _steps(
        self, name: str, profiles: list[PipelineProfile], *, ceiling: bool = True
    ) -> list[Row]:
        fitting = self._fitting(profiles, self.design.step_matrix)
        return self._measure(name, self.design.step_matrix(fitting, ceiling=ceiling))

    def _fitting(
        self, profiles: list[PipelineProfile], matrix: Callable[[list[PipelineProfile]], Matrix]
    ) -> list[PipelineProfile]:
        """Leave out what this machine cannot hold, unless that is the user's own, or all."""
        design, kept = self.design, []
        preflight = design.bench.preflight(design.sample.workload.size)
        present = design.present(design.options.present_workers or 0)
        for profile in profiles:
            config = configurations(matrix([profile]))[0]
            if not (obstacle := preflight.obstacle(config)):
                kept.append(profile)
            elif profile == present or (profile is profiles[-1] and not kept):
                raise InputError(f"{pipeline_name(config)}: {obstacle.message}", obstacle.fix)
            else:
                message = f"{pipeline_name(config)} was not measured: {obstacle.message}."
                advice = f"To measure it, {obstacle.fix}."
                self.job.warn(Advice("settings-shrunk", message, advice))
        return kept

    def _measure(self, name: str, matrix: Matrix) -> list[Row]:
        """Returns the rows that have every block."""
        options, confirms = self.design.options, name == CONFIRM
        # Processes that wait for their turn would each hold a model in the GPU's memory.
        in_turns = name == "screen" or not self.design.is_on_gpu
        plan = PlanFile(
            experiment_name=f"train-{name}",
            # Its own seed, so that no run of a stage that chose can ever answer it.
            seed=options.seed ^ confirms,
            repetitions=options.blocks if confirms else min(options.blocks, _CHOOSING_BLOCKS),
            matrix=matrix,
            measurement=short_runs(0.3, passes=2 if confirms else 1, in_turns=in_turns),
        )
        self.job.bench.progress.note(f"{name}: {PURPOSES[name]}")
        return [row for row in self.job.measure(plan.experiment_name, plan).rows if row.is_whole]


def _with_ceilings(rows: list[Row]) -> list[PipelineResult]:
    """The pipelines whose ceiling has every block too."""
    whole = {row.cell.config.config_id for row in rows}
    return [r for r in pipeline_results(rows) if r.ceiling and r.ceiling.config.config_id in whole]


def _simplest(cells: list[Cell], present: Configuration | None = None) -> Configuration:
    """Of those within the margin of the fastest, the one that changes least."""
    floor = max(cell.images_per_second for cell in cells) * (1 - MARGIN_PERCENT / 100)

    def cost(config: Configuration) -> tuple[object, ...]:
        assert config.pipeline
        decoding, engine = config.pipeline.decoding, config.pipeline.engine
        changes = decoding.reduced_decode, not isinstance(engine, Processes), decoding.allocator
        is_new = not present or config.choice != present.choice
        return is_new, *map(bool, changes), config.workers, config.decoder != REFERENCE

    return min((cell.config for cell in cells if cell.images_per_second >= floor), key=cost)
