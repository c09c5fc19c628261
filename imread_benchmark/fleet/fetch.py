"""Bring one campaign's evidence home from a store, and the causes of its failures."""

from imread_benchmark.analysis.evidence import load_campaign
from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.artifacts.workload import workload_name
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.execution.mirror import CAMPAIGNS, RUNS, Mirror
from imread_benchmark.fleet.assignment import Result


def gather(mirror: Mirror, result: Result) -> int:
    """The root must be locked. Returns how many bundles are new to it."""
    for name in mirror.names(CAMPAIGNS):
        if name.partition("-")[0] == result.campaign_id:
            mirror.pull_campaign(name)
    paths = sorted(mirror.root.campaigns.glob(f"{result.campaign_id}-*.json"))
    if not paths:
        message = f"{mirror.commits.store.uri}: has no record of the campaign {result.campaign_id}"
        raise BenchmarkError(message, "check that the nodes and this machine see the same store")
    record = max(map(load_campaign, paths), key=lambda each: each.repetitions)
    mirror.pull_workload(workload_name(record.dataset.package_id, record.dataset.workload_id))
    for support_set_id in {run.support_set_id for run in record.runs}:
        mirror.pull_support_set(support_set_id)
    stored, pulled = set(mirror.names(RUNS)), 0
    mirror.progress.stage("pulling the bundles", len(record.runs))
    for run in record.runs:
        if run.run_key in stored:
            pulled += mirror.pull_run(run.run_key)
        mirror.progress.advance()
    return pulled


def record_failures(root: ArtifactRoot, result: Result) -> None:
    for run_key, failure in result.failures.items():
        if not (root.runs / run_key).is_dir():
            failure.write(root.failure(run_key))
