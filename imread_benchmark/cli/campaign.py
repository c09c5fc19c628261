"""`campaign`: run a plan, and see how far it has got."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.cli.shared import (
    AsJson,
    PackageOverride,
    PlanPath,
    RootPath,
    WorkerPython,
    command_group,
    path_option,
    print_json,
    store_option,
)

app = command_group("Run a plan, and see its state.")


@app.command()
def run(
    plan: PlanPath,
    artifact_root: Annotated[Path, path_option("Where the bundles go.")],
    package_descriptor: PackageOverride = None,
    environment_descriptor: Annotated[
        Path | None, path_option("Refuse to run unless the interpreter is this one.", "FILE")
    ] = None,
    platform_descriptor: Annotated[
        Path | None, path_option("Refuse to run unless the machine is this one.", "FILE")
    ] = None,
    attempts_root: Annotated[
        Path | None, path_option("Where the logs go. By default, attempts/ in the artifact root.")
    ] = None,
    runner_revision: Annotated[
        str | None, typer.Option(help="The source revision to record. By default, git's.")
    ] = None,
    worker_python: WorkerPython = None,
    remote_store: Annotated[
        str | None, store_option("Resume from this store too, and send each bundle to it.")
    ] = None,
) -> None:
    """Measure every run of a plan that has no valid bundle yet."""
    from imread_benchmark.analysis.cells import campaign_rows
    from imread_benchmark.analysis.diagnostics import diagnose
    from imread_benchmark.cli.progress import ConsoleProgress
    from imread_benchmark.execution.bench import open_bench
    from imread_benchmark.execution.coordinator import run_campaign
    from imread_benchmark.plans.reader import read_plan
    from imread_benchmark.report import records, terminal
    from imread_benchmark.stores.uri import open_store

    read = read_plan(plan, package_descriptor)
    store = None if remote_store is None else open_store(remote_store)
    with (
        ConsoleProgress() as progress,
        open_bench(
            artifact_root,
            progress,
            worker_python=worker_python,
            environment_descriptor=environment_descriptor,
            platform_descriptor=platform_descriptor,
            attempts_root=attempts_root,
            runner_revision=runner_revision,
            store=store,
        ) as bench,
    ):
        outcome = run_campaign(read, bench)
    record, remote = outcome.record, bench.remote
    warnings = diagnose(outcome.campaign, campaign_rows(outcome.evidence, record))
    terminal.print_exclusions(progress.console, record.exclusions)
    terminal.print_warnings(progress.console, warnings)
    terminal.print_holes(progress.console, outcome.failed)
    print_json(
        {
            "complete": not (outcome.failed or (remote and remote.pending)),
            "run_counts": {
                "completed": outcome.completed,
                "skipped": outcome.skipped,
                "failed": len(outcome.failed),
            },
            "artifact_root": artifact_root,
            "plan_id": record.plan_id,
            "environment_id": record.environment_id,
            "environment_descriptor": bench.root.environment(record.environment_id),
            "platform_id": record.platform_id,
            "failures": [records.hole_record(hole) for hole in outcome.failed],
            "excluded": [each.model_dump() for each in record.exclusions],
            "warnings": [records.advice_record(warning) for warning in warnings],
            "remote": remote and remote.record(),
        }
    )
    if remote:
        remote.finish()
    if outcome.failed or outcome.crashes:
        raise typer.Exit(1)


@app.command()
def status(artifact_root: RootPath, as_json: AsJson = False) -> None:
    """Show the done, missing and failed runs of each campaign, and its results so far."""
    from imread_benchmark.analysis.loader import check_not_empty, load_root
    from imread_benchmark.artifacts.root import ArtifactRoot
    from imread_benchmark.report.console import make_console
    from imread_benchmark.report.status import print_status, status_record

    evidence = load_root(ArtifactRoot(artifact_root))
    check_not_empty(evidence)
    if as_json:
        print_json({"artifact_root": artifact_root, **status_record(evidence)})
    else:
        print_status(make_console(), evidence)
