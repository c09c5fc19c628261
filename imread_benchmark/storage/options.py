"""What the user asks of `storage compare`."""

from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.jobs.options import JobOptions
from imread_benchmark.plans.protocols.storage_supply import DEFAULT_CROP
from imread_benchmark.plans.protocols.train_step import CLASSIFIER_CROP


@dataclass(frozen=True, kw_only=True)
class Options(JobOptions):
    COMMAND = "storage compare"
    blocks: int
    paired_with: Path | None
    options_file: Path | None
    lr_name: str | None
    crop: int | None
    resized: bool
    scale: int | None
    cache: str | None
    disks: list[Path]
    layouts: list[str]
    workers: int | None
    batch_size: int | None

    @property
    def crop_side(self) -> int:
        return self.crop or (CLASSIFIER_CROP if self.resized else DEFAULT_CROP)
