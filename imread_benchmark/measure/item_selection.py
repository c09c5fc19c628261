"""Decide which items each decoder of a plan is timed on, or stop the plan before any timing."""

import contextlib
from collections.abc import Mapping

from imread_benchmark.core.documents import DocumentError
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.text import printable
from imread_benchmark.datasets.package import Workload
from imread_benchmark.decoders.registry import REFERENCE, load_adapter
from imread_benchmark.evidence.reader import load_support_set
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.support_set import Exclusion, SupportSet
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.measure.audit.audit_cache import try_decoders
from imread_benchmark.measure.audit.decode_check import Defect
from imread_benchmark.measure.audit.sets import accepted, check_reference, shortfall, support_set
from imread_benchmark.measure.session import Session
from imread_benchmark.pipeline.memory import WorkloadSize
from imread_benchmark.plans.plan import Plan


def timed_size(plan: Plan, workload: Workload, root: ArtifactRoot) -> WorkloadSize:
    """The most that a run may load: the set that the plan names, or else the whole workload."""
    if support_set_id := plan.file.measurement.support_set_id:
        with contextlib.suppress(DocumentError):  # pin_support_sets reports it
            named = load_support_set(root, support_set_id)
            if named.manifest_id == workload.manifest_id:
                return workload.size_of(named.item_ids)
    return workload.size


def check_installed(plan: Plan, session: Session) -> None:
    """Name the missing decoders now. Auditing the others first could take an hour."""
    environment, names = session.environment, plan.file.matrix.decoders
    # An earlier audit will do where the environment's ID holds the codec, and so changes with it.
    versioned = names.keys() & environment.descriptor.native_codecs
    audited = {name for name in versioned if session.audits.is_known(plan.dataset, name)}
    adapters = [load_adapter(name) for name in names if name in environment.doubtful - audited]
    trials = try_decoders(adapters, environment.interpreter, session.resources.cores)
    faults = [
        f"{adapter.name} {trial.cause}\n  {trial.fix}"
        for adapter, trial in zip(adapters, trials, strict=True)
        if isinstance(trial, Defect) and trial.kind == "unavailable"
    ]
    _refuse(plan, faults)


def _refuse(plan: Plan, faults: list[str]) -> None:
    if faults:
        raise BenchmarkError("\nerror: ".join(f"{plan.path}: {fault}" for fault in faults))


def pin_support_sets(
    plan: Plan,
    workload: Workload,
    audits: Mapping[str, Audit],
    root: ArtifactRoot,
    unsuitable: Mapping[str, Exclusion],
) -> dict[str, SupportSet]:
    """Each decoder's set, stored in the root. One that keeps crashing does not shrink any."""
    check_reference(workload, audits)
    measurement, decoders = plan.file.measurement, list(plan.file.matrix.decoders)
    common = measurement.support_policy == "common"
    working = [name for name in decoders if not audits[name].defect]
    faults = [
        f"{name} {defect.cause}\n  {defect.fix}"
        for name in decoders
        if (defect := audits[name].defect) and defect.kind != "crashed"
    ]
    for name in working:
        cause = shortfall(workload, audits, name)
        if cause and (common or not accepted(audits, [name])) and not measurement.support_set_id:
            faults.append(f"{name} {cause}\n  take it out of the plan")
    _refuse(plan, faults)
    readable = {
        name: accepted(audits, [name] if name in working else []).difference(unsuitable)
        for name in decoders
    }
    shared = accepted(audits, working).difference(unsuitable)
    if unsuitable and not all(readable.values()):
        raise _unsuited(plan, "no image suits it", next(iter(unsuitable.values())))
    if measurement.support_set_id:
        named = _named_set(plan, measurement.support_set_id, workload, shared, root)
        _check_covers(plan, named, workload, {name: audits[name] for name in (REFERENCE, *working)})
        for item_id in unsuitable.keys() & named.item_ids:
            raise _unsuited(plan, "its support set does not suit it", unsuitable[item_id])
        sets = dict.fromkeys(decoders, named)
    elif common and not shared:
        message = f"{plan.path}: no file is read by all of {', '.join(working)}"
        raise BenchmarkError(message, "name fewer decoders, or use support_policy: operational")
    elif common:
        sets = dict.fromkeys(decoders, support_set(workload, shared))
    else:
        sets = {name: support_set(workload, readable[name]) for name in decoders}
    for chosen in sets.values():
        root.pin(root.support_set(chosen.support_set_id), chosen)
    return sets


def _unsuited(plan: Plan, cause: str, example: Exclusion) -> InputError:
    message = f"{plan.path}: {cause} ({printable(example.path)}: {example.reason})"
    return InputError(message, "check the crop, the scale and the names of the LR images")


def _named_set(
    plan: Plan, support_set_id: str, workload: Workload, shared: set[str], root: ArtifactRoot
) -> SupportSet:
    if shared and (common := support_set(workload, shared)).support_set_id == support_set_id:
        return common
    try:
        return load_support_set(root, support_set_id)
    except DocumentError as error:
        message = f"{plan.path}: the support set that it names is not here: {error.message}"
        raise DocumentError(message, "copy it from the artifact root that pinned it") from error


def _check_covers(
    plan: Plan, named: SupportSet, workload: Workload, audits: Mapping[str, Audit]
) -> None:
    fix = "remove measurement.support_set_id, or the decoder"
    if named.manifest_id != workload.manifest_id:
        raise BenchmarkError(f"{plan.path}: its support set belongs to another workload", fix)
    for name, audit in audits.items():
        for item_id in named.item_ids:
            if (finding := audit.findings[item_id]).status != "ok":
                file = printable(workload.names[item_id])
                cause = f"{name} fails on {file} of the support set: {finding.detail}"
                raise BenchmarkError(f"{plan.path}: {cause}", fix)
