"""Check everything that can be checked, and only then make the VMs."""

import re
from collections.abc import Callable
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
from imread_benchmark.fleet.gcp.request import LaunchOptions, Vm
from imread_benchmark.fleet.gcp.snapshot import Snapshot, take_snapshot
from imread_benchmark.plans.plan import Plan
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.stores.gcs import GcsStore
from imread_benchmark.stores.store import check_key
from imread_benchmark.stores.uri import open_store

_WORD = re.compile(r"[a-z0-9][-a-z0-9.:@_]{0,199}")


def prepare(
    options: LaunchOptions, describe: Callable[[Machine], Machine] | None, progress: Progress
) -> list[Vm]:
    """Only reads. Without `describe` it is a dry run, offline if the package is here."""
    datasets, results, environments = (
        _bucket(uri)
        for uri in (options.dataset_store, options.results_store, options.environment_store)
    )
    _check_words(options)
    key = check_key(options.dataset_descriptor.removeprefix(datasets.where("")))
    machines = [Machine.named(name) for name in dict.fromkeys(options.machine_types)]
    snapshot = take_snapshot(options.project_root, [*options.groups, "gcp"])
    with TemporaryDirectory() as scratch:
        local = None if describe else _local_plan(options.plan, key)
        plan = local or read_plan(options.plan, open_published(key, datasets, Path(scratch)).path)
        for warning in (*snapshot.warnings, *plan.warnings):
            progress.note(f"warning: {warning}")
        sizing.check_runs_on_a_vm(plan, snapshot)
        size = plan.package.workload(plan.dataset.workload_id).size
        machines = list(map(describe, machines)) if describe else machines
        for machine in machines:
            sizing.check_fits(plan, size, machine, options.boot_disk_gb)
            snapshot.uv_wheel(machine.architecture)
            if describe:
                machine.zones_to_try(options.zones)
    assignment = Assignment(
        plan=travelling_plan(plan),
        dataset_store=datasets.uri,
        dataset_descriptor=key,
        results_store=results.uri,
        runner_revision=snapshot.revision,
    )
    vms = []
    for machine in machines:
        launch = Launch(
            assignment=assignment,
            environment_store=environments.uri,
            groups=list(snapshot.project.groups),
            machine_type=machine.name,
            run_count=plan.run_count,
            needs_libturbojpeg=_needs_libturbojpeg(snapshot),
        )
        name, hours = new_name(machine.name), sizing.estimated_hours(plan, size, machine)
        vms.append(Vm(name, machine, options, launch, hours, snapshot, environments, results))
    return vms


def upload(vms: list[Vm]) -> None:
    """Which shows too that both stores can be written to."""
    first = vms[0]
    first.sources.check_writable()
    first.sources.put(first.snapshot.key, first.snapshot.archive)
    first.results.check_writable()
    for vm in vms:
        vm.folder.begin(vm.launch)


def create(vm: Vm, compute: Compute, progress: Progress) -> str:
    """Returns the zone. Only a clear refusal leads to another, so there is never a second VM."""
    zones = vm.machine.zones_to_try(vm.options.zones)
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


def _needs_libturbojpeg(snapshot: Snapshot) -> bool:
    # By the groups, not the plan: the codecs are in the environment's ID, which later stages share.
    contracts = [adapter.contract for adapter in load_adapters(decoder_names())[0]]
    needing = (c for c in contracts if "libturbojpeg" in (c.system_library or ""))
    return any(snapshot.brings(contract.distribution) for contract in needing)


def _bucket(uri: str) -> GcsStore:
    if not isinstance(store := open_store(uri), GcsStore):
        raise InputError(
            f"{uri}: a VM cannot reach this machine's folders", "give gs://BUCKET/PREFIX"
        )
    return store


def _check_words(options: LaunchOptions) -> None:
    for flag, word in (
        ("--project", options.project),
        ("--service-account", options.service_account),
        ("--subnetwork", options.subnetwork),
    ):
        if word is not None and not _WORD.fullmatch(word):
            raise InputError(f"{flag} '{word}': not a name in Google Cloud", "give its ID")


def _local_plan(path: Path, key: str) -> Plan | None:
    try:
        plan = read_plan(path)
    except InputError:
        return None  # with the store's package, it is read again
    return plan if plan.package.descriptor.package_id in key.split("/") else None
