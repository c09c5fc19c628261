"""`gate`: audit a baseline and a candidate afresh, then have them take turns in fresh blocks."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError, if_interrupted
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural, printable
from imread_benchmark.datasets.open_path import check_source
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import (
    REFERENCE,
    environment_of,
    in_environment,
    load_adapter,
)
from imread_benchmark.environments.interpreter import Interpreter
from imread_benchmark.evidence.diagnostics import diagnose
from imread_benchmark.gate.agreement import lost_files, other_pixels
from imread_benchmark.gate.options import Gate
from imread_benchmark.gate.regression import GATE_BLOCKS, GATE_LOOK, Fault, Judgement, Timing
from imread_benchmark.jobs.job import Job
from imread_benchmark.jobs.plan_parts import START_SECONDS, matrix_for, short_runs, timeout_for
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.measure.audit.sets import accepted, check_reference, exclusions, shortfall
from imread_benchmark.measure.coordinator import Outcome
from imread_benchmark.measure.session import open_session
from imread_benchmark.plans.schema import ExecutionSection, PlanFile

CANDIDATE = "candidate"
_SAMPLE = (64, 16_000_000)
"""Files and pixels. Time is better spent on more processes than on more images."""
_RUN_SECONDS = 0.3
"""A shorter run meets too few of the calls in which a decoder does work that it seldom does."""
_SLOWEST_PIXELS_PER_SECOND = 1e6
_OF_NO_USE = {"page-faults", "wide-interval", "outlier", "one-block", "no-turns"}
"""Warnings about ratios to Pillow, or about what the verdict says."""


class Pair(NamedTuple):
    baseline: str
    candidate: str

    def __str__(self) -> str:
        same = self.candidate == in_environment(self.baseline, CANDIDATE)
        return self.baseline if same else f"{self.candidate} against {self.baseline}"


@if_interrupted("a new gate starts afresh")
def run_gate(gate: Gate, output: Path, progress: Progress) -> Judgement:
    pairs, judgement = _pairs(gate), Judgement(gate.margin)
    if gate.path:
        check_source(gate.path)
    old = Interpreter.find(gate.baseline_python, "--baseline-python").python
    new = Interpreter.find(gate.candidate_python, "--candidate-python").python
    with open_session(output, progress, worker_python=old, audits_afresh=True) as session:
        session.environments.add({CANDIDATE: new}, "--candidate-python")
        sides = (session.environments.of(name).descriptor for name in pairs[0])
        judgement.note_differences(*sides)
        names = sorted({name for pair in pairs for name in pair})
        # A parent of torch would serve one side in every block, and its luck pass for a change.
        forks = not any(load_adapter(name).contract.imports_torch for name in names)
        job = Job(session, forks=forks, label=uuid.uuid4().hex)
        sample = job.sample_files(gate, _SAMPLE)
        workload = sample.workload
        for error in sample.draw.source.damaged.values():
            judgement.warnings.append(Advice("input", path_text(error.message), ""))
        audits = session.audit(workload, names, START_SECONDS, session.preflight(workload.size))
        check_reference(workload, audits)
        for pair in pairs:
            if audits[pair.baseline].source == audits[pair.candidate].source:
                judgement.warnings += _sameness(pair, differs=bool(judgement.differences))
        faults = {pair: _fault(gate, pair, workload, audits) for pair in pairs}
        judgement.found = {str(pair): fault for pair, fault in faults.items() if fault}
        # A campaign has one support set, and no pair may lose files to another's refusals.
        alike: dict[frozenset[str], list[Pair]] = {}
        for pair in (pair for pair, fault in faults.items() if not fault):
            alike.setdefault(frozenset(accepted(audits, pair)), []).append(pair)
            judgement.warnings += _untimed(pair, workload, audits)
        plans = {tuple(group): _plan(gate, group, workload, new) for group in alike.values()}
        _measure(job, plans, judgement)
    return judgement


def _measure(job: Job, plans: dict[tuple[Pair, ...], PlanFile], judgement: Judgement) -> None:
    """A plan with a look goes on from there only for want of a verdict."""
    outcomes = {pairs: job.measure("gate", plan) for pairs, plan in plans.items()}
    found = {str(pair): _timing(pair, outcomes[pairs]) for pairs in plans for pair in pairs}
    cells = Judgement(judgement.margin_percent, found).cells
    unsure = {cell.subject for cell in cells if cell.verdict == "inconclusive"}
    for pairs, plan in plans.items():
        if plan.measurement.looks and unsure & set(map(str, pairs)):
            longer = plan.model_copy(update={"repetitions": GATE_BLOCKS})
            outcomes[pairs] = job.measure("gate", longer)
        _judge(pairs, outcomes[pairs], judgement)


def _judge(pairs: Sequence[Pair], outcome: Outcome, judgement: Judgement) -> None:
    for pair in pairs:
        judgement.found[str(pair)] = found = _timing(pair, outcome)
        if isinstance(found, Timing) and found.candidate.missed_turns(found.baseline):
            message = f"The sides of {pair} did not take turns, so the machine's drift is in this."
            advice = "Free some memory, or stop the decoder's threads from spinning while it waits."
            judgement.warnings.append(Advice("no-turns", message, advice))
    warnings = diagnose(outcome.record, outcome.rows)
    judgement.warnings += [warning for warning in warnings if warning.kind not in _OF_NO_USE]


def _untimed(pair: Pair, workload: Workload, audits: dict[str, Audit]) -> list[Advice]:
    if not (excluded := exclusions(workload, audits, pair)):
        return []
    first, count = excluded[0], len({entry.path for entry in excluded})
    message = (
        f"For {pair}, {count} of {plural(len(workload.entries), 'sampled file')} could not be "
        f"timed ({printable(first.path)}: {first.reason})."
    )
    return [Advice("untimed-files", message, "The verdict says nothing of such files.")]


def _pairs(gate: Gate) -> list[Pair]:
    """Given an interpreter, each decoder meets itself. If not, the others meet the first."""
    names = list(dict.fromkeys(load_adapter(name).name for name in gate.decoders or [REFERENCE]))
    for name in filter(environment_of, names):
        raise InputError(f"--decoder {name}: a gate names its environments", "leave out the @")
    if gate.baseline_python or gate.candidate_python or not names[1:]:
        return [Pair(name, in_environment(name, CANDIDATE)) for name in names]
    return [Pair(names[0], name) for name in names[1:]]


def _sameness(pair: Pair, *, differs: bool) -> list[Advice]:
    """Of two sides that imported one file, as PYTHONPATH or an editable install makes them."""
    if not environment_of(pair.candidate):
        return []
    if differs:
        message = f"Both sides import {pair} from the same file; only their environments differ."
        advice = "To compare two versions of it, install each, and keep it off PYTHONPATH."
        return [Advice("same-file", message, advice)]
    message = f"Both sides are the same {pair} in like environments, so this shows only the noise."
    advice = "Give --baseline-python and --candidate-python, with a version each, or two --decoder."
    return [Advice("same-sides", message, advice)]


def _fault(gate: Gate, pair: Pair, workload: Workload, audits: dict[str, Audit]) -> Fault | None:
    """A baseline that does not work, or a candidate that is not installed, is bad input."""
    old, new = audits[pair.baseline], audits[pair.candidate]
    if old.defect:
        raise InputError(f"the baseline, {pair.baseline}, {old.defect.cause}", old.defect.fix)
    if cause := shortfall(workload, audits, pair.baseline):
        raise InputError(f"the baseline, {pair.baseline}, {cause}", "give images that it reads")
    if new.defect and new.defect.kind == "unavailable":
        raise InputError(f"the candidate, {pair.candidate}, {new.defect.cause}", new.defect.fix)
    if new.defect:
        return Fault("failed", f"it {new.defect.cause}")
    excluded = exclusions(workload, audits, pair)
    lost = lost_files(excluded, pair.candidate, excluded, pair.baseline)
    return lost or (None if gate.accept_other_pixels else other_pixels(new, old, workload.names))


def _plan(gate: Gate, pairs: list[Pair], workload: Workload, python: Path) -> PlanFile:
    seconds = sum(workload.size.pixel_counts) / _SLOWEST_PIXELS_PER_SECOND
    looks = () if gate.blocks else (GATE_LOOK,)
    return PlanFile(
        experiment_name="gate",
        seed=gate.seed,
        repetitions=gate.blocks or GATE_LOOK,
        environments={CANDIDATE: path_text(python)} if environment_of(pairs[0].candidate) else None,
        matrix=matrix_for({name for pair in pairs for name in pair}),
        measurement=short_runs(_RUN_SECONDS).model_copy(update={"looks": looks}),
        execution=ExecutionSection(run_timeout_seconds=timeout_for(seconds)),
    )


def _timing(pair: Pair, outcome: Outcome) -> Timing | Fault:
    causes = {failed.run.config.decoder: failed.cause or failed.state for failed in outcome.failed}
    if pair.baseline in causes:
        return Fault("not-comparable", f"a run of the baseline failed: {causes[pair.baseline]}")
    if pair.candidate in causes:
        return Fault("failed", f"a run failed: {causes[pair.candidate]}")
    cells = {row.cell.config.decoder: row.cell for row in outcome.rows}
    old, new = cells[pair.baseline], cells[pair.candidate]
    ratio = new.ratio_to(old)
    assert ratio  # they have one support set
    return Timing(old, new, ratio)
