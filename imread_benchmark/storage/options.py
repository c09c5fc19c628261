"""What the user asks of `storage compare`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import (
    LrName,
    PairedWith,
    Scale,
    choice_option,
    number_option,
    path_argument,
    path_option,
)
from imread_benchmark.jobs.options import JobOptions
from imread_benchmark.layouts.layout import Tiling, layouts

_LAYOUTS = layouts(Tiling())


@dataclass(frozen=True, kw_only=True)
class Options(JobOptions):
    COMMAND = "storage compare"
    path: Annotated[
        Path | None,
        path_argument(
            "A folder, ZIP, tar, LMDB, shards or Parquet. Without it, the 50-pair exercise.",
            "[PATH]",
        ),
    ] = None
    paired_with: PairedWith = None
    options_file: Annotated[
        Path | None, path_option("A trainer's YAML, JSON or TOML.", "FILE", "--options")
    ] = None
    lr_name: LrName = None
    crop: Annotated[
        int | None, number_option(1, 16384, "In HR pixels. By default 128; if resized, 224.")
    ] = None
    resized: Annotated[
        bool,
        typer.Option(
            "--resized",
            help="For classification: a resized crop, not a patch. Adds shards and resized copies.",
        ),
    ] = False
    scale: Scale = None
    cache: Annotated[
        str | None,
        choice_option(
            "--cache", ("cold", "warm"), "By default cold for two disks, or more data than memory."
        ),
    ] = None
    disks: Annotated[
        list[Path],
        path_option("Build and read there, not in the output. Repeatable.", "DIR", "--disk"),
    ] = dataclasses.field(default_factory=list)
    layouts: Annotated[
        list[str],
        choice_option(
            "--layout", _LAYOUTS, "Only this layout, beside the files. Repeatable.", "NAME"
        ),
    ] = dataclasses.field(default_factory=list)
    workers: Annotated[
        int | None, number_option(0, 1024, "By default 4, or the cores if fewer.")
    ] = None
    batch_size: Annotated[int | None, number_option(1, 65536, "By default 8.")] = None
    sample: Annotated[
        int | None,
        number_option(1, 100_000, "Images to sample. By default up to 256, or 64 megapixels."),
    ] = None
    blocks: Annotated[int, number_option(1, 1000, "Runs of each layout.")] = 5

    @property
    def crop_side(self) -> int:
        from imread_benchmark.plans.protocols.storage_supply import DEFAULT_CROP
        from imread_benchmark.plans.protocols.train_step import CLASSIFIER_CROP

        return self.crop or (CLASSIFIER_CROP if self.resized else DEFAULT_CROP)
