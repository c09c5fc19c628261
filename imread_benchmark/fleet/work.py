"""Carry out an assignment on this machine, through the ordinary coordinator."""

from pathlib import Path

from imread_benchmark.core.errors import InterruptError
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.transfer import materialize
from imread_benchmark.environments.platform import PlatformDescriptor, name_host_by_boot
from imread_benchmark.evidence.campaign import Failure
from imread_benchmark.fleet.assignment import Assignment, Result
from imread_benchmark.measure.coordinator import run_campaign
from imread_benchmark.measure.session import open_session
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.stores.uri import open_store

_LOG_TAIL_BYTES = 4096


def carry_out(
    assignment: Assignment,
    home: Path,
    platform: PlatformDescriptor,
    progress: Progress,
    patience_seconds: float,
) -> Result:
    """On return every bundle is in the store. If that is down, it is waited for this long."""
    name_host_by_boot()
    package, _ = materialize(
        assignment.dataset_descriptor, open_store(assignment.dataset_store), home, progress
    )
    # A root for crash store: what one campaign measured here is no answer to another's.
    root = home / "artifacts" / hash_bytes(assignment.results_store.encode())[:16]
    write_atomic(plan_path := home / "plan.yaml", assignment.plan.encode())
    plan = read_plan(plan_path, package.path)
    platform.write(descriptor := home / "platform.json")
    with open_session(
        root,
        progress,
        worker_python=Path(assignment.worker_python) if assignment.worker_python else None,
        platform_descriptor=descriptor,
        runner_revision=assignment.runner_revision,
        store=open_store(assignment.results_store),
    ) as session:
        assert session.remote
        try:
            outcome = run_campaign(plan, session, only_block=assignment.block)
        except Exception as error:
            if not isinstance(error, InterruptError):  # what was measured before it is not lost
                session.remote.drain(patience_seconds)
            raise
        session.remote.drain(patience_seconds)
        session.remote.finish()
    for failed in outcome.failed:  # the machine may not outlive its logs
        progress.note(f"failed: {failed.run.config}, block {failed.run.block}: {failed.cause}")
        log = Path(failed.log).read_bytes() if failed.log and Path(failed.log).is_file() else b""
        for text in log[-_LOG_TAIL_BYTES:].decode(errors="replace").splitlines():
            progress.note(f"  | {text}")
    for crash in outcome.crashes:
        progress.note(f"in its audit, {crash.decoder} failed on {crash.path}: {crash.reason}")
    return Result(
        campaign_id=outcome.campaign.campaign_id,
        completed=outcome.completed,
        skipped=outcome.skipped,
        failures={
            failed.run.run_key: Failure(
                cause=failed.cause or failed.state,
                log=failed.log and f"{path_text(platform.host)}:{failed.log}",
            )
            for failed in outcome.failed
        },
        crashes=len(outcome.crashes),
    )
