"""`run`: from a folder of images to a recommendation."""

from dataclasses import replace
from typing import Annotated

import typer

from imread_benchmark.decode.options import Options
from imread_benchmark.jobs.arguments import AsJson, Verbose, print_json, user_path, with_options


@with_options
def run(
    options: Options,
    environment: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PY", help="The Python of --decoder DECODER@NAME. Repeatable."),
    ] = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Measure the decoders and worker counts on your images, and recommend one of each."""
    from imread_benchmark.decode.answer import (
        answer_record,
        brief,
        print_answer,
        print_first_ranking,
    )
    from imread_benchmark.decode.job import run_job
    from imread_benchmark.jobs.progress import ConsoleProgress

    if len(set(options.workers)) > 64:
        raise typer.BadParameter("at most 64 counts", param_hint="--workers")
    pairs = [text.partition("=") for text in environment or ()]
    environments = {name.strip().lower(): user_path(python) for name, _, python in pairs if python}
    if len(environments) < len(pairs):
        raise typer.BadParameter("write NAME=PYTHON, each name once", param_hint="--environment")
    options = replace(options, environments=environments)
    with ConsoleProgress() as progress:
        answer = run_job(options, progress, lambda rows: print_first_ranking(progress, rows))
    if as_json:
        print_json(answer_record(answer))
    elif verbose:
        print_answer(answer)
    else:
        brief(answer).print()
    if not answer.job.succeeded or any(a.crashed for a in answer.candidates.audits.values()):
        raise typer.Exit(1)
