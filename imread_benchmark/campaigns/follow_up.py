"""Derive the 12- and 16-worker stages of a plan from the bundles of the stage before."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.environments.platform import PlatformDescriptor
from imread_benchmark.evidence.campaign import CampaignRecord, rebuilt
from imread_benchmark.evidence.cells import Cell, campaign_rows
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.reader import Evidence, load_support_set
from imread_benchmark.evidence.status import missing_runs
from imread_benchmark.evidence.sweep import FIRST_TOP, NEXT_WORKERS, goes_on, sweep_of
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.expansion import configuration, matrix_of
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.protocols.registry import LOADER_SUPPLY
from imread_benchmark.plans.writer import check_replaceable, write_plan


@dataclass(frozen=True)
class Stage:
    plan: Plan
    workers: int
    cells: list[Configuration]
    """Those that earned it, as they were measured in the stage before."""
    platform: PlatformDescriptor
    environment_id: str
    complete: bool
    """Whether the root holds all its runs already."""


@dataclass
class FollowUp:
    evidence: Evidence
    allow_incomplete: bool
    output_dir: Path
    overwrite: bool = False
    stages: list[Stage] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def derive(self, plan: Plan) -> None:
        """Each campaign of the plan, so each platform, gets separate stages."""
        if not _sweeps(list(plan.configurations)):
            fix = "give a plan whose loader-supply sweep ends at 8 workers, or its 12-worker stage"
            raise InputError(f"{plan.path}: has no worker sweep to follow up", fix)
        root = self.evidence.root.path
        if not (records := self._campaigns(plan)):
            fix = "run the plan first, or pull its bundles with `artifacts pull`"
            raise InputError(f"{root}: records no campaign of {plan.path}", fix)
        usable = [r for r in records if self.allow_incomplete or not self._unmeasured(r)]
        unfinished = [self._unfinished(plan, r) for r in records if r not in usable]
        if not usable:
            fix = "finish it with `campaign run`, or leave those cells out with --allow-incomplete"
            raise BenchmarkError(f"{root}: {unfinished[0]}", fix)
        self.warnings += [f"no follow-up, since {text}" for text in unfinished]
        for record in usable:
            self._follow(plan, record)

    def _follow(self, plan: Plan, record: CampaignRecord) -> None:
        # A plan has one DataLoader setting for all its decoders, and pins one support set.
        groups = group_by(
            self._earners(plan, record), lambda c: (c.config.settings_key, c.support_set_id)
        )
        for number, (_, cells) in enumerate(sorted(groups.items()), start=1):
            suffix = record.campaign_id[:8] + (f"-{number}" if len(groups) > 1 else "")
            workers = NEXT_WORKERS[cells[0].config.workers or 0]
            written = self._write(plan, cells, workers, suffix)
            later = [other for other in self._campaigns(written) if _are_alike(other, record)]
            done = [other for other in later if not self._unmeasured(other)]
            platform = next(iter(cells[0].blocks.values())).run.platform
            if not done:
                self._check_memory(written, cells[0], platform)
            configs = sorted((cell.config for cell in cells), key=lambda config: config.choice)
            self.stages.append(
                Stage(written, workers, configs, platform, record.environment_id, bool(done))
            )
            for other in later if self.allow_incomplete else done:
                self._follow(written, other)

    def _earners(self, plan: Plan, record: CampaignRecord) -> Iterator[Cell]:
        cells = self._whole_cells(record)
        for top, below in _sweeps(list(plan.configurations)):
            if not all(config.choice in cells for config in (top, *below)):
                self.warnings.append(f"left out, since its sweep lacks runs: {top}")
                continue
            before = {config.workers or 0: cells[config.choice] for config in below}
            if top.workers != FIRST_TOP:
                if not self._earned_this_stage(record, before[FIRST_TOP]):
                    continue
                if not cells[top.choice].pairs(before[FIRST_TOP]):
                    self.warnings.append(f"judged on blocks that were split across hosts: {top}")
            if goes_on(cells[top.choice], before):
                yield cells[top.choice]

    def _earned_this_stage(self, record: CampaignRecord, cell: Cell) -> bool:
        """Pillow is in every stage as the baseline, which does not make it a candidate."""
        verdicts = [
            goes_on(cells[top.choice], {c.workers or 0: cells[c.choice] for c in below})
            for first in self.evidence.campaigns.values()
            if cell.config.decoder == REFERENCE and _are_alike(first, record)
            for cells in [self._whole_cells(first)]
            for top, below in _sweeps([whole.config for whole in cells.values()])
            if top.choice == cell.config.choice
        ]
        return any(verdicts) or not verdicts

    def _whole_cells(self, record: CampaignRecord) -> dict[str, Cell]:
        rows = campaign_rows(self.evidence, record)
        return {row.cell.config.choice: row.cell for row in rows if row.is_whole}

    def _check_memory(self, plan: Plan, cell: Cell, platform: PlatformDescriptor) -> None:
        """Each spawned worker holds the workload, so a sweep that fitted may not go on fitting."""
        items = load_support_set(self.evidence.root, cell.support_set_id).item_ids
        size = plan.package.workload(plan.dataset.workload_id).size_of(items)
        top = max(plan.configurations, key=lambda config: config.workers or 0)
        need = top.footprint(size, "fork").memory
        share = need / max(platform.memory_gib, 1) / 2**30
        if share > plan.file.execution.maximum_memory_fraction:
            self.warnings.append(
                f"{plan.path} needs about {share:.0%} of its machine's memory, and will be refused "
                "unless you raise its maximum_memory_fraction, which leaves its ID as it is"
            )

    def _write(self, plan: Plan, cells: list[Cell], workers: int, suffix: str) -> Plan:
        before, file = cells[0].config, plan.file
        wanted = [cell.config for cell in cells]
        assert before.pipeline  # it has workers
        more = before.pipeline.with_workers(workers)
        matrix = matrix_of([*wanted, configuration(before.protocol_id, REFERENCE, None, more)])
        descriptor = {"descriptor": path_text(plan.package.path.absolute())}
        pinned = {"support_set_id": cells[0].support_set_id, "support_policy": "common"}
        # The name stays, so that one filter of a spec selects every stage.
        changes = {
            "dataset": file.dataset.model_copy(update=descriptor),
            "matrix": matrix,
            "measurement": file.measurement.model_copy(update=pinned),
        }
        path = self.output_dir / f"{plan.dataset.workload_id}-w{workers}-{suffix}.yaml"
        file = file.model_copy(update=changes)
        if not self.overwrite:
            check_replaceable(file, path, plan.package)
        return write_plan(file, path, plan.package)

    def _campaigns(self, plan: Plan) -> list[CampaignRecord]:
        records = self.evidence.campaigns.values()
        return [record for record in records if record.plan_id == plan.identity.plan_id]

    def _unmeasured(self, record: CampaignRecord) -> int:
        return sum(
            gap.run.config.workers is not None for gap in missing_runs(self.evidence, record)
        )

    def _unfinished(self, plan: Plan, record: CampaignRecord) -> str:
        runs = plural(self._unmeasured(record), "loader run")
        return f"the campaign of {plan.path} on platform {record.platform_id[:8]} lacks {runs}"


def _are_alike(*records: CampaignRecord) -> bool:
    places = {(r.platform_id, r.environment_id, r.dataset.manifest_id) for r in records}
    return len(places) == 1 and not rebuilt(records)


def _sweeps(planned: list[Configuration]) -> list[tuple[Configuration, list[Configuration]]]:
    """Each configuration with the plan's most workers, and those that it is compared with."""
    configs = [c for c in planned if c.protocol_id == LOADER_SUPPLY.name]
    most = max((config.workers or 0 for config in configs), default=0)
    return [
        (top, below)
        for top in configs
        if top.workers == most and most in NEXT_WORKERS and (below := sweep_of(top, configs))
        if most == FIRST_TOP or FIRST_TOP in {config.workers for config in below}
    ]
