"""`dataset package`, `fodb-package` and `controlled-package`."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.core.secrets import masked
from imread_benchmark.jobs.arguments import (
    Field,
    Split,
    choice_option,
    number_option,
    path_option,
    print_json,
    user_path,
)

if TYPE_CHECKING:
    from imread_benchmark.datasets.package import Package

OutputRoot = Annotated[Path, path_option("The package goes in packages/ under this.")]
Seed = Annotated[int, number_option(0, 2**63 - 1, "Draws the ranking.")]
ByteLimit = Annotated[
    int, typer.Option(min=1, metavar="BYTES", help="The most JPEG bytes in one workload.")
]

_BYTE_LIMIT = 2**31
_SUBSAMPLINGS = ("4:2:0", "4:2:2", "4:4:4")


def package(
    name: Annotated[str, typer.Option(help="The package's name.")],
    workload: Annotated[
        list[str], typer.Option(metavar="NAME=DIR", help="A workload and its images. Repeatable.")
    ],
    output_root: OutputRoot,
    provenance_source: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Where the images come from.")
    ] = None,
    split: Split = None,
    field: Field = None,
) -> None:
    """Package images for a plan.

    Each workload is a folder, an archive, shards or Parquet.
    """
    from imread_benchmark.core.text import path_text
    from imread_benchmark.datasets.builder import build_package
    from imread_benchmark.datasets.open_path import open_source
    from imread_benchmark.datasets.source import Subset
    from imread_benchmark.jobs.progress import ConsoleProgress

    with ExitStack() as opened, ConsoleProgress() as progress:
        sources = {
            workload_id: opened.enter_context(open_source(path, subset=Subset(split, field)))
            for workload_id, path in _workloads(workload).items()
        }
        items = {key: source.read_all(progress) for key, source in sources.items()}
        provenance = {"source": path_text(provenance_source)} if provenance_source else {}
        built = build_package(path_text(name), items, output_root, provenance)
        for source in sources.values():
            for note in source.skipped_notes():
                progress.note(note)
            for error in source.damaged.values():
                progress.note(f"warning: {error.message}")
    _print_package(built, {key: {"skipped_files": s.skipped.total()} for key, s in sources.items()})


def fodb_package(
    archive: Annotated[list[Path], path_option("One of FODB's parts. Give them all.", "ZIP")],
    output_root: OutputRoot,
    scene_count: Annotated[int, number_option(1, 10_000, "Complete scenes to take.")] = 12,
    seed: Seed = DEFAULT_SEED,
    compressed_byte_limit: ByteLimit = _BYTE_LIMIT,
    mixed_with_originals: Annotated[
        bool, typer.Option("--mixed-with-originals", help="Add the originals to fodb-mixed.")
    ] = False,
    device_count: Annotated[int, number_option(1, 99, "Lower it only to use a part of FODB.")] = 27,
) -> None:
    """Package the paper's workloads from FODB's ZIPs.

    They are fodb-native and fodb-mixed.
    """
    from imread_benchmark.environments.resources import Resources
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.prepare.fodb import FodbSettings, build_fodb

    settings = FodbSettings(
        scene_count, device_count, seed, mixed_with_originals, compressed_byte_limit
    )
    with ConsoleProgress() as progress:
        built = build_fodb(archive, settings, output_root, Resources.capture().cores, progress)
    views = {key: {"view": view} for key, view in built.views.items()}
    _print_package(built.package, views, scenes=built.scenes)


def controlled_package(
    source_dir: Annotated[Path, path_option("Lossless, single-frame, opaque PNGs.")],
    output_root: OutputRoot,
    source_name: Annotated[str, typer.Option(help="Which dataset they are from.")],
    source_release: Annotated[str, typer.Option(help="Its version or date.")],
    source_license: Annotated[str, typer.Option(help="Its licence.")],
    source_url: Annotated[str | None, typer.Option(help="Where it is published.")] = None,
    long_edge: Annotated[
        list[int] | None, number_option(1, 65500, "Repeatable. By default 512, 1024, 2048.")
    ] = None,
    quality: Annotated[
        list[int] | None,
        typer.Option(min=1, max=100, metavar="Q", help="Repeatable. By default 50, 75, 90, 95."),
    ] = None,
    include_native: Annotated[
        bool, typer.Option("--include-native/--no-native", help="Each source's own size too.")
    ] = True,
    subsampling: Annotated[
        str, choice_option("--subsampling", _SUBSAMPLINGS, "Of the chroma.")
    ] = "4:2:0",
    seed: Seed = DEFAULT_SEED,
    compressed_byte_limit: ByteLimit = _BYTE_LIMIT,
) -> None:
    """Package PNGs as JPEGs, for an ablation.

    The same images are encoded at every long edge and quality.
    """
    from imread_benchmark.datasets.open_path import open_source
    from imread_benchmark.environments.resources import Resources
    from imread_benchmark.jobs.progress import ConsoleProgress
    from imread_benchmark.prepare.controlled import ControlledSettings, build_controlled

    credit = {"name": source_name, "release": source_release, "license": source_license}
    for key, text in credit.items():
        if not text.strip():
            raise InputError(f"--source-{key} is empty", "the package must credit its source")
    credit |= {"url": masked(source_url)} if source_url else {}
    settings = ControlledSettings(
        long_edges=long_edge or [512, 1024, 2048],
        qualities=quality or [50, 75, 90, 95],
        include_native=include_native,
        subsampling=subsampling,
        seed=seed,
        byte_limit=compressed_byte_limit,
        credit={f"source_{key}": text for key, text in credit.items()},
    )
    resources = Resources.capture()
    with open_source(source_dir) as source, ConsoleProgress() as progress:
        built = build_controlled(
            source, settings, output_root, progress, resources.cores, resources.job_memory
        )
        for note in source.skipped_notes():
            progress.note(note)
    _print_package(built, {})


def _print_package(
    built: "Package", details: Mapping[str, Mapping[str, object]], **more: object
) -> None:
    workloads = {
        key: {**summary.model_dump(), **details.get(key, {})}
        for key, summary in built.descriptor.workloads.items()
    }
    identity = {"descriptor": built.path, "package_id": built.descriptor.package_id}
    print_json({**identity, "workloads": workloads, **more})


def _workloads(arguments: list[str]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for argument in arguments:
        workload_id, _, path = argument.partition("=")
        if not path:
            raise InputError(
                f"--workload {argument}: not NAME=DIR", "write, say, train=images/train"
            )
        if workload_id.lower() in map(str.lower, paths):  # some filesystems ignore case
            raise InputError(f"--workload {workload_id}: named twice", "give each a different name")
        paths[workload_id] = user_path(path)
    return paths
