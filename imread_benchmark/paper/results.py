"""`results.json`: every selected value, and the group of each configuration."""

import math
from dataclasses import asdict
from statistics import fmean, median

from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.panels import Panel, by_campaign
from imread_benchmark.evidence.statistics import mean_interval, variance
from imread_benchmark.paper.outputs.output import Record, ratio_record
from imread_benchmark.paper.selection import Selection
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report import records


def results(selection: Selection) -> Record:
    return {
        "statistic": selection.spec.file.statistic,
        "practical_margin_percent": selection.margin,
        "groups": [group for panel in selection.panels for group in _groups(selection, panel)],
        "campaigns": [_campaign(selection, panels) for panels in by_campaign(selection.panels)],
    }


def _groups(selection: Selection, panel: Panel) -> list[Record]:
    rows = selection.rows(panel)
    return [_group(panel, c, rows.get(c.config_id), selection.margin) for c in panel.configs]


def _group(panel: Panel, config: Configuration, row: Row | None, margin: float) -> Record:
    cell = panel.cell(config)
    blocks = sorted(cell.blocks.items()) if cell else []
    values = [bundle.summary.images_per_second for _, bundle in blocks]
    return {
        "campaign_id": panel.record.campaign_id,
        "platform_id": panel.record.platform_id,
        "workload_id": panel.workload_id,
        "support_set_id": cell and cell.support_set_id,
        **records.config_record(config),
        "n": len(values),
        "planned_n": panel.record.repetitions,
        "mean": fmean(values) if values else None,
        "median": median(values) if values else None,
        "sample_standard_deviation": math.sqrt(variance(values)) if values[1:] else None,
        "interval": mean_interval(values),
        "geometric_mean": cell and cell.images_per_second,
        "geometric_interval": cell and cell.rate.interval,
        "to_baseline": row and row.ratio and ratio_record(row.ratio, margin),
        "samples": [
            {
                "block": block,
                "run_key": bundle.run.run_key,
                "value": Exact(bundle.summary.images_per_second),
                "images": bundle.summary.images,
                "timed_seconds": Exact(bundle.summary.timed_seconds),
            }
            for block, bundle in blocks
        ],
    }


def _campaign(selection: Selection, panels: list[Panel]) -> Record:
    first, warnings = panels[0], dict.fromkeys(w for panel in panels for w in panel.warnings)
    record, bundles = first.record, [bundle for panel in panels for bundle in panel.bundles]
    others = {run.config.decoder: run.environment_id for run in record.runs if run.environment_id}
    return {
        "campaign_id": record.campaign_id,
        "experiment_name": record.experiment_name,
        "plan_id": record.plan_id,
        "follow_up_stage": first.stage or None,
        "dataset": record.dataset.model_dump(),
        "measurement": record.measurement.model_dump(),
        "repetitions": record.repetitions,
        "first_repetitions": record.first_repetitions,
        "platform_name": selection.title(first)[0],
        "platform_id": record.platform_id,
        "platform": first.platform and first.platform.projection(),
        "environment_id": record.environment_id,
        **({"named_environments": others} if others else {}),
        "runner_id": record.runner_id,
        "runner_revisions": sorted({bundle.run.runner.revision or "unknown" for bundle in bundles}),
        "excluded": [
            exclusion.model_dump() | {"reason": exclusion.reason_without_log}
            for exclusion in record.exclusions
        ],
        "warnings": [asdict(warning) for warning in warnings],
    }


class Exact(float):
    """A raw value. Division is exact everywhere, so it needs no rounding."""


def rounded(value: object) -> object:
    """To ten digits: the last bits of a logarithm or a quantile depend on the machine."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    return float(f"{value:.10g}") if type(value) is float else value
