"""The parts that the plans of all jobs have in common."""

from collections.abc import Iterable

from imread_benchmark.plans.schema import DecoderSection, Matrix, MeasurementSection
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


def timeout_for(work_seconds: float) -> int:
    return min(START_SECONDS + round(work_seconds), 86400)
