"""What the user asks of `train compare`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import (
    CacheGb,
    LrName,
    PairedWith,
    Scale,
    StepMs,
    number_option,
    path_argument,
)
from imread_benchmark.jobs.options import JobOptions


def _name(metavar: str, help_text: str) -> object:
    return typer.Option(metavar=metavar, help=help_text)


@dataclass(frozen=True, kw_only=True)
class Options(JobOptions):
    COMMAND = "train compare"
    path: Annotated[Path, path_argument("A folder, ZIP, tar, shards or Parquet.", "PATH")] = (
        dataclasses.field()  # required, unlike the inherited one
    )
    model: Annotated[
        str | None,
        _name("NAME", "Of torchvision, or module:function. By default resnet18; pairs, small-sr."),
    ] = None
    device: Annotated[str | None, _name("D", "cpu, cuda or cuda:N. By default any GPU.")] = None
    step_ms: StepMs = None
    batch_size: Annotated[int | None, number_option(1, 65536, "By default 32; on a CPU 8.")] = None
    crop: Annotated[int | None, number_option(1, 14336, "By default 224; for pairs 128.")] = None
    resize: Annotated[
        int | None, number_option(0, 16384, "Resize the shorter side, then crop. 0: only crop.")
    ] = None
    resized: Annotated[
        bool, typer.Option("--resized", help="A random resized crop, as by default.")
    ] = False
    paired_with: PairedWith = None
    lr_name: LrName = None
    scale: Scale = None
    present_decoder: Annotated[
        str | None, _name("NAME", "What you decode with now, if not ImageFolder.")
    ] = None
    present_workers: Annotated[
        int | None, number_option(0, 1024, "What you use now. By default the cores, up to 8.")
    ] = None
    workers: Annotated[list[int], number_option(0, 1024, "Another count to try. Repeatable.")] = (
        dataclasses.field(default_factory=list)
    )
    cache_gb: CacheGb = None
    sample: Annotated[
        int | None, number_option(1, 100_000, "Images to sample: up to 128, or 64 megapixels.")
    ] = None
    blocks: Annotated[int | None, number_option(2, 1000, "Runs of each. By default 4.")] = None
    fresh: Annotated[bool, typer.Option("--fresh", help="Every call measures anew.")] = False
    accept_other_pixels: bool = False

    @property
    def crop_side(self) -> int:
        from imread_benchmark.plans.protocols.storage_supply import DEFAULT_CROP
        from imread_benchmark.plans.protocols.train_step import CLASSIFIER_CROP

        return self.crop or (DEFAULT_CROP if self.paired_with else CLASSIFIER_CROP)
