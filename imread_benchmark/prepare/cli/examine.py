"""`dataset inspect` and `dataset check`."""

from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.jobs.arguments import (
    AsJson,
    Field,
    Split,
    WorkerPython,
    path_argument,
    path_option,
    print_json,
)

DatasetPath = Annotated[
    Path, path_argument("A folder, ZIP, tar, shards, Parquet or package.", "PATH")
]
Workloads = Annotated[
    list[str] | None,
    typer.Option("--workload", metavar="NAME", help="Only this one of a package. Repeatable."),
]


def inspect(
    path: DatasetPath,
    workloads: Workloads = None,
    split: Split = None,
    field: Field = None,
    as_json: AsJson = False,
) -> None:
    """Show what a dataset holds.

    Its resolutions, estimated quality, subsampling and odd files.
    """
    from imread_benchmark.core.text import path_text
    from imread_benchmark.datasets.inspection import inspect_source
    from imread_benchmark.datasets.open_path import open_workloads
    from imread_benchmark.datasets.source import Subset
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.report.console import make_console
    from imread_benchmark.report.inspection import inspection_record, print_inspection

    with (
        open_workloads(path, workloads or [], Subset(split, field)) as parts,
        ConsoleProgress() as progress,
    ):
        inspections = {key: inspect_source(source, progress) for key, source in parts.items()}
    if as_json:
        records = [{"workload_id": key, **inspection_record(inspections[key])} for key in parts]
        print_json({"path": path, "workloads": records})
        return
    for key, inspection in inspections.items():
        print_inspection(make_console(), key or path_text(path), inspection)


def check(
    path: DatasetPath,
    decoders: Annotated[
        list[str] | None,
        typer.Option("--decoder", metavar="NAME", help="Repeatable. By default, all that work."),
    ] = None,
    workloads: Workloads = None,
    split: Split = None,
    field: Field = None,
    csv: Annotated[
        Path | None, path_option("For every finding. By default in imread-results/.", "FILE")
    ] = None,
    timeout: Annotated[
        int,
        typer.Option(
            min=1, max=86400, metavar="SECONDS", help="A hang is this, plus 1 s a megapixel."
        ),
    ] = 20,
    worker_python: WorkerPython = None,
    as_json: AsJson = False,
) -> None:
    """Decode every file, and list the bad ones.

    Those are the files that a decoder refuses, crashes on, hangs on or gets wrong.
    """
    from imread_benchmark.core.errors import InputError, if_interrupted
    from imread_benchmark.core.files import check_ours, remove_empty_staging, staging, write_atomic
    from imread_benchmark.datasets.open_path import open_workloads
    from imread_benchmark.datasets.source import Subset
    from imread_benchmark.jobs.outputs import results_path
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.prepare.check import Checked, Fault
    from imread_benchmark.prepare.check_job import check_dataset
    from imread_benchmark.prepare.check_report import check_csv, check_record, print_check
    from imread_benchmark.report.console import make_console

    csv = results_path(csv, [path], ConsoleProgress(), "dataset-check.csv")
    if csv.is_dir() or csv.suffix.lower() != ".csv":
        raise InputError(f"{csv}: not the name of a CSV file", "give --csv a name ending in .csv")
    checked, partial = Checked(), csv.with_suffix(".partial.csv")
    for written in (csv, partial):  # `--csv labels.csv` is easily taken for an input
        check_ours(written, f"(\ufeff)?{Fault._fields[0]}.path", "give --csv a new name")
    with (
        open_workloads(path, workloads or [], Subset(split, field)) as parts,
        ConsoleProgress() as progress,
    ):
        with staging(csv.parent):  # an unwritable folder fails now, and not after hours of work
            pass
        remove_empty_staging(csv.parent)
        try:
            with if_interrupted("a new check starts from the first file"):
                check_dataset(parts, decoders or [], worker_python, timeout, checked, progress)
        except BaseException:
            if checked.faults:
                write_atomic(partial, check_csv(checked))
                progress.note(f"the findings in {checked.done:,} files so far are in {partial}")
            raise
    write_atomic(csv, check_csv(checked))
    partial.unlink(missing_ok=True)
    if as_json:
        print_json({"path": path, "csv": csv, **check_record(checked)})
    else:
        print_check(make_console(), checked, csv)
    if checked.faults or checked.given_up:
        raise typer.Exit(1)
