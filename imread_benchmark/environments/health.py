"""What on this machine would disturb a measurement, as far as can be seen without one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core.text import plural, size_text
from imread_benchmark.environments.platform import physical_cores
from imread_benchmark.environments.resources import Resources
from imread_benchmark.speedups.system.kernel import kernel_text

_BUSY_CORES = 0.25
_SHARED_MEMORY_BYTES = 2**30
_OPEN_FILES = 4096
_VECTORS = ("avx2", "asimd", "sse2")
"""What libjpeg-turbo uses, the best first."""
_THREAD_VARIABLE = re.compile(r".*THREADS.*|VIPS_CONCURRENCY")
_CODECS_WITH_SIMD = re.compile(r"turbo|mozjpeg|jpegli")


@dataclass(frozen=True)
class Observation:
    name: str
    seen: str
    fix: str | None = None
    """None if all is well."""


def observe_machine(
    resources: Resources, busy_cores: float, system: Path = Path("/")
) -> Iterator[Observation]:
    def read(path: str) -> str | None:
        return kernel_text(system / "sys/devices/system/cpu" / path).strip() or None

    quota, count = resources.cpu_quota, len(resources.cpus)
    seen = f"{plural(count, 'core')}, " + (f"a quota of {quota:g}" if quota else "no quota")
    fix = f"libraries start {count} threads and are throttled: raise it, or use --cpuset-cpus"
    yield Observation("cpu-quota", seen, fix if quota and quota < count else None)

    seen, fix = f"other programs use {busy_cores:.2f} cores", "stop them while you measure"
    yield Observation("load", seen, fix if busy_cores > _BUSY_CORES else None)

    governors = {read(f"cpu{cpu}/cpufreq/scaling_governor") for cpu in resources.cpus}
    names = sorted(filter(None, governors))
    fix = "sudo cpupower frequency-set --governor performance"
    seen = ", ".join(names) or "not shown, as on most VMs"
    yield Observation("governor", seen, fix if set(names) - {"performance"} else None)

    if (off := read("intel_pstate/no_turbo")) is not None:
        is_on, fix = off == "0", "write 1 to /sys/devices/system/cpu/intel_pstate/no_turbo"
    else:
        off = read("cpufreq/boost")
        is_on, fix = off == "1", "write 0 to /sys/devices/system/cpu/cpufreq/boost"
    seen = "not shown" if off is None else "on" if is_on else "off"
    yield Observation("turbo", seen, f"rates drift with the heat: {fix}" if is_on else None)

    cores = physical_cores(resources.cpus, system)
    seen = f"{plural(count, 'thread')} on {plural(cores, 'physical core')}"
    fix = f"over {cores} workers share cores: expect less from them, or use taskset"
    yield Observation("smt", seen, fix if cores < count else None)

    shared, fix = resources.shared_memory, "DataLoader workers need more: docker run --shm-size=4g"
    seen = "none" if shared is None else f"{size_text(shared)} free in /dev/shm"
    is_short = shared is not None and shared < _SHARED_MEMORY_BYTES
    yield Observation("shared-memory", seen, fix if is_short else None)

    limit, fix = resources.open_files, "many workers need more: ulimit -n 65536"
    yield Observation("open-files", f"{limit:,}", fix if limit < _OPEN_FILES else None)

    flags = kernel_text(system / "proc/cpuinfo").split()
    best = next((name for name in _VECTORS if name in flags), None)
    fix = "codecs run slower without AVX2: let the VM see the host's CPU"
    yield Observation("cpu-simd", best or "unknown", fix if best == "sse2" else None)


def observe_software(
    variables: Mapping[str, str], codecs: Mapping[str, str]
) -> Iterator[Observation]:
    threads = [f"{k}={v}" for k, v in sorted(variables.items()) if _THREAD_VARIABLE.fullmatch(k)]
    fix = "they change what a default thread count means: unset them, unless you train with them"
    yield Observation("thread-variables", " ".join(threads) or "none", fix if threads else None)

    forced = sorted(name for name in variables if name.startswith("JSIMD_"))
    plain = [f"{k} has {v}" for k, v in sorted(codecs.items()) if not _CODECS_WITH_SIMD.search(v)]
    if forced:
        seen = f"{', '.join(forced)} limits libjpeg-turbo"
        yield Observation("codec-simd", seen, "unset it")
    elif plain:
        yield Observation("codec-simd", "; ".join(plain), "install a build on libjpeg-turbo")
    else:
        yield Observation("codec-simd", f"by their names, all {len(codecs)} codecs have SIMD")
