"""Print how a `campaign run` ended, and exit with that."""

from collections.abc import Sequence

import typer
from rich.console import Console

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.evidence.cells import campaign_rows
from imread_benchmark.evidence.diagnostics import diagnose
from imread_benchmark.jobs.arguments import print_json
from imread_benchmark.measure.coordinator import Outcome, run_counts
from imread_benchmark.measure.remote import Remote
from imread_benchmark.report import records, terminal


def conclude(
    outcomes: list[Outcome], remote: Remote | None, console: Console, unfinished: Sequence[str] = ()
) -> None:
    """A cluster gives an outcome for each kind of node. The single IDs are the first one's."""
    first, root = outcomes[0].record, outcomes[0].evidence.root
    excluded = list(dict.fromkeys(e for outcome in outcomes for e in outcome.record.exclusions))
    failed = [run for outcome in outcomes for run in outcome.failed]
    found = (diagnose(o.campaign, campaign_rows(o.evidence, o.record)) for o in outcomes)
    warnings = list(dict.fromkeys(warning for warnings in found for warning in warnings))
    terminal.print_exclusions(console, excluded)
    terminal.print_warnings(console, warnings)
    terminal.print_missing_runs(console, failed)
    descriptor = root.environment(first.environment_id)
    print_json(
        {
            "complete": not (failed or unfinished or (remote and remote.pending)),
            "run_counts": run_counts(outcomes),
            "artifact_root": root.path,
            "plan_id": first.plan_id,
            "environment_id": first.environment_id,
            "environment_descriptor": descriptor if descriptor.exists() else None,
            "platform_id": first.platform_id,
            "campaigns": [
                {
                    key: getattr(outcome.campaign, key)
                    for key in ("campaign_id", "platform_id", "environment_id", "runner_id")
                }
                for outcome in outcomes
            ],
            **records.problems_record(excluded, failed, warnings),
            "remote": remote and remote.record(),
        }
    )
    if remote:
        remote.finish()
    if unfinished:
        raise BenchmarkError("; ".join(unfinished), "start such a node; the same command resumes")
    if failed or any(outcome.crashes for outcome in outcomes):
        raise typer.Exit(1)
