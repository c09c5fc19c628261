"""The platform descriptor: the kind of machine, so that like machines share one ID."""

import os
import platform
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from imread_benchmark.core.documents import Document, Id, Record, read_document
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import make_id
from imread_benchmark.environments.resources import Resources
from imread_benchmark.speedups.system.kernel import kernel_text

HOST = "IMREAD_BENCHMARK_HOST"


class PlatformFacts(Record):
    """Every field here is part of the ID."""

    cpu: str
    architecture: str
    usable_cores: int
    physical_cores: int
    cpu_quota: float | None
    memory_gib: int
    os_family: str
    machine_type: str

    def projection(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in PlatformFacts.model_fields}


class PlatformDescriptor(Document, PlatformFacts):
    kind: Literal["platform"] = "platform"
    platform_id: Id
    # Provenance, outside the ID.
    host: str
    kernel: str
    cpus: list[int]
    location: str
    cloud_provider: str

    @model_validator(mode="after")
    def _id_follows(self) -> Self:
        if self.platform_id != make_id("platform", self.projection()):
            raise ValueError("platform_id does not follow from the contents")
        return self


def capture_platform(
    machine_type: str = "local", location: str = "local", cloud_provider: str = "local"
) -> PlatformDescriptor:
    resources = Resources.capture()
    facts = PlatformFacts(
        cpu=_cpu_model(),
        architecture=platform.machine(),
        usable_cores=len(resources.cpus),
        physical_cores=physical_cores(resources.cpus),
        cpu_quota=resources.cpu_quota and round(resources.cpu_quota, 2),
        memory_gib=round(resources.memory / 2**30),
        os_family=platform.system().lower(),
        machine_type=machine_type,
    )
    return PlatformDescriptor(
        **dict(facts),
        platform_id=make_id("platform", facts.projection()),
        host=os.environ.get(HOST) or platform.node(),
        kernel=platform.release(),
        cpus=list(resources.cpus),
        location=location,
        cloud_provider=cloud_provider,
    )


def name_host_by_boot() -> None:
    """Nodes may share a name, and a VM may restart on other hardware. Neither is one host."""
    if boot := kernel_text(Path("/proc/sys/kernel/random/boot_id")):
        os.environ.setdefault(HOST, f"{platform.node()}-{boot[:8]}")


def confirm_platform(path: Path) -> PlatformDescriptor:
    """This machine under the descriptor's labels, if it is the machine described."""
    fix = "capture it again here, with `imread-benchmark platform capture`"
    given = read_document(PlatformDescriptor, path, fix)
    actual = capture_platform(given.machine_type, given.location, given.cloud_provider)
    if changes := differences(given.projection(), actual.projection()):
        raise InputError(f"{path}: describes another machine: {changes}", fix)
    return actual


def differences(given: dict[str, object], actual: dict[str, object]) -> str:
    changed = [
        f"{key} is {actual.get(key)} here, not {given.get(key)}"
        for key in sorted(given | actual)
        if given.get(key) != actual.get(key)
    ]
    return "; ".join(changed[:5]) + (f"; and {len(changed) - 5} more" if len(changed) > 5 else "")


def physical_cores(cpus: tuple[int, ...], system: Path = Path("/")) -> int:
    """Two threads of one core are another machine than two cores."""
    path = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({kernel_text(system / path.format(cpu)) or cpu for cpu in cpus})


def _cpu_model() -> str:
    fields: dict[str, str] = {}
    for line in kernel_text(Path("/proc/cpuinfo")).splitlines():
        key, _, value = line.partition(":")
        fields.setdefault(key.strip(), value.strip())
    # Hypervisors give whole generations one name, and Arm has none: the numbers tell them apart.
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    numbers = ", ".join(f"{key} {fields[key]}" for key in keys if key in fields)
    name = fields.get("model name") or platform.processor() or platform.machine()
    return f"{name} ({numbers})" if numbers else name
