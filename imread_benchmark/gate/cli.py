"""`gate` and `compare`: is a candidate slower than its baseline?"""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from imread_benchmark.gate.options import AcceptOtherPixels, Gate, Margin
from imread_benchmark.jobs.arguments import (
    AsJson,
    path_argument,
    path_option,
    print_json,
    user_path,
    with_options,
)

if TYPE_CHECKING:
    from imread_benchmark.gate.regression import Judgement

Summary = Annotated[Path | None, path_option("Write Markdown for a pull request here.", "FILE")]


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


@with_options
def gate(options: Gate, summary: Summary = None, as_json: AsJson = False) -> None:
    """Measure a candidate against a baseline, in turns, and fail if it has got worse."""
    from imread_benchmark.core.files import check_ours
    from imread_benchmark.gate.job import run_gate
    from imread_benchmark.gate.summary import (
        OUR_SUMMARY,
        SUMMARY,
        summary_of_errors,
        withdraw_verdict,
    )
    from imread_benchmark.jobs.outputs import results_path
    from imread_benchmark.jobs.progress import ConsoleProgress

    output = results_path(options.output, [options.path], ConsoleProgress(), "gate")
    if not summary:
        check_ours(output / SUMMARY, OUR_SUMMARY, "move it, or give another --output or --summary")
    withdraw_verdict(output / SUMMARY)
    summary = summary or output / SUMMARY
    with summary_of_errors(summary), ConsoleProgress() as progress:
        judgement = run_gate(options, output, progress)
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
