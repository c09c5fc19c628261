"""What the user asks of `gate`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import number_option, path_option
from imread_benchmark.jobs.options import SampleOptions


def _percent(text: str) -> float:
    number = str(text).strip().removesuffix("%")
    if not (
        number.isascii() and number.replace(".", "", 1).isdecimal() and 0 < float(number) < 100
    ):
        raise typer.BadParameter("give a percentage over 0 and under 100, such as 5")
    return float(number)


Margin = Annotated[
    float, typer.Option(parser=_percent, metavar="PERCENT", help="A smaller change does not count.")
]
AcceptOtherPixels = Annotated[
    bool,
    typer.Option("--accept-other-pixels", help="Pixels may differ as much as honest codecs do."),
]


@dataclass(frozen=True, kw_only=True)
class Gate(SampleOptions):
    baseline_python: Annotated[Path | None, path_option("By default, this one.", "PY")] = None
    candidate_python: Annotated[Path | None, path_option("By default, this one.", "PY")] = None
    decoders: Annotated[
        list[str],
        typer.Option(
            "--decoder",
            metavar="NAME",
            help="Or module:function; by default pillow. With no PY, the first is the baseline.",
        ),
    ] = dataclasses.field(default_factory=list)
    margin: Margin = 5
    output: Annotated[
        Path | None, path_option("For the bundles and summary.md. By default imread-results/gate/.")
    ] = None
    blocks: Annotated[
        int | None, number_option(2, 1000, "By default 5, or 10 if those give no verdict.")
    ] = None
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Files to sample. By default, up to 64.")
    ] = None
    accept_other_pixels: AcceptOtherPixels = False
