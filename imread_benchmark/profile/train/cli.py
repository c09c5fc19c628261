"""`train compare`: does the input pipeline hold training back, and what fixes that?"""

from dataclasses import replace
from typing import Annotated

import typer

from imread_benchmark.core.errors import InputError
from imread_benchmark.jobs.arguments import (
    AsJson,
    ExactPixels,
    Verbose,
    command_group,
    print_json,
    with_options,
)
from imread_benchmark.profile.train.options import Options

app = command_group("Measure input pipelines by the training that they feed.")
_MOST_COUNTS = 12


@app.command()
@with_options
def compare(
    options: Options,
    decoder: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    exact_pixels: ExactPixels = True,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Profile ImageNet's recipe on your images.

    It says whether training waits for data, and what `apply` gains.
    """
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.profile.answer import diagnosis_printer
    from imread_benchmark.profile.train.answer import answer_record, print_answer
    from imread_benchmark.profile.train.job import compare_training

    if decoder:
        fix = "compare decoders with `imread-benchmark run`, or name yours with --present-decoder"
        raise InputError("--decoder: `train compare` no longer chooses among decoders", fix)
    if len(set(options.workers)) > _MOST_COUNTS:
        raise typer.BadParameter(f"at most {_MOST_COUNTS}", param_hint="--workers")
    device = options.device and options.device.strip().lower()
    options = replace(options, device=device, accept_other_pixels=not exact_pixels)
    with ConsoleProgress() as progress:
        answer = compare_training(options, progress, diagnosis_printer(progress, as_json))
    if as_json:
        print_json(answer_record(answer))
    else:
        print_answer(answer, verbose=verbose)
    raise typer.Exit(answer.profiled.exit_status)
