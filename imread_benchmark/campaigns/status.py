"""The state of an artifact root, campaign by campaign."""

from collections import Counter
from dataclasses import asdict

from rich.console import Console

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.campaign import CampaignRecord
from imread_benchmark.evidence.cells import campaign_rows
from imread_benchmark.evidence.diagnostics import diagnose
from imread_benchmark.evidence.reader import Evidence, unplanned
from imread_benchmark.evidence.status import MissingRun, dropped_runs, missing_runs
from imread_benchmark.report import records, terminal
from imread_benchmark.report.console import heading, line, paragraph
from imread_benchmark.report.records import Json

_STATES = ("planned", "done", "missing", "failed")


def status_record(evidence: Evidence) -> Json:
    campaigns, total = [], Counter(dict.fromkeys(_STATES, 0))
    for record in evidence.campaigns.values():
        rows, missing = campaign_rows(evidence, record), missing_runs(evidence, record)
        total.update(counts := _counts(evidence, record, missing))
        campaigns.append(
            {
                "campaign_id": record.campaign_id,
                "experiment_name": record.experiment_name,
                "plan_id": record.plan_id,
                "workload_id": record.dataset.workload_id,
                "environment_id": record.environment_id,
                "platform_id": record.platform_id,
                "complete": not missing,
                "run_counts": counts,
                "unfinished": [records.missing_run_record(run) for run in missing],
                "results": [records.row_record(row) for row in rows],
                "excluded": [exclusion.model_dump() for exclusion in record.exclusions],
                "warnings": [asdict(advice) for advice in diagnose(record, rows)],
            }
        )
    return {
        "complete": not (
            total["missing"] or total["failed"] or evidence.invalid or unplanned(evidence)
        ),
        "run_counts": dict(total),
        "campaigns": campaigns,
        "invalid": [records.invalid_record(invalid) for invalid in evidence.invalid],
        "unplanned_bundle_count": len(unplanned(evidence)),
    }


def print_status(console: Console, evidence: Evidence) -> None:
    for record in evidence.campaigns.values():
        rows, missing = campaign_rows(evidence, record), missing_runs(evidence, record)
        counts = ", ".join(
            f"{n} {state}" for state, n in _counts(evidence, record, missing).items()
        )
        heading(console, f"Campaign {record.experiment_name}: {counts}")
        named = {
            f", @{run.config.environment} {run.environment_id[:8]}": None
            for run in record.runs
            if run.environment_id
        }
        paragraph(
            console,
            f"workload {record.dataset.workload_id}, plan {record.plan_id[:8]}, "
            f"environment {record.environment_id[:8]}{''.join(sorted(named))}, "
            f"platform {record.platform_id[:8]}, "
            f"runner {record.runner_id[:8]}{f', label {record.label[:8]}' if record.label else ''}",
        )
        terminal.print_results(console, rows)
        terminal.print_exclusions(console, record.exclusions)
        terminal.print_warnings(console, diagnose(record, rows))
        terminal.print_missing_runs(console, missing)
    if evidence.invalid:
        heading(console, "Invalid")
    for invalid in evidence.invalid:
        line(console, f"  {invalid.path}: {invalid.cause}")
    if count := len(unplanned(evidence)):
        heading(console, f"No campaign record for {plural(count, 'bundle')}")
        paragraph(console, "Run their plan again to restore it; nothing is measured twice.")


def _counts(
    evidence: Evidence, record: CampaignRecord, missing: list[MissingRun]
) -> dict[str, int]:
    failed, dropped = sum(run.state == "failed" for run in missing), dropped_runs(evidence, record)
    done = sum(run.run_key in evidence.bundles for run in record.runs)
    counts = dict(
        zip(_STATES, (len(record.runs), done, len(missing) - failed, failed), strict=True)
    )
    return counts | {"dropped": len(dropped)} if dropped else counts
