"""`dataset tiles`, `npy` and `lmdb`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from imread_benchmark.cli.shared import (
    LrName,
    PairedWith,
    Scale,
    choice,
    path_argument,
    path_option,
    print_json,
)
from imread_benchmark.core.errors import InputError, if_interrupted
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.containers.lmdb import LMDB, LMDB_RAW
from imread_benchmark.layouts.containers.npy import NPY
from imread_benchmark.layouts.layout import CONTAINERS, TILE_SIZE, Layout, Tiling

Images = Annotated[
    Path, path_argument("A folder, ZIP or tar of images or NPY files; or an LMDB.", "IMAGES_PATH")
]
PairedOutput = Annotated[Path | None, path_option("Where the LR side goes.")]
SkipBad = Annotated[
    bool,
    typer.Option("--skip-bad", help="Leave out, and list, unreadable images and broken pairs."),
]
ChannelOrder = Annotated[
    str | None, typer.Option(metavar="bgr|rgb", help="Of NPY sources. By default bgr.")
]
PaletteIndices = Annotated[
    bool, typer.Option("--palette-indices", help="For masks: keep indices, not their colours.")
]
MetaInfo = Annotated[Path | None, path_option("Only the images that this list names.", "FILE")]

_FORMATS = {"png": FILES} | {each.name: each for each in CONTAINERS[1:]}
_ENCODINGS = {"png": LMDB, "raw": LMDB_RAW}


@dataclass(frozen=True)
class _Paired:
    path: Path | None
    output: Path | None
    scale: int | None
    name: str | None


@dataclass(frozen=True)
class _Reading:
    skip_bad: bool
    channel_order: str | None
    palette_indices: bool
    listing: Path | None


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
    stored_as: Annotated[
        str, typer.Option("--format", metavar="|".join(_FORMATS), help="What holds the tiles.")
    ] = "png",
    paired_with: PairedWith = None,
    paired_output: PairedOutput = None,
    scale: Scale = None,
    lr_name: LrName = None,
    skip_bad: SkipBad = False,
    channel_order: ChannelOrder = None,
    palette_indices: PaletteIndices = False,
    meta_info: MetaInfo = None,
) -> None:
    """Cut images into overlapping tiles, so that a crop does not cost a whole image."""
    tiling = Tiling(size, step or max(1, size // 2), threshold, keep_small)
    layout = Layout(_FORMATS[choice("--format", stored_as, _FORMATS)], tiling)
    if paired_with and not paired_output:
        raise InputError("--paired-with has no --paired-output", "say where the LR tiles go")
    paired = _Paired(paired_with, paired_output, scale, lr_name)
    reading = _Reading(skip_bad, channel_order, palette_indices, meta_info)
    _convert(images_path, output, layout, paired, reading)


def npy(
    images_path: Images,
    output: Annotated[
        Path | None, path_argument("A new folder. By default, IMAGES_PATH_npy.", "[OUTPUT]")
    ] = None,
    paired_with: PairedWith = None,
    paired_output: PairedOutput = None,
    scale: Scale = None,
    lr_name: LrName = None,
    skip_bad: SkipBad = False,
    channel_order: ChannelOrder = None,
    palette_indices: PaletteIndices = False,
    meta_info: MetaInfo = None,
) -> None:
    """Decode images into NPY files: height, width, channels, in BGR, as traiNNer reads them."""
    paired_output = paired_output or (paired_with and _beside(paired_with, "_npy"))
    paired = _Paired(paired_with, paired_output, scale, lr_name)
    output = output or _beside(images_path, "_npy")
    reading = _Reading(skip_bad, channel_order, palette_indices, meta_info)
    _convert(images_path, output, Layout(NPY), paired, reading)


def lmdb(
    images_path: Images,
    lmdb_path: Annotated[
        Path | None, path_argument("A new NAME.lmdb. By default, IMAGES_PATH.lmdb.", "[LMDB_PATH]")
    ] = None,
    encoding: Annotated[
        str,
        typer.Option(metavar="png|raw", help="png for traiNNer and BasicSR; raw is pre-decoded."),
    ] = "png",
    paired_with: PairedWith = None,
    paired_output: PairedOutput = None,
    scale: Scale = None,
    lr_name: LrName = None,
    skip_bad: SkipBad = False,
    channel_order: ChannelOrder = None,
    palette_indices: PaletteIndices = False,
    meta_info: MetaInfo = None,
) -> None:
    """Pack images into an LMDB."""
    layout = Layout(_ENCODINGS[choice("--encoding", encoding, _ENCODINGS)])
    paired_output = paired_output or (paired_with and _beside(paired_with, ".lmdb"))
    paired = _Paired(paired_with, paired_output, scale, lr_name)
    output = lmdb_path or _beside(images_path, ".lmdb")
    reading = _Reading(skip_bad, channel_order, palette_indices, meta_info)
    _convert(images_path, output, layout, paired, reading)


def _beside(source: Path, ending: str) -> Path:
    source = Path(os.path.abspath(source))
    name = source.name if source.is_dir() else source.stem.removesuffix(".tar")
    return source.parent / f"{name.removesuffix('.lmdb')}{ending}"


def _convert(path: Path, output: Path, layout: Layout, paired: _Paired, reading: _Reading) -> None:
    from imread_benchmark.cli.progress import ConsoleProgress
    from imread_benchmark.core.text import plural
    from imread_benchmark.datasets.conversion.convert import Conversion, check_outputs
    from imread_benchmark.datasets.conversion.origins import open_origin
    from imread_benchmark.environments.resources import Resources
    from imread_benchmark.layouts.errors import listed

    if not paired.path and (paired.output or paired.scale or paired.name):
        message = "--paired-output, --scale and --lr-name are for pairs"
        raise InputError(message, "give the LR images with --paired-with")
    outputs = [each for each in (output, paired.output) if each]
    check_outputs(outputs, [each for each in (path, paired.path) if each], layout)
    order = reading.channel_order and choice(
        "--channel-order", reading.channel_order, ("bgr", "rgb")
    )
    resources = Resources.capture()
    with (
        if_interrupted("nothing was written, and a new call starts from the first image"),
        ConsoleProgress() as progress,
        open_origin(path, paired.path, paired.scale, paired.name, reading.listing) as origin,
    ):
        job = Conversion(
            origin,
            layout,
            outputs,
            paired.scale,
            reading.skip_bad,
            progress,
            npy_order=order and order.upper(),
            palette_indices=reading.palette_indices,
        )
        written = job.run(resources.cores, resources.job_memory)
        warnings = origin.notes + job.warnings
        if job.skipped:
            causes = listed([f"{name}: {cause}" for name, cause in job.skipped], "; ")
            warnings.append(f"left out {plural(len(job.skipped), 'image')}: {causes}")
        for warning in warnings:
            progress.note(f"warning: {warning}")
    print_json(
        {
            "output": output,
            "item_count": written.entries,
            "layout": layout.name,
            "source_count": written.images,
            "paired_output": paired.output,
            "scale": job.scale,
            "skipped": [{"path": name, "reason": cause} for name, cause in job.skipped],
            "renamed": job.renamed,
            "warnings": warnings,
        }
    )
