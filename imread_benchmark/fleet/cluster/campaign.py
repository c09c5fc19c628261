"""`campaign run --scheduler`: publish the dataset, dispatch the blocks, and pull the bundles."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imread_benchmark.core.errors import BenchmarkError, InputError, InterruptError
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.transfer import publish
from imread_benchmark.evidence.reader import load_campaign, load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.status import missing_runs
from imread_benchmark.evidence.workload import workload_name
from imread_benchmark.fleet.assignment import Assignment, travelling_plan
from imread_benchmark.fleet.cluster.dispatch import Dispatcher
from imread_benchmark.fleet.cluster.serve import check_address, require_dask
from imread_benchmark.measure.coordinator import Outcome
from imread_benchmark.measure.mirror import RUNS, Mirror
from imread_benchmark.measure.remote import Remote
from imread_benchmark.plans.plan import Plan
from imread_benchmark.stores.commits import Commits
from imread_benchmark.stores.store import Store

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    scheduler: str
    datasets: Store
    results: Store
    wait_seconds: float
    worker_python: Path | None
    runner_revision: str | None


@dataclass(frozen=True)
class ClusterOutcome:
    outcomes: list[Outcome]
    """One for each kind of node."""
    unfinished: list[str]
    """Why blocks are missing."""
    remote: Remote


def run_on_cluster(
    plan: Plan, root: ArtifactRoot, cluster: Cluster, progress: Progress
) -> ClusterOutcome:
    require_dask()
    check_address(cluster.scheduler)
    if plan.file.measurement.drop_losers:
        message = f"{plan.path}: drop_losers needs its blocks in order, and nodes run them at once"
        raise InputError(message, "leave it out, or run the plan on one machine")
    remote = Remote(mirror := Mirror(root, Commits(cluster.results), progress))
    with root.locked():
        with _connected(cluster.scheduler) as client:
            remote.prepare(None)
            _offer_local_evidence(plan, remote)
            assignment = Assignment(
                plan=travelling_plan(plan),
                dataset_store=cluster.datasets.uri,
                dataset_descriptor=publish(plan.package, cluster.datasets, "datasets", progress),
                results_store=cluster.results.uri,
                runner_revision=cluster.runner_revision,
                worker_python=str(cluster.worker_python or "") or None,
            )
            before, blocks = set(mirror.names(RUNS)), plan.file.repetitions
            dispatcher = Dispatcher(client, assignment, blocks, cluster.wait_seconds, progress)
            dispatcher.run()
        results = [r for share in dispatcher.shares.values() for r in share.results.values()]
        campaigns = sorted({result.campaign_id for result in results})
        if not campaigns:
            cause = "; ".join(dispatcher.faults) or f"none came in {cluster.wait_seconds:g} s"
            message = f"{cluster.scheduler}: no node finished a block: {cause}"
            raise BenchmarkError(message, "fix that, or start `imread-benchmark cluster worker`s")
        for campaign_id in campaigns:
            _pull_campaign(remote, campaign_id)
        for result in results:
            result.record_failures(root)
        evidence, outcomes = load_root(root), []
    for campaign in (evidence.campaigns[campaign_id] for campaign_id in campaigns):
        runs = [run for run in campaign.runs if run.block < blocks]
        record = campaign.model_copy(update={"runs": runs, "repetitions": blocks})
        skipped = sum(run.run_key in before and run.run_key in evidence.bundles for run in runs)
        outcomes.append(
            Outcome(evidence, campaign, record, skipped, missing_runs(evidence, record))
        )
    unfinished = [
        f"no node like {share.kind.host} was left for {plural(missing, 'block')}"
        for share in dispatcher.shares.values()
        if (missing := blocks - len(share.results))
    ]
    return ClusterOutcome(outcomes, unfinished, remote)


def _pull_campaign(remote: Remote, campaign_id: str) -> None:
    mirror = remote.mirror
    remote.pull_records(campaign_id)
    if not (paths := sorted(mirror.root.campaigns.glob(f"{campaign_id}-*.json"))):
        message = f"{mirror.commits.store.uri}: has no record of the campaign {campaign_id}"
        raise BenchmarkError(message, "check that the nodes and this machine see the same store")
    record = max(map(load_campaign, paths), key=lambda campaign: campaign.repetitions)
    mirror.pull_workload(workload_name(record.dataset.package_id, record.dataset.workload_id))
    for support_set_id in {run.support_set_id for run in record.runs}:
        mirror.pull_support_set(support_set_id)
    stored = set(mirror.names(RUNS))
    mirror.progress.stage("pulling the bundles", len(record.runs))
    for run in record.runs:
        if run.run_key in stored:
            remote.pulled += mirror.pull_run(run.run_key)
        mirror.progress.advance()


def _offer_local_evidence(plan: Plan, remote: Remote) -> None:
    """The nodes see only the store, and must not measure again what this root holds."""
    evidence = load_root(remote.mirror.root)
    for record in evidence.campaigns.values():
        if record.plan_id == plan.identity.plan_id:
            remote.begin(record, evidence.bundles)
    pinned = plan.file.measurement.support_set_id
    if pinned and evidence.root.support_set(pinned).exists():
        remote.mirror.push_support_set(pinned)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # or it logs tracebacks
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        fix = "start `imread-benchmark cluster scheduler`, and check the address and TLS"
        raise BenchmarkError(f"{address}: no scheduler answers: {error}", fix) from error
    resume = "the same command resumes from the store"
    try:
        yield client
    except KeyboardInterrupt:
        message = "interrupted: the nodes finish the blocks that they have"
        raise InterruptError(message, resume) from None
    except Exception as error:
        if isinstance(error, BenchmarkError) or (
            client.status == "running" and not isinstance(error, OSError)
        ):
            raise
        message = f"{address}: lost the scheduler: {error}"
        raise BenchmarkError(message, f"start it; {resume}") from error
    finally:
        client.close()  # type: ignore[no-untyped-call]
