"""Run a plan: preflight, audit, record what is planned, then measure what has no bundle yet."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError, InputError, InterruptError
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.package import Workload
from imread_benchmark.evidence.campaign import CampaignRecord, PlannedRun, RunKeys
from imread_benchmark.evidence.cells import Row, campaign_rows
from imread_benchmark.evidence.reader import Evidence, load_root
from imread_benchmark.evidence.status import MissingRun, dropped_runs, missing_runs
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.evidence.workload import WorkloadRecord
from imread_benchmark.measure.audit.sets import check_reference, exclusions, support_set
from imread_benchmark.measure.audit.usable_images import Audited, UsableImages, find_usable_images
from imread_benchmark.measure.disks import bind_disks
from imread_benchmark.measure.group_runner import GroupRunner
from imread_benchmark.measure.grouping import turn_groups
from imread_benchmark.measure.inputs import Inputs
from imread_benchmark.measure.item_selection import check_installed, pin_support_sets, timed_size
from imread_benchmark.measure.preflight import Preflight
from imread_benchmark.measure.session import Session
from imread_benchmark.plans.plan import Plan


@dataclass(frozen=True)
class Outcome:
    """Read back from the artifact root once the work is over."""

    evidence: Evidence
    campaign: CampaignRecord
    """The longest that the root holds."""
    record: CampaignRecord
    """What this call planned."""
    skipped: int
    failed: list[MissingRun]

    @property
    def completed(self) -> int:
        return sum(run.run_key in self.evidence.bundles for run in self.record.runs) - self.skipped

    @cached_property
    def rows(self) -> list[Row]:
        """A finished campaign counts whole: asking for fewer blocks must not pick the lucky."""
        unfinished = missing_runs(self.evidence, self.campaign)
        return campaign_rows(self.evidence, self.record if unfinished else self.campaign)

    @property
    def crashes(self) -> list[Exclusion]:
        return [excluded for excluded in self.record.exclusions if excluded.kind == "crashed"]


def run_counts(outcomes: list[Outcome]) -> dict[str, int]:
    return {
        "completed": sum(outcome.completed for outcome in outcomes),
        "skipped": sum(outcome.skipped for outcome in outcomes),
        "failed": sum(len(outcome.failed) for outcome in outcomes),
    }


def run_campaign(
    plan: Plan,
    session: Session,
    label: str | None = None,
    after_first_block: Callable[[CampaignRecord], None] | None = None,
    only_block: int | None = None,
) -> Outcome:
    """A new `label` makes a new campaign, which no earlier bundle can answer.

    With `only_block`, the other blocks are planned, and left to other machines.
    """
    execution = plan.file.execution
    pythons = {name: Path(python) for name, python in (plan.file.environments or {}).items()}
    session.environments.add(pythons, f"{plan.path}'s environments")
    for descriptor in (session.environments.named[name].descriptor for name in pythons):
        session.root.pin(session.root.environment(descriptor.environment_id), descriptor)
    check_installed(plan, session)
    if session.remote:
        session.remote.prepare(plan.file.measurement.support_set_id)
    plan.package.verify()
    plan = bind_disks(plan, session.root)
    workload = plan.package.workload(plan.dataset.workload_id)
    preflight = session.preflight(
        timed_size(plan, workload, session.root), execution.maximum_memory_fraction
    )
    preflight.check(plan)
    plan = session.devices.bind(plan)
    inputs, excluded = _inputs(plan, workload, session, preflight)
    runner = GroupRunner(session, plan, label, inputs)
    record = _record(runner, excluded)
    described = WorkloadRecord.of(plan.package, plan.dataset.workload_id, workload)
    session.root.pin(session.root.workload(described.name), described)
    assigned = [run for run in record.runs if only_block in (None, run.block)]
    missing, unchanged = _resume(record, assigned, session)
    whole, record = record, record.model_copy(update={"runs": assigned})
    skipped = len(assigned) - len(missing)
    dropped = _dropped_keys(whole, session)
    missing = [run for run in missing if run.run_key not in dropped]
    done = f", {skipped} done before" if skipped else ""
    protocols = " and ".join(plan.file.matrix.protocols)
    runnable = [run for run in missing if not inputs.defect(run)]
    for run in runnable:
        session.devices.try_model(run.config)
    try:
        with inputs.laid_out(runnable, session, preflight.memory_budget):
            session.progress.stage(
                f"{protocols}: {plural(len(missing), 'run')}{done}", len(missing)
            )
            for number, block in itertools.groupby(missing, key=lambda run: run.block):
                if number in record.measurement.looks:
                    dropped = _dropped_keys(whole, session)
                _run_block(list(block), dropped, runner, preflight)
                if after_first_block:
                    after_first_block(record)
                    after_first_block = None
    except KeyboardInterrupt:
        committed = sum((session.root.runs / run.run_key).is_dir() for run in record.runs)
        message = f"interrupted: {committed} of {len(record.runs)} runs are in {session.root.path}"
        raise InterruptError(message, "run the same command again to resume") from None
    if session.remote:
        session.remote.offer()
    evidence = unchanged or load_root(session.root)
    campaign = evidence.campaigns[whole.campaign_id]
    return Outcome(evidence, campaign, record, skipped, missing_runs(evidence, record))


def _inputs(
    plan: Plan, workload: Workload, session: Session, preflight: Preflight
) -> tuple[Inputs, list[Exclusion]]:
    """Audit the decoders, and pin what each is timed on."""
    decoders = list(plan.file.matrix.decoders)
    if plan.is_of_a_script:  # its items only name the samples, which the script itself has checked
        if not session.parents.script:
            raise InputError(f"{plan.path}: its runs are forks of a script", "run `profile` again")
        whole = support_set(workload, set(workload.items))
        session.root.pin(session.root.support_set(whole.support_set_id), whole)
        return Inputs(plan, Audited(workload, {}), None, dict.fromkeys(decoders, whole)), []
    audited = _audit(plan, workload, decoders, session, preflight)
    usable = _usable_images(plan, audited, session, preflight)
    unsuitable = usable.unsuitable if usable else {}
    support_sets = pin_support_sets(plan, workload, audited.audits, session.root, unsuitable)
    excluded = [*exclusions(workload, audited.audits, decoders), *unsuitable.values()]
    return Inputs(plan, audited, usable, support_sets), excluded


def _dropped_keys(record: CampaignRecord, session: Session) -> set[str]:
    if not record.measurement.drop_losers:
        return set()
    return {run.run_key for run in dropped_runs(load_root(session.root), record)}


def _audit(
    plan: Plan, workload: Workload, decoders: list[str], session: Session, preflight: Preflight
) -> Audited:
    timeout, forks = plan.file.execution.run_timeout_seconds, plan.file.execution.start == "fork"
    return Audited(workload, session.audit(workload, decoders, timeout, preflight, forks=forks))


def _usable_images(
    plan: Plan, hr: Audited, session: Session, preflight: Preflight
) -> UsableImages | None:
    if not (pipeline := plan.disk_pipeline):
        return None
    sides = [hr]
    if pipeline.on_disk and pipeline.on_disk.lr_workload:
        lr = plan.package.workload(pipeline.on_disk.lr_workload)
        sides.append(_audit(plan, lr, list(hr.audits), session, preflight))
    for side in sides:
        check_reference(side.workload, side.audits)
    return find_usable_images(pipeline, sides)


def _run_block(
    block: list[PlannedRun], dropped: set[str], runner: GroupRunner, preflight: Preflight
) -> None:
    runnable = []
    for run in block:
        if run.run_key in dropped:
            runner.session.progress.advance()
        elif defect := runner.inputs.defect(run):
            runner.fail(run, f"in its audit, it {defect.cause}")
            runner.session.progress.advance()
        else:
            runnable.append(run)
    if runner.plan.file.measurement.schedule != "sequential":
        groups = turn_groups(runnable, preflight, psutil.virtual_memory().available)
    else:
        groups = [[run] for run in runnable]
    for group in groups:
        runner.run(group)
        if runner.session.remote:
            runner.session.remote.send(group)
        runner.session.progress.advance(len(group))


def _record(runner: GroupRunner, excluded: list[Exclusion]) -> CampaignRecord:
    plan, session = runner.plan, runner.session
    keys = RunKeys(plan.identity.plan_id, *session.conditions, runner.label)
    runs = []
    for block, position, config in plan.expand():
        support_set_id = runner.inputs.support_sets[config.decoder].support_set_id
        other = session.environments.other_id(config.decoder)
        runs.append(
            PlannedRun(
                run_key=keys.key(config, support_set_id, block, other),
                config=config,
                support_set_id=support_set_id,
                block=block,
                position=position,
                environment_id=other,
            )
        )
    return CampaignRecord(
        **dict(plan.identity) | keys._asdict(),
        experiment_name=plan.file.experiment_name,
        repetitions=plan.file.repetitions,
        first_repetitions=plan.file.repetitions,
        runs=runs,
        exclusions=excluded,
    )


def _resume(
    record: CampaignRecord, assigned: list[PlannedRun], session: Session
) -> tuple[list[PlannedRun], Evidence | None]:
    """Set this campaign's damaged evidence aside, store its record, and list what is left to do.

    Where there is nothing to do or to change, the evidence comes too, and need not be read again.
    """
    if session.remote:
        session.remote.pull_records(record.campaign_id)
    evidence = load_root(session.root)
    ours = {record.campaign_id, *(run.run_key for run in record.runs)}
    for invalid in evidence.invalid:
        if invalid.path.name.partition("-")[0] not in ours:
            continue
        if invalid.newer:
            raise BenchmarkError(f"{invalid.path}: {invalid.cause}", "upgrade imread-benchmark")
        moved = files.quarantine(invalid.path, session.root.path)
        session.progress.note(f"{invalid.path} is invalid ({invalid.cause}); moved to {moved}")
    known = evidence.campaigns.get(record.campaign_id)
    if known is None or known.repetitions < record.repetitions:
        first = {"first_repetitions": known.first_repetitions if known else record.repetitions}
        known = record.model_copy(update=first).sealed()
        known.write(session.root.campaigns / record.file_name)
    missing = [run for run in assigned if run.run_key not in evidence.bundles]
    is_settled = known is evidence.campaigns.get(record.campaign_id) and not evidence.invalid
    unchanged = evidence if is_settled and not missing else None
    if session.remote:
        session.remote.begin(known, evidence.bundles)
        missing = session.remote.resume(missing)
    return missing, unchanged
