"""A campaign's results: one cell for each configuration, and its ratio to the baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from imread_benchmark.decoders.registry import library_of
from imread_benchmark.evidence.bundle import Bundle
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.looks import is_clear_loser
from imread_benchmark.evidence.reader import Evidence, load_workload
from imread_benchmark.evidence.statistics import (
    Ratio,
    alpha_at,
    outliers,
    paired_ratio,
    unpaired_ratio,
)
from imread_benchmark.evidence.support_set import distrusted
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.plans.configuration import Configuration, baseline_decoders

KEPT_AS = "kept_as"
"""In a sample's provenance: "shards" or "parquet", if its dataset is."""


@dataclass(frozen=True)
class Cell:
    """The runs of one configuration in one campaign, so on one platform and environment."""

    config: Configuration
    support_set_id: str
    blocks: dict[int, Bundle]
    has_jpegs: bool = True
    """False if its workload is known to have none."""
    kept_as: str = FILES.name
    """The layout that the dataset is in already."""
    is_dropped: bool = False
    """At a look, as a clear loser. Its later runs are not missing."""

    @cached_property
    def rate(self) -> Ratio:
        """The geometric mean, so that the ratio of two rates is their paired ratio."""
        return self._looked_at(
            paired_ratio(self.rates(self.blocks), [1] * len(self.blocks)), len(self.blocks)
        )

    @property
    def images_per_second(self) -> float:
        return self.rate.value

    @property
    def peak_memory_bytes(self) -> int:
        return max(run.summary.peak_memory_bytes for run in self.blocks.values())

    @property
    def cpu_seconds_per_image(self) -> float | None:
        return _mean(run.summary.cpu_seconds_per_image for run in self.blocks.values())

    @property
    def page_faults_per_image(self) -> float | None:
        return _mean(run.summary.page_faults_per_image for run in self.blocks.values())

    @property
    def system_share(self) -> float | None:
        return _mean(run.summary.system_share for run in self.blocks.values())

    @property
    def item_count(self) -> int:
        return next(iter(self.blocks.values())).run.item_count

    @property
    def decoder_threads(self) -> int | None:
        """As the library reported it, in the processes that decoded."""
        runtime = next(iter(self.blocks.values())).runtime
        probe = (runtime.workers or [runtime.process])[0]
        return probe.decoder_threads if self.config.decodes else None

    @property
    def native_codec(self) -> str | None:
        """The JPEG codec, where it was at work."""
        source = self.config.on_disk
        held = source.stored_as.image_format if source else None
        if not (self.config.decodes and (held == "jpeg" if held else self.has_jpegs)):
            return None
        codecs = next(iter(self.blocks.values())).run.environment.native_codecs
        return codecs.get(library_of(self.config.decoder))

    def rates(self, blocks: Iterable[int]) -> list[float]:
        return [self.blocks[block].summary.images_per_second for block in blocks]

    def pairs(self, other: "Cell") -> list[int]:
        """The blocks to pair. None, if any block was split across hosts."""
        shared = sorted(self.blocks.keys() & other.blocks.keys())
        hosts = [{cell.blocks[b].run.platform.host for cell in (self, other)} for b in shared]
        return shared if all(len(block) == 1 for block in hosts) else []

    def missed_turns(self, other: "Cell") -> bool:
        return any(
            other.blocks[block].run.run_key not in self.blocks[block].run.turn_group
            for block in self.pairs(other)
        )

    def ratio_to(self, other: "Cell") -> Ratio | None:
        """None across support sets: the two did different work."""
        if self.support_set_id != other.support_set_id:
            return None
        if pairs := self.pairs(other):
            return self._looked_at(paired_ratio(self.rates(pairs), other.rates(pairs)), len(pairs))
        return self.unpaired_ratio_to(other)

    def unpaired_ratio_to(self, other: "Cell") -> Ratio:
        """For runs that no block pairs, so that the machine's drift counts as a difference."""
        ratio = unpaired_ratio(self.rates(self.blocks), other.rates(other.blocks))
        return self._looked_at(ratio, min(len(self.blocks), len(other.blocks)))

    def compared_blocks(self, other: "Cell") -> int:
        """How many blocks their ratio rests on: the pairs, or without any, the smaller side."""
        return len(self.pairs(other)) or min(len(self.blocks), len(other.blocks))

    def _looked_at(self, ratio: Ratio, blocks: int) -> Ratio:
        looks = next(iter(self.blocks.values())).run.measurement.looks
        return replace(ratio, alpha=alpha_at(blocks, looks))


@dataclass(frozen=True)
class Row:
    """A cell beside its baseline. Every table, chart and JSON takes its ratio from here."""

    cell: Cell
    baseline: Cell | None
    """Pillow, with the same settings; or for a layout, the plain files."""
    planned_blocks: int

    @property
    def is_baseline(self) -> bool:
        return self.baseline is self.cell

    @property
    def is_whole(self) -> bool:
        return len(self.cell.blocks) == self.planned_blocks

    @property
    def lacks_runs(self) -> bool:
        return not (self.is_whole or self.cell.is_dropped)

    @cached_property
    def ratio(self) -> Ratio | None:
        return self.cell.ratio_to(self.baseline) if self.baseline and not self.is_baseline else None

    @property
    def block_ratios(self) -> dict[int, float]:
        """The ratio in each block that pairs the two."""
        if self.baseline is None or self.is_baseline:
            return {}
        pairs = self.cell.pairs(self.baseline)
        rates = zip(pairs, self.cell.rates(pairs), self.baseline.rates(pairs), strict=True)
        return {block: rate / base for block, rate, base in rates}

    @property
    def outlier_blocks(self) -> list[int]:
        ratios = self.block_ratios if self.ratio else {}
        return [list(ratios)[index] for index in outliers(list(ratios.values()))]


def find_baselines(
    configs: Sequence[Configuration], decoder: tuple[str, int | None]
) -> dict[str, Configuration]:
    """By configuration ID: this decoder with the same settings, or reading the plain files."""
    found = {c.settings_key: c for c in configs if (c.decoder, c.threads) == decoder}
    return {c.config_id: found[c.baseline_key] for c in configs if c.baseline_key in found}


def make_rows(cells: Sequence[Cell], decoder: tuple[str, int | None], blocks: int) -> list[Row]:
    by_id = {cell.config.config_id: cell for cell in cells}
    configs = find_baselines([cell.config for cell in cells], decoder)
    baselines = {key: by_id[config.config_id] for key, config in configs.items()}
    return [Row(cell, baselines.get(key), blocks) for key, cell in by_id.items()]


def campaign_rows(evidence: Evidence, record: CampaignRecord) -> list[Row]:
    """A row for each configuration with a valid run: by protocol, fastest first, dropped last."""
    cells: dict[str, Cell] = {}
    workload = load_workload(evidence.root, record.dataset)
    has_jpegs = workload is None or "jpeg" in workload.makeup.formats
    kept_as = workload.package.provenance.get(KEPT_AS, FILES.name) if workload else FILES.name
    for run in record.runs:
        if bundle := evidence.bundles.get(run.run_key):
            empty = Cell(run.config, run.support_set_id, {}, has_jpegs, kept_as)
            cells.setdefault(run.config.config_id, empty).blocks[run.block] = bundle
    decoders = baseline_decoders(run.config for run in record.runs if run.block == 0)
    ordered = sorted(cells.values(), key=lambda c: (c.config.protocol_id, -c.images_per_second))
    return [
        row
        for protocol_id, group in group_by(ordered, lambda cell: cell.config.protocol_id).items()
        for decoder in [decoders[protocol_id]]
        for row in make_rows(_mark_dropped(group, decoder, record), decoder, record.repetitions)
    ]


def _mark_dropped(
    cells: list[Cell], decoder: tuple[str, int | None], record: CampaignRecord
) -> list[Cell]:
    """It follows from the bundles, so nothing that is stored can pass a lost run off as dropped."""
    if not record.measurement.drop_losers:
        return cells
    looks = [look for look in record.measurement.looks if look < record.repetitions]
    planned = [run.config for run in record.runs if run.block == 0]
    baselines = {config.config_id for config in find_baselines(planned, decoder).values()}
    barred = distrusted(record.exclusions)

    def rates(cell: Cell) -> dict[int, float]:
        return dict(zip(cell.blocks, cell.rates(cell.blocks), strict=True))

    def has_lost(cell: Cell) -> bool:
        rivals = (c for c in cells if c.support_set_id == cell.support_set_id and c is not cell)
        trusted = [rates(rival) for rival in rivals if rival.config.decoder not in barred]
        return cell.config.config_id not in baselines and is_clear_loser(
            rates(cell), trusted, looks
        )

    marked = (replace(cell, is_dropped=has_lost(cell)) for cell in cells)
    return sorted(marked, key=lambda cell: cell.is_dropped)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
