"""`doctor`: look at the machine, then compare Pillow with itself to measure the noise."""

import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.progress import Progress
from imread_benchmark.environments.environment import capture_environment
from imread_benchmark.environments.health import Observation, observe_machine, observe_software
from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.statistics import MARGIN_PERCENT, smallest_gap
from imread_benchmark.gate.job import run_gate
from imread_benchmark.gate.options import Gate
from imread_benchmark.gate.regression import GATE_BLOCKS

_LOAD_SECONDS = 1


@dataclass(frozen=True)
class Noise:
    blocks: int
    block_percent: float
    """The standard deviation of one block's ratio."""
    detectable_percent: float
    """The change that a gate of the default length tells from none, four times in five."""
    caught_percent: float
    """The loss of speed that it calls slower as often, at the default margin."""


def observe(worker_python: Path | None) -> list[Observation]:
    resources = Resources.capture()
    shares = psutil.cpu_percent(_LOAD_SECONDS, percpu=True)
    busy = sum(shares[cpu] for cpu in resources.cpus if cpu < len(shares)) / 100
    descriptor = capture_environment(worker_python).descriptor
    software = observe_software(descriptor.variables, descriptor.native_codecs)
    return [*observe_machine(resources, busy), *software]


def measure_noise(path: Path | None, python: Path | None, blocks: int, progress: Progress) -> Noise:
    with TemporaryDirectory() as scratch:
        gate = Gate(path=path, baseline_python=python, candidate_python=python, blocks=blocks)
        [cell] = run_gate(gate, Path(scratch), progress).cells
    if not cell.timing or cell.timing.noise is None:
        raise BenchmarkError(f"Pillow against itself: {cell.cause}", "fix that, and try again")
    kept = math.exp(-smallest_gap(cell.timing.noise, GATE_BLOCKS))
    caught = 100 - (100 - MARGIN_PERCENT) * kept
    return Noise(blocks, 100 * cell.timing.noise, 100 * (1 - kept), caught)
