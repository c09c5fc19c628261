"""Derive the 12- and 16-worker stages of a plan from the bundles of the stage before."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.analysis.cells import Cell, campaign_rows
from imread_benchmark.analysis.loader import Evidence
from imread_benchmark.analysis.status import holes
from imread_benchmark.analysis.sweep import FIRST_TOP, NEXT_WORKERS, goes_on, sweep_of
from imread_benchmark.artifacts.campaign import CampaignRecord
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.environments.platform import PlatformDescriptor
from imread_benchmark.plans.plan import Configuration, Plan
from imread_benchmark.plans.schema import DecoderSection, Matrix
from imread_benchmark.plans.writer import write_plan
from imread_benchmark.protocols.loader_supply import LoaderSection, LoaderSupply, WorkerProfile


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
    stages: list[Stage] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def derive(self, plan: Plan) -> None:
        """Each campaign of the plan, so each platform, gets stages of its own."""
        if not _sweeps(plan):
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
        # A plan has one loader setting for all its decoders, and pins one support set.
        groups: dict[tuple[str, str], list[Cell]] = defaultdict(list)
        for cell in self._earners(plan, record):
            groups[cell.config.setting, cell.support_set_id].append(cell)
        for number, (_, cells) in enumerate(sorted(groups.items()), start=1):
            suffix = record.campaign_id[:8] + (f"-{number}" if len(groups) > 1 else "")
            workers = NEXT_WORKERS[cells[0].config.workers or 0]
            written = self._write(plan, cells, workers, suffix)
            later = [
                each
                for each in self._campaigns(written)
                if (each.platform_id, each.environment_id)
                == (record.platform_id, record.environment_id)
            ]
            done = [each for each in later if not self._unmeasured(each)]
            platform = next(iter(cells[0].blocks.values())).run.platform
            configs = sorted((cell.config for cell in cells), key=lambda config: config.choice)
            self.stages.append(
                Stage(written, workers, configs, platform, record.environment_id, bool(done))
            )
            for each in later if self.allow_incomplete else done:
                self._follow(written, each)

    def _earners(self, plan: Plan, record: CampaignRecord) -> Iterator[Cell]:
        cells = {
            row.cell.config.choice: row.cell
            for row in campaign_rows(self.evidence, record)
            if len(row.cell.blocks) == record.repetitions
        }
        for top, below in _sweeps(plan):
            if not all(config.choice in cells for config in (top, *below)):
                self.warnings.append(f"left out, since its sweep lacks runs: {top}")
            elif goes_on(cells[top.choice], {c.workers or 0: cells[c.choice] for c in below}):
                yield cells[top.choice]

    def _write(self, plan: Plan, cells: list[Cell], workers: int, suffix: str) -> Plan:
        before, file = cells[0].config, plan.file
        threads: dict[str, set[int]] = defaultdict(set, {REFERENCE: {0}})
        for cell in cells:
            threads[cell.config.decoder].add(cell.config.threads or 0)
        profile = WorkerProfile.model_validate(
            before.settings | {"workers": [before.workers, workers]}
        )
        matrix = Matrix(
            decoders={
                name: DecoderSection(threads=[count or "default" for count in sorted(counts)])
                for name, counts in sorted(threads.items())
            },
            protocols={LoaderSupply.name: LoaderSection(worker_profiles=[profile])},
        )
        descriptor = {"descriptor": path_text(plan.package.path.absolute())}
        pinned = {"support_set_id": cells[0].support_set_id, "support_policy": "common"}
        changes = {
            "experiment_name": f"{file.experiment_name.removesuffix('-w12')}-w{workers}",
            "dataset": file.dataset.model_copy(update=descriptor),
            "matrix": matrix,
            "measurement": file.measurement.model_copy(update=pinned),
        }
        path = self.output_dir / f"{plan.dataset.workload_id}-w{workers}-{suffix}.yaml"
        return write_plan(file.model_copy(update=changes), path, plan.package)

    def _campaigns(self, plan: Plan) -> list[CampaignRecord]:
        records = self.evidence.campaigns.values()
        return [record for record in records if record.plan_id == plan.identity.plan_id]

    def _unmeasured(self, record: CampaignRecord) -> int:
        return sum(hole.run.config.workers is not None for hole in holes(self.evidence, record))

    def _unfinished(self, plan: Plan, record: CampaignRecord) -> str:
        runs = plural(self._unmeasured(record), "loader run")
        return f"the campaign of {plan.path} on platform {record.platform_id[:8]} lacks {runs}"


def _sweeps(plan: Plan) -> list[tuple[Configuration, list[Configuration]]]:
    """Each configuration with the plan's most workers, and those that it is held against."""
    configs = [c for c in plan.configurations if c.protocol_id == LoaderSupply.name]
    most = max((config.workers or 0 for config in configs), default=0)
    return [
        (top, below)
        for top in configs
        if top.workers == most and most in NEXT_WORKERS and (below := sweep_of(top, configs))
        if most == FIRST_TOP or FIRST_TOP in {config.workers for config in below}
    ]
