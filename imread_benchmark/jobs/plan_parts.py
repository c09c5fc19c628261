"""The parts that the plans of all jobs have in common."""

from collections.abc import Iterable
from statistics import fmean

from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.environments.resources import Resources
from imread_benchmark.measure.preflight import why_not_fork
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.protocols.protocol import Protocol, ProtocolSection
from imread_benchmark.plans.protocols.registry import DECODE_MEMORY
from imread_benchmark.plans.schema import DecoderSection, Matrix, MeasurementSection, PlanFile

START_SECONDS = 180
"""What a process may take to start, before any work."""


def matrix_for(
    decoders: Iterable[str],
    protocol: Protocol = DECODE_MEMORY,
    section: ProtocolSection | None = None,
) -> Matrix:
    return Matrix(
        decoders=dict.fromkeys(sorted(decoders), DecoderSection()),
        protocols={protocol.name: section or ProtocolSection()},
    )


def short_runs(seconds: float, passes: int = 1) -> MeasurementSection:
    return MeasurementSection(
        schedule="turns",
        warmup_passes=0,  # validation has just sent every item the same way
        timed_passes_per_run=passes,
        minimum_timed_seconds=seconds,
    )


def quickest(
    file: PlanFile, resources: Resources, *, forks: bool, frozen_seconds: float | None
) -> PlanFile:
    """With each way to save time that suits its runs and this machine.

    Under frozen turns, one pass of `frozen_seconds` replaces the plan's passes.
    """
    configs = configurations(file.matrix)
    changes: dict[str, object] = {"check_timed_pixels": any(not c.pipeline for c in configs)}
    if frozen_seconds and all(_may_freeze(config, resources) for config in configs):
        changes = {"timed_passes_per_run": 1, "minimum_timed_seconds": frozen_seconds}
        changes["schedule"] = "frozen"
    start = "fork" if forks and not why_not_fork(configs) else "exec"
    return file.model_copy(
        update={
            "measurement": file.measurement.model_copy(update=changes),
            "execution": file.execution.model_copy(update={"start": start}),
        }
    )


def _may_freeze(config: Configuration, resources: Resources) -> bool:
    # Another's decoder may wait for a GPU or a server, which go on while it is stopped.
    is_known = load_adapter(config.decoder).is_built_in
    # A run with more workers than a CPU quota allows would spend the other runs' share of it.
    exceeds_quota = len(resources.cpus) > resources.cores < (config.workers or 0)
    return config.can_be_frozen and is_known and not exceeds_quota


def timeout_for(work_seconds: float) -> int:
    return min(START_SECONDS + round(work_seconds), 86400)


def batch_within(most_pixels: float, largest: int, pixel_counts: Iterable[int]) -> int:
    """Halve a batch until that many average images have at most those pixels."""
    size, pixels = largest, fmean(pixel_counts)
    while size > 1 and size * pixels > most_pixels:
        size //= 2
    return size
