"""Results as JSON values. Programs depend on these keys: add to them, never rename."""

from collections.abc import Iterable
from dataclasses import asdict

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import path_text
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.reader import Invalid
from imread_benchmark.evidence.status import MissingRun
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.evidence.training import worst_psnr
from imread_benchmark.plans.configuration import Configuration

Json = dict[str, object]


def config_record(config: Configuration) -> Json:
    return {
        "config_id": config.config_id,
        "protocol": config.protocol_id,
        "decoder": config.decoder,
        "threads": config.threads or "default",
        "workers": config.workers,
        "settings": config.settings,
    }


def row_record(row: Row) -> Json:
    cell, ratio = row.cell, row.ratio
    return config_record(cell.config) | {
        "native_codec": cell.native_codec,
        "decoder_threads": cell.decoder_threads,
        "images_per_second": cell.images_per_second,
        "is_baseline": row.is_baseline,
        "ratio_to_baseline": 1.0 if row.is_baseline else ratio and ratio.value,
        "interval": ratio and ratio.interval,
        "verdict": ratio and ratio.verdict(),
        "paired": ratio and ratio.paired,
        "cpu_seconds_per_image": cell.cpu_seconds_per_image,
        "page_faults_per_image": cell.page_faults_per_image,
        "psnr_db": worst_psnr(cell),
        "blocks": len(cell.blocks),
        "planned_blocks": row.planned_blocks,
        "dropped": cell.is_dropped,
        "outlier_blocks": row.outlier_blocks,
        "support_set_id": cell.support_set_id,
        "item_count": cell.item_count,
    }


def missing_run_record(missing: MissingRun) -> Json:
    return config_record(missing.run.config) | {
        "run_key": missing.run.run_key,
        "block": missing.run.block,
        "state": missing.state,
        "cause": missing.cause,
        "log": missing.log,
    }


def problems_record(
    excluded: Iterable[Exclusion], failed: Iterable[MissingRun], warnings: Iterable[Advice]
) -> Json:
    return {
        "excluded": [entry.model_dump() for entry in excluded],
        "failures": list(map(missing_run_record, failed)),
        "warnings": list(map(asdict, warnings)),
    }


def invalid_record(invalid: Invalid) -> Json:
    return {"path": path_text(invalid.path), "cause": invalid.cause}
