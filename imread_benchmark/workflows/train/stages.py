"""Diagnose the present pipeline, screen and contest the others, and confirm on fresh blocks.

Every stage but the last only chooses. No figure of the answer comes from it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from imread_benchmark.analysis.cells import Cell, Row
from imread_benchmark.analysis.statistics import MARGIN_PERCENT
from imread_benchmark.analysis.training import LEAST_PSNR, Finding, PipelineResult, is_faithful
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.execution.coordinator import run_campaign
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.schema import Matrix, MeasurementSection, PlanFile
from imread_benchmark.protocols.profiles import PipelineProfile
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows.calls import keep_plan
from imread_benchmark.workflows.crop_sample import HR
from imread_benchmark.workflows.train.answer import Answer, Stage
from imread_benchmark.workflows.train.design import Design

_CHOOSING_BLOCKS = 3
CONFIRM = "confirm"
PURPOSES = {
    "diagnose": "the present pipeline at each worker count",
    "screen": "each decoder's cost of a sample, with no model",
    "contest": "the cheapest one through each loader",
    CONFIRM: "the answer, on fresh blocks",
}


@dataclass(frozen=True)
class Stages:
    design: Design
    decoders: list[str]
    """Those that may contend."""
    label: str | None
    answer: Answer

    def find(self) -> Finding | None:
        design, given = self.design, self.design.options.present_workers
        rows = self._steps("diagnose", [design.present(n) for n in design.worker_counts])
        sweep = sorted(_standings(rows), key=lambda own: own.cell.config.workers or 0)
        self.answer.tried_workers = [own.cell.config.workers or 0 for own in sweep]
        if not sweep or (given is not None and given not in self.answer.tried_workers):
            return None
        enough = next((own.cell.config for own in sweep if not own.is_held_back), None)
        fastest = max((own.cell for own in sweep), key=lambda c: c.images_per_second).config
        own = next((own.cell.config for own in sweep if own.cell.config.workers == given), None)
        if enough:
            self.answer.fewest_workers = enough.workers
            finding = self._confirm(own or enough, enough)
            if not finding or (finding.recommended and not finding.recommended.is_held_back):
                return finding
        return self._confirm(own or fastest, self._contest(fastest))

    def _contest(self, present: Configuration) -> Configuration:
        design = self.design
        supplies = self._fitting(design.supplies(self.decoders), design.supply_matrix)
        cells = [row.cell for row in self._measure("screen", design.supply_matrix(supplies))]
        if any(not is_faithful(cell) for cell in cells):
            message = f"A reduced decode left an image under {LEAST_PSNR} dB, so it is not chosen."
            self.answer.own_warnings.append(Advice("low-psnr", message, ""))
        if not (cells := list(filter(is_faithful, cells))):
            return present
        profiles = [design.again(present), *design.loaders(_simplest(cells))]
        rows = self._steps("contest", profiles, ceiling=False)
        return _simplest([row.cell for row in rows], present) if rows else present

    def _confirm(self, present: Configuration, rival: Configuration) -> Finding | None:
        rows = self._steps(CONFIRM, [self.design.again(present), self.design.again(rival)])
        found = {own.cell.config.choice: own for own in _standings(rows)}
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
        size = design.sample.package.workload(HR).size
        preflight = design.bench.preflight(size)
        own = design.present(design.options.present_workers or 0)
        for profile in profiles:
            config = configurations(matrix([profile]))[0]
            if not (obstacle := preflight.obstacle(config)):
                kept.append(profile)
            elif profile == own or (profile is profiles[-1] and not kept):
                raise InputError(f"{pipeline_name(config)}: {obstacle.message}", obstacle.fix)
            else:
                message = f"{pipeline_name(config)} was not measured: {obstacle.message}."
                advice = f"To measure it, {obstacle.fix}."
                self.answer.own_warnings.append(Advice("settings-shrunk", message, advice))
        return kept

    def _measure(self, name: str, matrix: Matrix) -> list[Row]:
        """Returns the rows that have every block."""
        design, options = self.design, self.design.options
        file = PlanFile(
            experiment_name=f"train-{name}",
            # Its own seed, so that no run of a stage that chose can ever answer it.
            seed=options.seed ^ (name == CONFIRM),
            repetitions=options.blocks
            if name == CONFIRM
            else min(options.blocks, _CHOOSING_BLOCKS),
            matrix=matrix,
            # No warm-up pass: validation and calibration have just gone the same way.
            measurement=MeasurementSection(
                # Processes that wait for their turn would each hold a model in the GPU's memory.
                schedule="sequential" if design.is_on_gpu and name != "screen" else "turns",
                warmup_passes=0,
                timed_passes_per_run=2 if name == CONFIRM else 1,
                minimum_timed_seconds=0.3,
            ),
        )
        plan = keep_plan(file, f"train-{name}", options.output, design.sample.package, HR)
        design.bench.progress.note(f"{name}: {PURPOSES[name]}")
        outcome = run_campaign(plan, design.bench, self.label)
        stages = self.answer.stages
        again = [each for each in stages if each.plan == plan.path]  # a second, equal `confirm`
        stages[:] = [each for each in stages if each.plan != plan.path]
        stages += again or [Stage(name, plan.path, outcome)]
        return [row for row in outcome.rows if row.is_whole]


def _standings(rows: list[Row]) -> list[PipelineResult]:
    """Of the pipelines that have a ceiling with every block."""
    whole = {row.cell.config.setting: row.cell for row in rows if row.is_baseline}
    return [
        PipelineResult(row.cell, ceiling)
        for row in rows
        if not row.is_baseline and (ceiling := whole.get(row.cell.config.baseline_setting))
    ]


def _simplest(cells: list[Cell], present: Configuration | None = None) -> Configuration:
    """Of those within the margin of the fastest, the one that changes least."""
    floor = max(cell.images_per_second for cell in cells) * (1 - MARGIN_PERCENT / 100)

    def cost(config: Configuration) -> tuple[object, ...]:
        assert config.pipeline
        changes = (
            key in config.pipeline.choices for key in ("reduced_decode", "loader", "allocator")
        )
        is_new = not present or config.choice != present.choice
        return is_new, *changes, config.workers, config.decoder != REFERENCE

    return min((cell.config for cell in cells if cell.images_per_second >= floor), key=cost)
