"""What the user asks of `train compare`."""

from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.jobs.options import JobOptions
from imread_benchmark.plans.protocols.storage_supply import DEFAULT_CROP
from imread_benchmark.plans.protocols.train_step import CLASSIFIER_CROP


@dataclass(frozen=True, kw_only=True)
class Options(JobOptions):
    COMMAND = "train compare"
    path: Path
    paired_with: Path | None
    lr_name: str | None
    scale: int | None
    model: str | None
    device: str | None
    step_ms: float | None
    batch_size: int | None
    crop: int | None
    resize: int | None
    resized: bool
    present_decoder: str | None
    present_workers: int | None
    workers: list[int]
    accept_other_pixels: bool
    cache_gb: float | None

    @property
    def crop_side(self) -> int:
        return self.crop or (DEFAULT_CROP if self.paired_with else CLASSIFIER_CROP)
