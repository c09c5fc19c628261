"""What the user asks of `run`."""

from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.jobs.options import JobOptions


@dataclass(frozen=True, kw_only=True)
class Options(JobOptions):
    COMMAND = "run"
    decoders: list[str]
    workers: list[int]
    environments: dict[str, Path]
    batch_size: int | None
    crop: int
    decode_only: bool
    keeps_all: bool
