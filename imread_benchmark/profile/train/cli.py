"""`train compare`: does the input pipeline hold training back, and what fixes that?"""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.jobs.arguments import (
    AsJson,
    CacheGb,
    ExactPixels,
    Field,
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

app = command_group("Measure input pipelines by the training that they feed.")
_MOST_COUNTS = 12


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
        int | None, number_option(0, 16384, "Resize the shorter side, then crop. 0: only crop.")
    ] = None,
    resized: Annotated[
        bool, typer.Option("--resized", help="A random resized crop, as by default.")
    ] = False,
    paired_with: PairedWith = None,
    lr_name: LrName = None,
    scale: Scale = None,
    present_decoder: Annotated[
        str | None, _name("NAME", "What you decode with now, if not ImageFolder.")
    ] = None,
    present_workers: Annotated[
        int | None, number_option(0, 1024, "What you use now. By default the cores, up to 8.")
    ] = None,
    decoder: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    workers: Annotated[
        list[int] | None, number_option(0, 1024, "Another count to try. Repeatable.")
    ] = None,
    exact_pixels: ExactPixels = True,
    cache_gb: CacheGb = None,
    sample: Annotated[
        int | None, number_option(1, 100_000, "Images to sample: up to 128, or 64 megapixels.")
    ] = None,
    blocks: Annotated[int | None, number_option(2, 1000, "Runs of each. By default 4.")] = None,
    seed: Seed = DEFAULT_SEED,
    fresh: Annotated[bool, typer.Option("--fresh", help="Every call measures anew.")] = False,
    output: Output = None,
    worker_python: WorkerPython = None,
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
    from imread_benchmark.profile.train.options import Options

    if decoder:
        fix = "compare decoders with `imread-benchmark run`, or name yours with --present-decoder"
        raise InputError("--decoder: `train compare` no longer chooses among decoders", fix)
    if len(set(workers or ())) > _MOST_COUNTS:
        raise typer.BadParameter(f"at most {_MOST_COUNTS}", param_hint="--workers")
    options = Options(
        path=path,
        output=output,
        sample=sample,
        blocks=blocks,
        seed=seed,
        fresh=fresh,
        worker_python=worker_python,
        split=split,
        field=field,
        paired_with=paired_with,
        lr_name=lr_name,
        scale=scale,
        model=model,
        step_ms=step_ms,
        batch_size=batch_size,
        crop=crop,
        resize=resize,
        resized=resized,
        present_decoder=present_decoder,
        present_workers=present_workers,
        cache_gb=cache_gb,
        workers=workers or [],
        device=device and device.strip().lower(),
        accept_other_pixels=not exact_pixels,
    )
    with ConsoleProgress() as progress:
        answer = compare_training(options, progress, diagnosis_printer(progress, as_json))
    if as_json:
        print_json(answer_record(answer))
    else:
        print_answer(answer, verbose=verbose)
    raise typer.Exit(answer.profiled.exit_status)
