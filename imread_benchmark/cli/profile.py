"""`profile`: what your own training script's loading costs, and what is wrong with it."""

import os
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.cli.shared import AsJson, Output, StepMs, number_option, print_json


def profile(
    command: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND...", help="As you type it.", show_default=False),
    ],
    loader: Annotated[
        int | None,
        number_option(1, 10**6, "Counted as they are made. By default, the one that trains."),
    ] = None,
    step_ms: StepMs = None,
    timeout: Annotated[
        int, number_option(1, 86400, "Seconds to wait for the script's steps.")
    ] = 600,
    allow_overwrite: Annotated[
        bool, typer.Option("--allow-overwrite", help="Let it replace, rename and delete files.")
    ] = False,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Run your training command for some steps: does it wait for data, and why?"""
    from imread_benchmark.cli.progress import ConsoleProgress
    from imread_benchmark.report.console import make_console
    from imread_benchmark.report.script_profile import print_profile, profile_record
    from imread_benchmark.workflows.outputs import results_path
    from imread_benchmark.workflows.profile.job import LOG, Options, profile_script

    with ConsoleProgress() as progress:
        # In a folder that the script reads as a dataset, ours would be a class.
        output = results_path(
            output, [Path(word) for word in command[1:] if word and os.path.isdir(word)], progress
        )
        options = Options(command, output, loader, step_ms, timeout, allow_overwrite)
        found = profile_script(options, progress)
    if as_json:
        print_json(profile_record(found) | {"log": output / LOG})
    else:
        print_profile(make_console(), found)
