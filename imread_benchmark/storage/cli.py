"""`storage compare`: from a folder of images to a storage layout."""

import typer

from imread_benchmark.jobs.arguments import AsJson, Verbose, command_group, print_json, with_options
from imread_benchmark.storage.options import Options

app = command_group("Compare storage layouts: files, tiles, NPY, LMDB, shards and resized copies.")

_MOST_DISKS = 8


@app.command()
@with_options
def compare(options: Options, verbose: Verbose = False, as_json: AsJson = False) -> None:
    """Measure each layout on your disk, and recommend one."""
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.storage.answer import answer_record, brief, print_answer
    from imread_benchmark.storage.job import compare_storage

    if len(options.disks) > _MOST_DISKS:
        raise typer.BadParameter(f"at most {_MOST_DISKS}", param_hint="--disk")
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
