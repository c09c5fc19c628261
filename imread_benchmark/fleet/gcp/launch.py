"""Check everything that can be checked, and only then make the VMs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.transfer import open_published
from imread_benchmark.decoders.registry import decoder_names, load_adapters
from imread_benchmark.fleet.assignment import Assignment, travelling_plan
from imread_benchmark.fleet.gcp import sizing
from imread_benchmark.fleet.gcp.compute import Compute, NoCapacityError, NoQuotaError
from imread_benchmark.fleet.gcp.machines import Machine, region_of
from imread_benchmark.fleet.gcp.records import Launch, new_name
from imread_benchmark.fleet.gcp.request import LONGEST_HOURS, Shape, Vm
from imread_benchmark.fleet.gcp.snapshot import Snapshot, take_snapshot
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.stores.gcs import GcsStore
from imread_benchmark.stores.store import check_key
from imread_benchmark.stores.uri import open_store

_SPARE_HOURS, _SPARE_FACTOR = 1, 3
_WORD = re.compile(r"[a-z0-9][-a-z0-9.:@_]{0,199}")


@dataclass(frozen=True)
class LaunchOptions:
    """What the user asks of `gcp launch`."""

    plan: Path
    project_root: Path
    groups: list[str]
    dataset_store: str
    dataset_descriptor: str
    results_store: str
    environment_store: str
    machine_types: list[str]
    zones: list[str]
    max_hours: float | None
    shape: Shape


@dataclass(frozen=True)
class Prepared:
    vm: Vm
    launch: Launch
    estimated_hours: float


def prepare(
    order: LaunchOptions, describe: Callable[[Machine], Machine] | None, progress: Progress
) -> list[Prepared]:
    """Only reads. Without `describe` it is a dry run, offline if the package is here."""
    datasets, results, environments = (
        _bucket(uri) for uri in (order.dataset_store, order.results_store, order.environment_store)
    )
    _check_words(order.shape)
    key = check_key(order.dataset_descriptor.removeprefix(datasets.where("")))
    machines = [Machine.named(name) for name in dict.fromkeys(order.machine_types)]
    snapshot = take_snapshot(order.project_root, [*order.groups, "gcp"])
    with TemporaryDirectory() as scratch:
        local = None if describe else _local_plan(order.plan, key)
        plan = local or read_plan(order.plan, open_published(key, datasets, Path(scratch)).path)
        for warning in (*snapshot.warnings, *plan.warnings):
            progress.note(f"warning: {warning}")
        sizing.check_runs_on_a_vm(plan, snapshot)
        size = plan.package.workload(plan.dataset.workload_id).size
        machines = list(map(describe, machines)) if describe else machines
        for machine in machines:
            sizing.check_fits(plan, size, machine, order.shape.boot_disk_gb)
            snapshot.uv_wheel(machine.architecture)
            if describe:
                machine.zones_to_try(order.zones)
    assignment = Assignment(
        plan=travelling_plan(plan),
        dataset_store=datasets.uri,
        dataset_descriptor=key,
        results_store=results.uri,
        runner_revision=snapshot.revision,
    )
    prepared = []
    for machine in machines:
        hours = sizing.estimated_hours(plan, size, machine)
        most = order.max_hours or min(_SPARE_HOURS + _SPARE_FACTOR * hours, LONGEST_HOURS)
        vm = Vm(new_name(machine.name), machine, order.shape, most, snapshot, environments, results)
        prepared.append(Prepared(vm, _launch(assignment, plan, vm, snapshot), hours))
    return prepared


def upload(prepared: list[Prepared]) -> None:
    """Which shows too that both stores can be written to."""
    first = prepared[0].vm
    first.sources.check_writable()
    first.sources.put(first.snapshot.key, first.snapshot.archive)
    first.results.check_writable()
    for each in prepared:
        each.vm.folder.begin(each.launch)


def create(vm: Vm, named_zones: list[str], compute: Compute, progress: Progress) -> str:
    """Returns the zone. Only a clear refusal leads to another, so there is never a second VM."""
    zones = vm.machine.zones_to_try(named_zones)
    while True:
        zone = zones.pop(0)
        progress.stage(f"making {vm.name} in {zone}")
        try:
            compute.insert(zone, vm.instance(zone))
        except (NoCapacityError, NoQuotaError) as error:
            if isinstance(error, NoQuotaError):
                zones = [other for other in zones if region_of(other) != region_of(zone)]
            if not zones:
                raise
            progress.note(error.message)
        else:
            return zone


def _launch(assignment: Assignment, plan: Plan, vm: Vm, snapshot: Snapshot) -> Launch:
    # By the groups, not the plan: the codecs are in the environment's ID, which later stages share.
    contracts = [each.contract for each in load_adapters(decoder_names())[0]]
    libraries = [each.system_library for each in contracts if snapshot.brings(each.distribution)]
    return Launch(
        assignment=assignment,
        environment_store=vm.sources.uri,
        groups=list(snapshot.project.groups),
        machine_type=vm.machine.name,
        run_count=plan.run_count,
        needs_libturbojpeg=any("libturbojpeg" in (each or "") for each in libraries),
    )


def _bucket(uri: str) -> GcsStore:
    if not isinstance(store := open_store(uri), GcsStore):
        raise InputError(
            f"{uri}: a VM cannot reach this machine's folders", "give gs://BUCKET/PREFIX"
        )
    return store


def _check_words(shape: Shape) -> None:
    flags = ("--project", "--service-account", "--subnetwork")
    for flag, word in zip(
        flags, (shape.project, shape.service_account, shape.subnetwork), strict=True
    ):
        if word is not None and not _WORD.fullmatch(word):
            raise InputError(f"{flag} '{word}': not a name in Google Cloud", "give its ID")


def _local_plan(path: Path, key: str) -> Plan | None:
    try:
        plan = read_plan(path)
    except InputError:
        return None  # with the store's package, it is read again
    return plan if plan.package.descriptor.package_id in key.split("/") else None
