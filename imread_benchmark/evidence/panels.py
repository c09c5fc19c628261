"""A root's evidence in panels: one campaign's runs of one protocol. Nothing pools two of them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from imread_benchmark.core.advice import Advice
from imread_benchmark.environments.platform import PlatformDescriptor
from imread_benchmark.evidence.bundle import Bundle
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.cells import Cell, Row, campaign_rows, make_rows
from imread_benchmark.evidence.diagnostics import diagnose
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.reader import Evidence
from imread_benchmark.evidence.status import MissingRun, missing_runs
from imread_benchmark.evidence.sweep import NEXT_WORKERS
from imread_benchmark.plans.configuration import Configuration, baseline_decoders


@dataclass(frozen=True)
class Panel:
    record: CampaignRecord
    protocol_id: str
    stage: int
    """The worker count that a follow-up stage adds; 0 for any other campaign."""
    platform: PlatformDescriptor | None
    """None if no run on this platform has a bundle."""
    configs: list[Configuration]
    """All that were planned, with runs or without."""
    cells: list[Cell]
    missing_runs: list[MissingRun]

    @property
    def workload_id(self) -> str:
        return self.record.dataset.workload_id

    @cached_property
    def rows(self) -> list[Row]:
        return make_rows(self.cells, self.baseline_decoder, self.record.repetitions)

    @property
    def bundles(self) -> list[Bundle]:
        return [cell.blocks[block] for cell in self.cells for block in sorted(cell.blocks)]

    @property
    def lengthened(self) -> bool:
        return self.record.was_lengthened

    @cached_property
    def warnings(self) -> list[Advice]:
        return diagnose(self.record, self.rows)

    @cached_property
    def _by_config(self) -> dict[str, Cell]:
        return {cell.config.config_id: cell for cell in self.cells}

    def cell(self, config: Configuration) -> Cell | None:
        return self._by_config.get(config.config_id)

    @cached_property
    def hosts(self) -> set[str]:
        return {bundle.run.platform.host for bundle in self.bundles}

    @cached_property
    def baseline_decoder(self) -> tuple[str, int | None]:
        planned = (run.config for run in self.record.runs if run.block == 0)
        return baseline_decoders(planned)[self.protocol_id]

    @property
    def reads_layouts(self) -> bool:
        return self.configs[0].on_disk is not None

    @property
    def trains(self) -> bool:
        return self.configs[0].step is not None

    def narrowed(self, keep: Callable[[Configuration], bool]) -> "Panel":
        """A baseline that is left out leaves its rows without a ratio."""
        kept = {config.config_id: config for config in self.configs if keep(config)}
        return replace(
            self,
            configs=list(kept.values()),
            cells=[cell for cell in self.cells if cell.config.config_id in kept],
            missing_runs=[m for m in self.missing_runs if m.run.config.config_id in kept],
        )


def load_panels(evidence: Evidence) -> list[Panel]:
    """In an order that depends on nothing but the evidence."""
    platforms = {b.run.platform.platform_id: b.run.platform for b in evidence.bundles.values()}
    stages, panels = _stages(list(evidence.campaigns.values())), []
    for record in evidence.campaigns.values():
        configs = sorted((run.config for run in record.runs if run.block == 0), key=config_order)
        cells = {row.cell.config.config_id: row.cell for row in campaign_rows(evidence, record)}
        missing = missing_runs(evidence, record)
        panels += [
            Panel(
                record,
                protocol_id,
                stages.get(record.campaign_id, 0),
                platforms.get(record.platform_id),
                group,
                [cells[config.config_id] for config in group if config.config_id in cells],
                [m for m in missing if m.run.config.protocol_id == protocol_id],
            )
            for protocol_id, group in group_by(configs, lambda config: config.protocol_id).items()
        ]
    return sorted(panels, key=_panel_order)


def by_campaign(panels: list[Panel]) -> list[list[Panel]]:
    return list(group_by(panels, lambda panel: panel.record.campaign_id).values())


def config_order(config: Configuration) -> tuple[str, int, int, str]:
    return config.decoder, config.threads or 0, config.workers or 0, config.settings_key


def _panel_order(panel: Panel) -> tuple[str, str, str, str, int, str]:
    machine, record = panel.platform.machine_type if panel.platform else "", panel.record
    place = (machine, record.platform_id, panel.workload_id)
    return *place, panel.protocol_id, panel.stage, record.campaign_id


def _stages(records: list[CampaignRecord]) -> dict[str, int]:
    """A follow-up reuses a sweep's files and platform, and starts at its largest worker count."""
    tops: dict[tuple[str, str], set[int]] = defaultdict(set)
    for record in records:
        top = max(run.config.workers or 0 for run in record.runs)
        for run in record.runs:
            tops[record.platform_id, run.support_set_id].add(top)
    stages = {}
    for record in records:
        first, *later = sorted({run.config.workers or 0 for run in record.runs})
        sweep_tops = tops[record.platform_id, record.measurement.support_set_id or ""]
        if later == [NEXT_WORKERS.get(first)] and first in sweep_tops:
            stages[record.campaign_id] = later[0]
    return stages
