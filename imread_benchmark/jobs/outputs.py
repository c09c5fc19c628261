"""Where a job's results go: never into the dataset, and never over a file of the user's."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from imread_benchmark.core import files
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.open_path import check_outside, check_source, lies_inside

_DEFAULT_FOLDER = Path("imread-results")


def check_places(sources: list[Path], output: Path | None, disks: Sequence[Path] = ()) -> None:
    for source in sources:
        check_source(source)
        if output:
            check_outside(output, source, "give --output a directory outside it")
        for disk in disks:
            check_outside(disk, source, "give --disk a directory outside it")


def results_path(
    given: Path | None, sources: Iterable[Path | None], progress: Progress, name: str = ""
) -> Path:
    """By default `name` in imread-results/. Inside a dataset, that would be a new class."""
    path = given or _DEFAULT_FOLDER / name
    source = next((root for root in sources if root and lies_inside(path, root)), None)
    if source is None:
        return path
    if given:
        where = f"{path_text(given)} lies inside the dataset {path_text(source)}"
        progress.note(f"warning: {where}, where ImageFolder takes a new folder for a class")
        return given
    real = Path(os.path.realpath(source))
    folder = f"{real.name[:60]}-{hash_bytes(os.fsencode(real))[:8]}"
    path = files.writable_cache("give --output, or for a check --csv") / "results" / folder / name
    progress.note(f"This folder is inside the dataset, so the results go to {path_text(path)}")
    return path


def make_results_folder(path: Path) -> None:
    """Git is told to ignore our default folder. Any other may hold the user's own files."""
    files.make_directory(path)
    if lies_inside(path, _DEFAULT_FOLDER):
        files.ignore_in_git(_DEFAULT_FOLDER)


def hide_samples(root: Path) -> None:
    """Wherever the results go, the copies of the user's images stay out of git."""
    make_results_folder(root)
    files.ignore_in_git(root / "packages", f"/{'?' * 64}/")  # a package's ID
