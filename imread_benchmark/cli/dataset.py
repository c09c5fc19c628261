"""`dataset`: build packages."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.cli.shared import command_group, path_option, print_json, user_path
from imread_benchmark.core.errors import InputError

app = command_group("Build immutable dataset packages.")


@app.command()
def package(
    name: Annotated[str, typer.Option(help="The package's name.")],
    workload: Annotated[
        list[str], typer.Option(metavar="NAME=DIR", help="A workload and its images. Repeatable.")
    ],
    output_root: Annotated[Path, path_option("The package goes in packages/ under this.")],
    provenance_source: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Where the images come from.")
    ] = None,
) -> None:
    """Package folders of images, one for each workload."""
    from imread_benchmark.cli.progress import ConsoleProgress
    from imread_benchmark.core.text import path_text
    from imread_benchmark.datasets.builder import build_package
    from imread_benchmark.datasets.sources import open_source

    with ExitStack() as opened, ConsoleProgress() as progress:
        sources = {
            workload_id: opened.enter_context(open_source(path))
            for workload_id, path in _workloads(workload).items()
        }
        items = {key: source.read_all(progress) for key, source in sources.items()}
        provenance = {"source": path_text(provenance_source)} if provenance_source else {}
        built = build_package(path_text(name), items, output_root, provenance)
        for source in sources.values():
            if source.skipped:
                progress.note(f"{source.path}: skipped {source.skipped_text()}")
    print_json(
        {
            "descriptor": built.path,
            "package_id": built.descriptor.package_id,
            "workloads": {
                key: summary.model_dump() | {"skipped_files": sources[key].skipped.total()}
                for key, summary in built.descriptor.workloads.items()
            },
        }
    )


def _workloads(arguments: list[str]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for argument in arguments:
        workload_id, _, path = argument.partition("=")
        if not path:
            raise InputError(
                f"--workload {argument}: not NAME=DIR", "write, say, train=images/train"
            )
        if workload_id.lower() in map(str.lower, paths):  # some filesystems ignore case
            raise InputError(f"--workload {workload_id}: named twice", "give each its own name")
        paths[workload_id] = user_path(path)
    return paths
