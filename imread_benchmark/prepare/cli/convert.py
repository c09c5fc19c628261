"""`dataset tiles`, `npy`, `lmdb`, `resize` and `shards`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from imread_benchmark.core.errors import InputError, if_interrupted
from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.jobs.arguments import (
    Field,
    LrName,
    PairedWith,
    Scale,
    Split,
    choice_option,
    number_option,
    path_argument,
    path_option,
    print_json,
    with_options,
)
from imread_benchmark.jobs.options import SubsetOptions
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.containers.lmdb import LMDB, LMDB_RAW
from imread_benchmark.layouts.containers.npy import NPY
from imread_benchmark.layouts.layout import CONTAINERS, TILE_SIZE, Layout, Tiling

if TYPE_CHECKING:
    from imread_benchmark.core.progress import Progress
    from imread_benchmark.prepare.converter import Converter

Images = Annotated[
    Path,
    path_argument(
        "A folder, ZIP or tar of images or NPY files; an LMDB, shards or Parquet.", "IMAGES_PATH"
    ),
]
SkipBad = Annotated[
    bool,
    typer.Option("--skip-bad", help="Leave out, and list, unreadable images and broken pairs."),
]

_FORMATS = {"png": FILES} | {container.name: container for container in CONTAINERS[1:]}
_ENCODINGS = {"png": LMDB, "raw": LMDB_RAW}


@dataclass(frozen=True, kw_only=True)
class _Options(SubsetOptions):
    """Those that `tiles`, `npy` and `lmdb` take."""

    paired_with: PairedWith = None
    paired_output: Annotated[Path | None, path_option("Where the LR side goes.")] = None
    scale: Scale = None
    lr_name: LrName = None
    skip_bad: SkipBad = False
    channel_order: Annotated[
        str | None,
        choice_option("--channel-order", ("bgr", "rgb"), "Of NPY sources. By default bgr."),
    ] = None
    palette_indices: Annotated[
        bool, typer.Option("--palette-indices", help="For masks: keep indices, not their colours.")
    ] = False
    meta_info: Annotated[
        Path | None, path_option("Only the images that this list names.", "FILE")
    ] = None


@with_options
def tiles(
    images_path: Images,
    output: Annotated[Path, path_argument("A new folder.", "OUTPUT")],
    size: Annotated[
        int, typer.Option(min=1, metavar="N", help="A tile's side, in HR pixels.")
    ] = TILE_SIZE,
    step: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Between tiles. By default half a tile.")
    ] = None,
    threshold: Annotated[
        int, typer.Option(min=0, metavar="N", help="A margin up to this wide gets no last tile.")
    ] = 0,
    keep_small: Annotated[
        bool, typer.Option("--keep-small", help="Keep a side shorter than the tile, whole.")
    ] = False,
    stored_as: Annotated[str, choice_option("--format", _FORMATS, "What holds the tiles.")] = "png",
    *,
    options: _Options,
) -> None:
    """Cut images into overlapping tiles.

    A crop then does not cost a whole image.
    """
    tiling = Tiling(size, step or max(1, size // 2), threshold, keep_small)
    layout = Layout(_FORMATS[stored_as], tiling)
    if options.paired_with and not options.paired_output:
        raise InputError("--paired-with has no --paired-output", "say where the LR tiles go")
    _convert(images_path, output, layout, options)


@with_options
def npy(
    images_path: Images,
    output: Annotated[
        Path | None, path_argument("A new folder. By default, IMAGES_PATH_npy.", "[OUTPUT]")
    ] = None,
    *,
    options: _Options,
) -> None:
    """Decode images into NPY files.

    They hold height, width and channels, in BGR, as traiNNer reads them.
    """
    _convert(images_path, output, Layout(NPY), options, "_npy")


@with_options
def lmdb(
    images_path: Images,
    lmdb_path: Annotated[
        Path | None, path_argument("A new NAME.lmdb. By default, IMAGES_PATH.lmdb.", "[LMDB_PATH]")
    ] = None,
    encoding: Annotated[
        str,
        choice_option(
            "--encoding", _ENCODINGS, "png for traiNNer and BasicSR; raw is pre-decoded."
        ),
    ] = "png",
    *,
    options: _Options,
) -> None:
    """Pack images into an LMDB."""
    _convert(images_path, lmdb_path, Layout(_ENCODINGS[encoding]), options, ".lmdb")


def resize(
    images_path: Annotated[Path, path_argument("The images to copy.", "IMAGES_PATH")],
    output: Annotated[Path, path_argument("A new folder.", "OUTPUT")],
    shorter_side: Annotated[
        int, typer.Option(min=1, metavar="N", help="In pixels. A smaller image keeps its bytes.")
    ],
    stored_as: Annotated[
        str, choice_option("--format", ("jpeg", "webp"), "Of the resized images.")
    ] = "jpeg",
    quality: Annotated[
        int, typer.Option(min=1, max=100, metavar="Q", help="The encoder's quality.")
    ] = 90,
    skip_bad: SkipBad = False,
    split: Split = None,
    field: Field = None,
) -> None:
    """Copy a dataset at a smaller size.

    The copy keeps the names, classes and orientation.
    """
    from imread_benchmark.datasets.conversion.resize import Resize
    from imread_benchmark.datasets.open_path import open_source
    from imread_benchmark.datasets.source import Subset
    from imread_benchmark.environments.resources import Resources
    from imread_benchmark.prepare.converter import check_outputs
    from imread_benchmark.prepare.resize_dataset import ResizeConversion

    settings = Resize(shorter_side, stored_as, quality)
    check_outputs([output], [images_path], FILES.name)
    resources = Resources.capture()
    with _converting() as progress, open_source(images_path, subset=Subset(split, field)) as source:
        job = ResizeConversion(source, output, settings, skip_bad=skip_bad, progress=progress)
        totals = job.run(resources.cores, resources.job_memory)
        remarks = _remarks(job)
    print_json({"output": output, **asdict(totals), **asdict(settings), **remarks})


def shards(
    images_path: Annotated[
        Path, path_argument("The images, with a folder for each class.", "IMAGES_PATH")
    ],
    output: Annotated[Path, path_argument("A new folder.", "OUTPUT")],
    shard_count: Annotated[
        int | None,
        typer.Option(
            "--shards",
            min=1,
            max=1_000_000,
            metavar="N",
            help="By default 16, or as many more as keep each under 512 MiB.",
        ),
    ] = None,
    seed: Annotated[int, number_option(0, 2**63 - 1, "Draws the order.")] = DEFAULT_SEED,
    skip_bad: SkipBad = False,
    split: Split = None,
    field: Field = None,
) -> None:
    """Pack images into WebDataset shards.

    They are shuffled and unchanged, with the class's number in cls.
    """
    from imread_benchmark.datasets.open_path import open_source
    from imread_benchmark.datasets.source import Subset
    from imread_benchmark.environments.resources import Resources
    from imread_benchmark.prepare.converter import check_outputs
    from imread_benchmark.prepare.shard_dataset import ShardConversion

    check_outputs([output], [images_path], "shards")
    with _converting() as progress, open_source(images_path, subset=Subset(split, field)) as source:
        job = ShardConversion(
            source, output, seed, shard_count, skip_bad=skip_bad, progress=progress
        )
        written = job.run(Resources.capture().cores)
        remarks = _remarks(job)
    print_json({"output": output, **written._asdict(), "seed": seed, **remarks})


COMMANDS = (tiles, npy, lmdb, resize, shards)


@contextmanager
def _converting() -> Iterator["Progress"]:
    from imread_benchmark.jobs.progress import ConsoleProgress

    with (
        if_interrupted("nothing was written, and a new call starts from the first image"),
        ConsoleProgress() as progress,
    ):
        yield progress


def _remarks(job: "Converter") -> dict[str, object]:
    """Show the warnings, and give the last keys of every converter's JSON."""
    for warning in job.warnings:
        job.progress.note(f"warning: {warning}")
    return {
        "skipped": [{"path": name, "reason": cause} for name, cause in job.skipped],
        "renamed": job.renamed,
        "warnings": job.warnings,
    }


def _beside(source: Path, ending: str) -> Path:
    from imread_benchmark.datasets.open_path import place_for_copy

    return Path(f"{place_for_copy(source)}{ending}")


def _convert(
    path: Path, output: Path | None, layout: Layout, options: _Options, ending: str = ""
) -> None:
    """An output that was not given is named after its source, with `ending`."""
    from imread_benchmark.datasets.conversion.origins import open_origin
    from imread_benchmark.environments.resources import Resources
    from imread_benchmark.prepare.convert import Conversion
    from imread_benchmark.prepare.converter import check_outputs

    lr_path, scale, subset = options.paired_with, options.scale, options.subset
    sources, outputs = [path], [output or _beside(path, ending)]
    if lr_path:
        sources.append(lr_path)
        outputs.append(options.paired_output or _beside(lr_path, ending))
    elif options.paired_output or scale or options.lr_name:
        message = "--paired-output, --scale and --lr-name are for pairs"
        raise InputError(message, "give the LR images with --paired-with")
    check_outputs(outputs, sources, layout.name, is_lmdb=layout.container.is_lmdb)
    resources = Resources.capture()
    with (
        _converting() as progress,
        open_origin(path, lr_path, scale, options.lr_name, options.meta_info, subset) as origin,
    ):
        job = Conversion(
            origin,
            layout,
            outputs,
            scale,
            options.channel_order and options.channel_order.upper(),
            options.palette_indices,
            skip_bad=options.skip_bad,
            progress=progress,
        )
        written = job.run(resources.cores, resources.job_memory)
        remarks = _remarks(job)
    print_json(
        {
            "output": outputs[0],
            "item_count": written.entries,
            "layout": layout.name,
            "source_count": written.images,
            "paired_output": outputs[1] if lr_path else None,
            "scale": job.scale,
            **remarks,
        }
    )
