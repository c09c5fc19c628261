"""Whether a plan fits a machine that does not exist yet, and about how long it would take."""

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import size_text
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.environments.resources import Resources
from imread_benchmark.fleet.gcp.machines import Machine
from imread_benchmark.fleet.gcp.snapshot import Snapshot
from imread_benchmark.measure.preflight import Preflight
from imread_benchmark.pipeline.memory import WorkloadSize
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.plan import Plan

OPEN_FILES = 65536
"""What the startup script sets."""
_USABLE_MEMORY = 0.95
_SYSTEM_BYTES = 25 * 2**30
"""The image, the environment, its archive and uv's cache."""
_PIXELS_A_SECOND = 100e6
_IMPORT_SECONDS, _HEAVY_IMPORT_SECONDS, _UPLOAD_SECONDS, _SETUP_SECONDS = 0.5, 5, 1.5, 600


def check_fits(plan: Plan, size: WorkloadSize, machine: Machine, disk_gb: int) -> None:
    if machine.cpus and machine.memory:
        memory = int(_USABLE_MEMORY * machine.memory)
        resources = Resources(tuple(range(machine.cpus)), None, memory, memory // 2, OPEN_FILES)
        fraction = plan.file.execution.maximum_memory_fraction
        modules = frozenset({"torch", "torchvision", "cv2", "lmdb"})
        try:
            Preflight(resources, fraction, size, "fork", modules).check(plan)
        except InputError as error:
            raise InputError(f"on {machine.name}: {error}") from error
    items = plan.package.items().values()
    if (needed := _SYSTEM_BYTES + sum(item.size for item in items)) > disk_gb * 2**30:
        message = f"the system and the package need about {size_text(needed)} of the boot disk"
        raise InputError(message, f"give --boot-disk-gb {needed // 2**30 + 1} or more")


def check_runs_on_a_vm(plan: Plan, snapshot: Snapshot) -> None:
    for name in plan.file.matrix.decoders:
        adapter = load_adapter(name)
        if extra := snapshot.extra_with(adapter.contract.distribution):
            groups = ", ".join(snapshot.project.groups)
            fix = f"launch it with --groups {extra}, or take it out of the plan"
            raise InputError(f"{plan.path}: {name} is not in the groups {groups}", fix)
        if (package := adapter.entry_point.dist) and not snapshot.locks(package.name):
            cause = f"the adapter of {name} is not in uv.lock, so no VM would have it"
            fix = "add its package to an extra with `uv add --optional`"
            raise InputError(f"{plan.path}: {cause}", fix)
    if any(config.on_disk and config.on_disk.disk for config in plan.configurations):
        raise InputError(f"{plan.path}: names a disk", "a VM has only one: leave out disks")


def estimated_hours(plan: Plan, size: WorkloadSize, machine: Machine) -> float:
    """Rough: every decoder is taken to decode 100 megapixels a second on each core."""
    measurement = plan.file.measurement
    traversal = sum(size.pixel_counts) / _PIXELS_A_SECOND

    def run_seconds(config: Configuration) -> float:
        once = traversal / max(1, min(config.workers or 1, machine.cpus or 1))
        repeated = once * plan.dataset.logical_repeat_factor
        timed = measurement.timed_passes_per_run * max(repeated, measurement.minimum_timed_seconds)
        heavy = config.pipeline or load_adapter(config.decoder).contract.is_heavy
        # A worker that is not forked imports again, and is sent a copy of the items.
        forks = config.pipeline and config.pipeline.engine.forks("fork")
        starts = 1 if forks else 1 + config.worker_processes
        start = starts * (_HEAVY_IMPORT_SECONDS if heavy else _IMPORT_SECONDS)
        return start + once + measurement.warmup_passes * repeated + timed + _UPLOAD_SECONDS

    audits = 2 * traversal * max(1, len(plan.file.matrix.decoders) / (machine.cpus or 1))
    runs = plan.file.repetitions * sum(map(run_seconds, plan.configurations))
    return (_SETUP_SECONDS + audits + runs) / 3600
