"""Which of a campaign's planned runs are done, missing or failed."""

import contextlib
from dataclasses import dataclass
from typing import Literal

from imread_benchmark.core.documents import DocumentError, read_document
from imread_benchmark.evidence.campaign import CampaignRecord, Failure, PlannedRun
from imread_benchmark.evidence.cells import campaign_rows
from imread_benchmark.evidence.reader import Evidence


@dataclass(frozen=True)
class MissingRun:
    """A planned run with no valid bundle."""

    run: PlannedRun
    state: Literal["missing", "failed", "invalid"]
    cause: str | None = None
    log: str | None = None


def missing_runs(evidence: Evidence, record: CampaignRecord) -> list[MissingRun]:
    invalid = {bundle.path.name: bundle.cause for bundle in evidence.invalid}

    def explained(run: PlannedRun) -> MissingRun:
        if run.run_key in invalid:
            return MissingRun(run, "invalid", f"its bundle is invalid: {invalid[run.run_key]}")
        with contextlib.suppress(DocumentError):
            failure = read_document(Failure, evidence.root.failure(run.run_key))
            return MissingRun(run, "failed", failure.cause, failure.log)
        return MissingRun(run, "missing")

    dropped = {run.run_key for run in dropped_runs(evidence, record)}
    absent = (run for run in record.runs if run.run_key not in evidence.bundles)
    return [explained(run) for run in absent if run.run_key not in dropped]


def dropped_runs(evidence: Evidence, record: CampaignRecord) -> list[PlannedRun]:
    """Those that a look has made needless."""
    rows = campaign_rows(evidence, record) if record.measurement.drop_losers else []
    losers = {row.cell.config.config_id for row in rows if row.cell.is_dropped}
    present = {*evidence.bundles, *(bundle.path.name for bundle in evidence.invalid)}
    absent = (run for run in record.runs if run.run_key not in present)
    return [run for run in absent if run.config.config_id in losers]


def missing_count(evidence: Evidence) -> int:
    return sum(len(missing_runs(evidence, record)) for record in evidence.campaigns.values())
