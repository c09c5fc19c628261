"""The parts that the plans of all jobs have in common."""

from collections.abc import Iterable

from imread_benchmark.environments.resources import Resources
from imread_benchmark.execution.preflight import why_not_fork
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.schema import DecoderSection, Matrix, MeasurementSection, PlanFile
from imread_benchmark.protocols.protocol import Protocol, ProtocolSection
from imread_benchmark.protocols.registry import DECODE_MEMORY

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


def short_runs(
    seconds: float, passes: int = 1, support_set_id: str | None = None, *, in_turns: bool = True
) -> MeasurementSection:
    return MeasurementSection(
        schedule="turns" if in_turns else "sequential",
        warmup_passes=0,  # validation has just sent every item the same way
        timed_passes_per_run=passes,
        minimum_timed_seconds=seconds,
        support_set_id=support_set_id,
    )


def quickest(file: PlanFile, resources: Resources, *, forks: bool) -> PlanFile:
    """With each way to save time that suits its runs and this machine."""
    configs, measurement = configurations(file.matrix), file.measurement
    flowing = [c.workers or 0 for c in configs if c.pipeline and c.pipeline.is_cpu_bound]
    # Under a quota, a run with more workers than that would spend the other runs' share of it.
    is_throttled = len(resources.cpus) > resources.cores < max(flowing, default=0)
    changes: dict[str, object] = {"check_timed_pixels": any(not c.pipeline for c in configs)}
    if flowing and measurement.schedule == "turns" and not is_throttled:
        changes["schedule"] = "frozen"
    start = "fork" if forks and not why_not_fork(configs) else "exec"
    return file.model_copy(
        update={
            "measurement": measurement.model_copy(update=changes),
            "execution": file.execution.model_copy(update={"start": start}),
        }
    )


def timeout_for(work_seconds: float) -> int:
    return min(START_SECONDS + round(work_seconds), 86400)
