"""A root's evidence in panels: one campaign's runs of one protocol. Nothing pools two of them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from imread_benchmark.analysis.cells import Cell, Row, campaign_rows
from imread_benchmark.analysis.diagnostics import diagnose
from imread_benchmark.analysis.evidence import Evidence
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.analysis.status import MissingRun, holes
from imread_benchmark.analysis.sweep import NEXT_WORKERS
from imread_benchmark.artifacts.bundle import Bundle
from imread_benchmark.artifacts.campaign import CampaignRecord
from imread_benchmark.core.advice import Advice
from imread_benchmark.environments.platform import PlatformDescriptor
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
    rows: list[Row]
    holes: list[MissingRun]

    @property
    def workload_id(self) -> str:
        return self.record.dataset.workload_id

    @property
    def cells(self) -> list[Cell]:
        return [row.cell for row in self.rows]

    @property
    def bundles(self) -> list[Bundle]:
        return [cell.blocks[block] for cell in self.cells for block in sorted(cell.blocks)]

    @property
    def lengthened(self) -> bool:
        return self.record.first_repetitions < self.record.repetitions

    @cached_property
    def warnings(self) -> list[Advice]:
        return diagnose(self.record, self.rows)

    @cached_property
    def _by_config(self) -> dict[str, Cell]:
        return {cell.config.config_id: cell for cell in self.cells}

    def cell(self, config: Configuration | None) -> Cell | None:
        return self._by_config.get(config.config_id) if config else None

    def ratio(self, config: Configuration, other: Configuration | None) -> Ratio | None:
        """None against itself, and where either has no run."""
        cell, base = self.cell(config), self.cell(other)
        return cell.ratio_to(base) if cell and base and base is not cell else None

    @cached_property
    def hosts(self) -> set[str]:
        return {bundle.run.platform.host for bundle in self.bundles}

    @cached_property
    def _by_choice(self) -> dict[tuple[str, str, int | None], Configuration]:
        return {(config.setting, config.decoder, config.threads): config for config in self.configs}

    def twin(
        self, config: Configuration, decoder: str, threads: int | None
    ) -> Configuration | None:
        """What it is held against: this decoder, with the same settings or on the plain files."""
        return self._by_choice.get((config.baseline_setting, decoder, threads))

    @cached_property
    def baseline_decoder(self) -> tuple[str, int | None]:
        return baseline_decoders(r.config for r in self.record.runs if not r.block)[
            self.protocol_id
        ]

    @property
    def reads_layouts(self) -> bool:
        return self.configs[0].on_disk is not None

    @property
    def trains(self) -> bool:
        return self.configs[0].step is not None

    def narrowed(self, keep: Callable[[Configuration], bool]) -> "Panel":
        kept = {config.config_id: config for config in self.configs if keep(config)}
        return Panel(
            self.record,
            self.protocol_id,
            self.stage,
            self.platform,
            list(kept.values()),
            [
                # No ratio may rest on a baseline that was left out.
                row
                if row.baseline and row.baseline.config.config_id in kept
                else replace(row, baseline=None)
                for row in self.rows
                if row.cell.config.config_id in kept
            ],
            [hole for hole in self.holes if hole.run.config.config_id in kept],
        )


def load_panels(evidence: Evidence) -> list[Panel]:
    """In an order that depends on nothing but the evidence."""
    platforms = {b.run.platform.platform_id: b.run.platform for b in evidence.bundles.values()}
    stages, panels = _stages(list(evidence.campaigns.values())), []
    for record in evidence.campaigns.values():
        configs = sorted((run.config for run in record.runs if run.block == 0), key=config_order)
        rows = sorted(campaign_rows(evidence, record), key=lambda r: config_order(r.cell.config))
        unfilled = holes(evidence, record)
        panels += [
            Panel(
                record,
                protocol_id,
                stages.get(record.campaign_id, 0),
                platforms.get(record.platform_id),
                [config for config in configs if config.protocol_id == protocol_id],
                [row for row in rows if row.cell.config.protocol_id == protocol_id],
                [hole for hole in unfilled if hole.run.config.protocol_id == protocol_id],
            )
            for protocol_id in {config.protocol_id for config in configs}
        ]
    return sorted(panels, key=_panel_order)


def config_order(config: Configuration) -> tuple[str, int, int, str]:
    return config.decoder, config.threads or 0, config.workers or 0, config.setting


def _panel_order(panel: Panel) -> tuple[str, str, str, str, int, str]:
    machine, record = panel.platform.machine_type if panel.platform else "", panel.record
    place = (machine, record.platform_id, panel.workload_id)
    return *place, panel.protocol_id, panel.stage, record.campaign_id


def _stages(records: list[CampaignRecord]) -> dict[str, int]:
    """A follow-up pins the set of a sweep on its platform, and goes on from that sweep's top."""
    tops: dict[tuple[str, str], set[int]] = defaultdict(set)
    counts = {}
    for record in records:
        counts[record.campaign_id] = own = sorted({r.config.workers or 0 for r in record.runs})
        for support_set_id in {run.support_set_id for run in record.runs}:
            tops[record.platform_id, support_set_id].add(own[-1])
    return {
        record.campaign_id: own[1]
        for record in records
        if len(own := counts[record.campaign_id]) == 2 and NEXT_WORKERS.get(own[0]) == own[1]
        if own[0] in tops[record.platform_id, record.measurement.support_set_id or ""]
    }
