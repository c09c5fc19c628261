"""`storage compare`: from a folder of images to a storage layout."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.jobs.arguments import (
    AsJson,
    Field,
    Fresh,
    LrName,
    Output,
    PairedWith,
    Scale,
    Seed,
    Split,
    Verbose,
    WorkerPython,
    choice,
    command_group,
    number_option,
    path_argument,
    path_option,
    print_json,
    user_path,
)
from imread_benchmark.layouts.layout import Tiling, layouts

app = command_group("Compare storage layouts: files, tiles, NPY, LMDB, shards and resized copies.")

_MOST_DISKS = 8


@app.command()
def compare(
    path: Annotated[
        Path | None,
        path_argument(
            "A folder, ZIP, tar, LMDB, shards or Parquet. Without it, the 50-pair exercise.",
            "[PATH]",
        ),
    ] = None,
    split: Split = None,
    field: Field = None,
    paired_with: PairedWith = None,
    options_file: Annotated[
        Path | None,
        typer.Option(
            "--options", parser=user_path, metavar="FILE", help="A trainer's YAML, JSON or TOML."
        ),
    ] = None,
    lr_name: LrName = None,
    crop: Annotated[
        int | None, number_option(1, 16384, "In HR pixels. By default 128; if resized, 224.")
    ] = None,
    resized: Annotated[
        bool,
        typer.Option(
            "--resized",
            help="For classification: a resized crop, not a patch. Adds shards and resized copies.",
        ),
    ] = False,
    scale: Scale = None,
    cache: Annotated[
        str | None,
        typer.Option(
            metavar="cold|warm", help="By default cold for two disks, or more data than memory."
        ),
    ] = None,
    disk: Annotated[
        list[Path] | None, path_option("Build and read there, not in the output. Repeatable.")
    ] = None,
    layout: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this layout, beside the files. Repeatable."),
    ] = None,
    workers: Annotated[
        int | None, number_option(0, 1024, "By default 4, or the cores if fewer.")
    ] = None,
    batch_size: Annotated[int | None, number_option(1, 65536, "By default 8.")] = None,
    sample: Annotated[
        int | None,
        number_option(1, 100_000, "Images to sample. By default up to 256, or 64 megapixels."),
    ] = None,
    blocks: Annotated[int, number_option(1, 1000, "Runs of each layout.")] = 5,
    seed: Seed = DEFAULT_SEED,
    fresh: Fresh = False,
    output: Output = None,
    worker_python: WorkerPython = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Measure each layout of your images on your disk, and recommend one."""
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.storage.answer import answer_record, brief, print_answer
    from imread_benchmark.storage.job import compare_storage
    from imread_benchmark.storage.options import Options

    if len(disk or ()) > _MOST_DISKS:
        raise typer.BadParameter(f"at most {_MOST_DISKS}", param_hint="--disk")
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
        options_file=options_file,
        lr_name=lr_name,
        crop=crop,
        resized=resized,
        scale=scale,
        workers=workers,
        batch_size=batch_size,
        cache=None if cache is None else choice("--cache", cache, ("cold", "warm")),
        disks=disk or [],
        layouts=[choice("--layout", name, layouts(Tiling())) for name in layout or ()],
    )
    with ConsoleProgress() as progress:
        answer = compare_storage(options, progress)
    if as_json:
        print_json(answer_record(answer))
    elif verbose:
        print_answer(answer)
    else:
        brief(answer).print()
    if not answer.job.succeeded:
        raise typer.Exit(1)
