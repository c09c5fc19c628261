"""`profile`: what your own training script's loading costs, and what `apply` would gain."""

import os
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.core.progress import Progress
from imread_benchmark.jobs.arguments import (
    AsJson,
    CacheGb,
    Command,
    ExactPixels,
    Output,
    StepMs,
    number_option,
    print_json,
)


def profile(
    command: Command,
    loader: Annotated[
        int | None,
        number_option(1, 10**6, "Counted as they are made. By default, the one that trains."),
    ] = None,
    step_ms: StepMs = None,
    timeout: Annotated[
        int, number_option(1, 86400, "Seconds to wait for the script's steps.")
    ] = 600,
    allow_overwrite: Annotated[
        bool, typer.Option("--allow-overwrite", help="Do not guard your files: its changes stay.")
    ] = False,
    no_search: Annotated[bool, typer.Option("--no-search", help="Do not look for a fix.")] = False,
    exact_pixels: ExactPixels = True,
    cache_gb: CacheGb = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Run your training command for some steps: does it wait for data, why, and what fixes that?"""
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.profile.answer import answer_record, diagnosis_printer, print_fix
    from imread_benchmark.profile.job import profile_script
    from imread_benchmark.profile.options import Options

    with ConsoleProgress() as progress:
        output = _results(output, command, progress)
        options = Options(
            command=command,
            output=output,
            loader=loader,
            step_ms=step_ms,
            timeout=timeout,
            allow_overwrite=allow_overwrite,
            searches=not no_search,
            accepts_other_pixels=not exact_pixels,
            cache_gb=cache_gb,
        )
        answer = profile_script(options, progress, diagnosis_printer(progress, as_json))
    if as_json:
        print_json(answer_record(answer))
    else:
        print_fix(answer)
    raise typer.Exit(answer.exit_status)


def _results(output: Path | None, command: list[str], progress: Progress) -> Path:
    """In a folder that the script reads as a dataset, ours would be a class."""
    from imread_benchmark.jobs.outputs import results_path

    return results_path(output, map(Path, filter(os.path.isdir, command[1:])), progress)
