"""`gate` and `compare`: is a candidate slower than its baseline?"""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.jobs.arguments import (
    AsJson,
    Field,
    Seed,
    Split,
    number_option,
    path_argument,
    path_option,
    print_json,
    user_path,
)

if TYPE_CHECKING:
    from imread_benchmark.gate.regression import Judgement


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
Summary = Annotated[Path | None, path_option("Write Markdown for a pull request here.", "FILE")]
AcceptOtherPixels = Annotated[
    bool,
    typer.Option("--accept-other-pixels", help="Pixels may differ as much as honest codecs do."),
]


class GateCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A mistyped flag must not leave the last gate's verdict standing either."""
        typed = list(args)
        try:
            return super().parse_args(ctx, args)
        except typer.Exit:  # --help
            raise
        except Exception:
            from imread_benchmark.core.progress import Progress
            from imread_benchmark.gate.summary import SUMMARY, withdraw_verdict
            from imread_benchmark.jobs.outputs import results_path

            ctx.resilient_parsing = ctx.ignore_unknown_options = True
            found = self.make_parser(ctx).parse_args(typed)[0]
            path, output, summary = (
                user_path(text) if isinstance(text := found.get(key), str) and text else None
                for key in ("path", "output", "summary")
            )
            for stale in (results_path(output, [path], Progress(), "gate") / SUMMARY, summary):
                if stale:
                    withdraw_verdict(stale)
            raise


def gate(
    path: Annotated[
        Path | None,
        path_argument(
            "A folder, ZIP, tar, shards or Parquet. Without it, a built-in sample.", "[PATH]"
        ),
    ] = None,
    split: Split = None,
    field: Field = None,
    baseline_python: Annotated[Path | None, path_option("By default, this one.", "PY")] = None,
    candidate_python: Annotated[Path | None, path_option("By default, this one.", "PY")] = None,
    decoder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Or module:function; by default pillow. With no PY, the first is the baseline.",
        ),
    ] = None,
    margin: Margin = 5,
    output: Annotated[
        Path | None, path_option("For the bundles and summary.md. By default imread-results/gate/.")
    ] = None,
    blocks: Annotated[
        int | None, number_option(2, 1000, "By default 5, or 10 if those give no verdict.")
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Files to sample. By default, up to 64.")
    ] = None,
    seed: Seed = DEFAULT_SEED,
    accept_other_pixels: AcceptOtherPixels = False,
    summary: Summary = None,
    as_json: AsJson = False,
) -> None:
    """Measure a candidate against a baseline, in turns, and fail if it has got worse."""
    from imread_benchmark.core.files import check_ours
    from imread_benchmark.datasets.source import Subset
    from imread_benchmark.gate.job import Gate, run_gate
    from imread_benchmark.gate.summary import (
        OUR_SUMMARY,
        SUMMARY,
        summary_of_errors,
        withdraw_verdict,
    )
    from imread_benchmark.jobs.outputs import results_path
    from imread_benchmark.jobs.progress import ConsoleProgress

    output = results_path(output, [path], ConsoleProgress(), "gate")
    asked = Gate(
        path=path,
        output=output,
        decoders=decoder or [],
        baseline_python=baseline_python,
        candidate_python=candidate_python,
        margin_percent=margin,
        blocks=blocks,
        sample=sample,
        seed=seed,
        accepts_other_pixels=accept_other_pixels,
        subset=Subset(split, field),
    )
    if not summary:
        check_ours(output / SUMMARY, OUR_SUMMARY, "move it, or give another --output or --summary")
    withdraw_verdict(output / SUMMARY)
    summary = summary or output / SUMMARY
    with summary_of_errors(summary), ConsoleProgress() as progress:
        judgement = run_gate(asked, progress)
    _finish(judgement, summary, {"artifact_root": output}, as_json=as_json)


def compare(
    baseline: Annotated[Path, path_argument("An artifact root.", "BASELINE")],
    candidate: Annotated[Path, path_argument("Another.", "CANDIDATE")],
    margin: Margin = 5,
    accept_other_pixels: AcceptOtherPixels = False,
    summary: Summary = None,
    as_json: AsJson = False,
) -> None:
    """Compare one stored artifact root with another, and fail if it is worse."""
    from imread_benchmark.gate.compare import compare_roots
    from imread_benchmark.gate.summary import summary_of_errors

    with summary_of_errors(summary) if summary else nullcontext():
        judgement = compare_roots(
            baseline, candidate, margin, accepts_other_pixels=accept_other_pixels
        )
    _finish(judgement, summary, {"baseline": baseline, "candidate": candidate}, as_json=as_json)


def _finish(
    judgement: "Judgement", summary: Path | None, places: dict[str, Path], *, as_json: bool
) -> None:
    from imread_benchmark.gate import report as regression
    from imread_benchmark.gate.regression import EXIT_STATUSES
    from imread_benchmark.report.console import make_console

    if summary:
        summary.write_text(regression.summary_markdown(judgement), encoding="utf-8")
    if as_json:
        print_json({**regression.judgement_record(judgement), **places, "summary": summary})
    else:
        regression.print_judgement(make_console(), judgement)
    raise typer.Exit(EXIT_STATUSES[judgement.outcome])
