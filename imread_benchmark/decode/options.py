"""What the user asks of `run`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import number_option
from imread_benchmark.jobs.options import JobOptions


@dataclass(frozen=True, kw_only=True)
class Options(JobOptions):
    COMMAND = "run"
    decoders: Annotated[
        list[str],
        typer.Option(
            "--decoder", metavar="NAME", help="Only this decoder, beside Pillow. Repeatable."
        ),
    ] = dataclasses.field(default_factory=list)
    workers: Annotated[list[int], number_option(0, 1024, "A worker count to try. Repeatable.")] = (
        dataclasses.field(default_factory=list)
    )
    batch_size: Annotated[
        int | None, number_option(1, 65536, "By default 32; less for large images.")
    ] = None
    crop: Annotated[int, number_option(1, 16384, "The side of the central crop.")] = 224
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Files to sample. By default, up to 256.")
    ] = None
    blocks: Annotated[
        int | None, number_option(1, 1000, "By default up to 9 to screen, 5 in the loader.")
    ] = None
    decode_only: Annotated[bool, typer.Option("--decode-only", help="Skip the DataLoader.")] = False
    keeps_all: Annotated[
        bool, typer.Option("--all", help="Screen nothing out: every decoder in the DataLoader.")
    ] = False
    environments: dict[str, Path] = dataclasses.field(default_factory=dict)
