"""`train compare`: does the input pipeline hold training back, and what fixes that?"""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.cli.shared import (
    AsJson,
    Field,
    Fresh,
    LrName,
    Output,
    PairedWith,
    Scale,
    Seed,
    Split,
    StepMs,
    Verbose,
    WorkerPython,
    command_group,
    number_option,
    path_argument,
    print_json,
)
from imread_benchmark.core.ids import DEFAULT_SEED

app = command_group("Measure input pipelines by the training that they feed.")
_MOST_COUNTS, _MOST_DECODERS = 12, 14


def _name(metavar: str, help_text: str) -> object:
    return typer.Option(metavar=metavar, help=help_text)


@app.command()
def compare(
    path: Annotated[Path, path_argument("A folder, ZIP, tar, shards or Parquet.", "PATH")],
    split: Split = None,
    field: Field = None,
    model: Annotated[
        str | None,
        _name("NAME", "Of torchvision, or module:function. By default resnet18; pairs, small-sr."),
    ] = None,
    device: Annotated[str | None, _name("D", "cpu, cuda or cuda:N. By default any GPU.")] = None,
    step_ms: StepMs = None,
    batch_size: Annotated[int | None, number_option(1, 65536, "By default 32; on a CPU 8.")] = None,
    crop: Annotated[int | None, number_option(1, 14336, "By default 224; for pairs 128.")] = None,
    resize: Annotated[
        int | None, number_option(0, 16384, "The shorter side first: 8/7 of the crop. 0: keep it.")
    ] = None,
    resized: Annotated[
        bool, typer.Option("--resized", help="A random resized crop, in place of --resize.")
    ] = False,
    paired_with: PairedWith = None,
    lr_name: LrName = None,
    scale: Scale = None,
    present_decoder: Annotated[
        str | None, _name("NAME", "What you decode with now, if not ImageFolder.")
    ] = None,
    present_workers: Annotated[
        int | None, number_option(0, 1024, "What you use now. By default, its best count.")
    ] = None,
    decoder: Annotated[
        list[str] | None, _name("NAME", "A contender, beside Pillow. Repeatable.")
    ] = None,
    workers: Annotated[
        list[int] | None, number_option(0, 1024, "A worker count to try. Repeatable.")
    ] = None,
    exact_pixels: Annotated[
        bool, typer.Option("--exact-pixels", help="Try no reduced decode.")
    ] = False,
    sample: Annotated[
        int | None, number_option(1, 100_000, "Images to sample: up to 32, or 64 megapixels.")
    ] = None,
    blocks: Annotated[int, number_option(2, 1000, "Runs of each that confirm the answer.")] = 5,
    seed: Seed = DEFAULT_SEED,
    fresh: Fresh = False,
    output: Output = None,
    worker_python: WorkerPython = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Find whether training waits for your images, and the pipeline that ends the wait."""
    from imread_benchmark.cli.progress import ConsoleProgress
    from imread_benchmark.cli.train_answer import answer_record, brief, print_answer
    from imread_benchmark.workflows.train.job import compare_training
    from imread_benchmark.workflows.train.options import Options

    for flag, given, most in (
        ("--workers", workers, _MOST_COUNTS),
        ("--decoder", decoder, _MOST_DECODERS),
    ):
        if len(set(given or ())) > most:
            raise typer.BadParameter(f"at most {most}", param_hint=flag)
    lists = {"decoders": decoder or [], "workers": workers or []}
    options = Options.of(locals(), **lists, device=device and device.strip().lower())
    with ConsoleProgress() as progress:
        answer = compare_training(options, progress)
    if as_json:
        print_json(answer_record(answer))
    elif verbose:
        print_answer(answer)
    else:
        brief(answer).print()
    if not answer.job.succeeded:
        raise typer.Exit(1)
