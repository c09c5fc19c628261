"""`campaign`: run a plan, and see how far it has got."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.core.errors import InputError, if_interrupted
from imread_benchmark.jobs.arguments import (
    AsJson,
    PackageOverride,
    PlanPath,
    RootPath,
    WorkerPython,
    command_group,
    path_option,
    print_json,
    store_option,
    warn,
)

app = command_group("Run a plan, and see its state.")

_RESUME = "run the same command again to resume"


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
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Send the blocks to this Dask cluster's nodes."),
    ] = None,
    dataset_store: Annotated[
        str | None, store_option("With --scheduler: where your images may go, for the nodes.")
    ] = None,
    wait_for_nodes: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="How long to wait while none can work.")
    ] = 3600,
) -> None:
    """Measure every run of a plan that has no valid bundle yet."""
    from imread_benchmark.campaigns.outcome import conclude
    from imread_benchmark.evidence.root import ArtifactRoot
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.measure.coordinator import run_campaign
    from imread_benchmark.measure.session import open_session
    from imread_benchmark.plans.reader import read_plan
    from imread_benchmark.stores.uri import open_store

    read, root = read_plan(plan, package_descriptor), ArtifactRoot(artifact_root)
    warn(read.warnings)
    store = None if remote_store is None else open_store(remote_store)
    if scheduler is not None:
        from imread_benchmark.fleet.cluster.campaign import Cluster, run_on_cluster

        if store is None:
            raise InputError(
                "--scheduler needs --remote-store", "give a store that all nodes reach"
            )
        if environment_descriptor or platform_descriptor or attempts_root:
            message = "descriptors and --attempts-root are of one machine, not of a cluster"
            raise InputError(message, "leave them out: each node describes itself")
        if dataset_store is None:
            message = "--scheduler needs --dataset-store, since the nodes get a copy of the images"
            raise InputError(message, "give a private store that all nodes reach")
        datasets = open_store(dataset_store)
        cluster = Cluster(
            scheduler, datasets, store, wait_for_nodes, worker_python, runner_revision
        )
        with if_interrupted(_RESUME), ConsoleProgress() as progress:
            done = run_on_cluster(read, root, cluster, progress)
        conclude(done.outcomes, done.remote, progress.console, done.unfinished)
        return
    if dataset_store is not None:
        raise InputError("--dataset-store is for a cluster", "give --scheduler, or leave it out")
    with (
        if_interrupted(_RESUME),
        ConsoleProgress() as progress,
        open_session(
            artifact_root,
            progress,
            worker_python=worker_python,
            environment_descriptor=environment_descriptor,
            platform_descriptor=platform_descriptor,
            attempts_root=attempts_root,
            runner_revision=runner_revision,
            store=store,
        ) as session,
    ):
        outcome = run_campaign(read, session)
    conclude([outcome], session.remote, progress.console)


@app.command()
def status(artifact_root: RootPath, as_json: AsJson = False) -> None:
    """Show each campaign's done, missing and failed runs, and results."""
    from imread_benchmark.campaigns.status import print_status, status_record
    from imread_benchmark.evidence.reader import check_not_empty, load_root
    from imread_benchmark.evidence.root import ArtifactRoot
    from imread_benchmark.report.console import make_console

    evidence = load_root(ArtifactRoot(artifact_root))
    check_not_empty(evidence)
    if as_json:
        print_json({"artifact_root": artifact_root, **status_record(evidence)})
    else:
        print_status(make_console(), evidence)
