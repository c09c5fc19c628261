"""`run`: from a folder of images to a recommendation."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.jobs.arguments import (
    AsJson,
    Field,
    Fresh,
    Output,
    Seed,
    Split,
    Verbose,
    WorkerPython,
    number_option,
    path_argument,
    print_json,
    user_path,
)


def run(
    path: Annotated[
        Path | None,
        path_argument(
            "A folder, ZIP, tar, shards or Parquet. Without it, a built-in sample.", "[PATH]"
        ),
    ] = None,
    split: Split = None,
    field: Field = None,
    output: Output = None,
    decoder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this decoder, beside Pillow. Repeatable."),
    ] = None,
    workers: Annotated[
        list[int] | None, number_option(0, 1024, "A worker count to try. Repeatable.")
    ] = None,
    batch_size: Annotated[
        int | None, number_option(1, 65536, "By default 32; less for large images.")
    ] = None,
    crop: Annotated[int, number_option(1, 16384, "The side of the central crop.")] = 224,
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Files to sample. By default, up to 256."),
    ] = None,
    blocks: Annotated[
        int | None, number_option(1, 1000, "By default up to 9 to screen, 5 in the loader.")
    ] = None,
    seed: Seed = DEFAULT_SEED,
    decode_only: Annotated[
        bool, typer.Option("--decode-only", help="Skip the DataLoader.")
    ] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Screen nothing out: every decoder in the DataLoader.")
    ] = False,
    fresh: Fresh = False,
    worker_python: WorkerPython = None,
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
    from imread_benchmark.decode.options import Options
    from imread_benchmark.jobs.progress import ConsoleProgress

    if len(set(workers or ())) > 64:
        raise typer.BadParameter("at most 64 counts", param_hint="--workers")
    pairs = [text.partition("=") for text in environment or ()]
    environments = {name.strip().lower(): user_path(python) for name, _, python in pairs if python}
    if len(environments) < len(pairs):
        raise typer.BadParameter("write NAME=PYTHON, each name once", param_hint="--environment")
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
        environments=environments,
        batch_size=batch_size,
        crop=crop,
        decode_only=decode_only,
        decoders=decoder or [],
        workers=workers or [],
        keeps_all=every,
    )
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
