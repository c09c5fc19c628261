"""Resized copies or tiles of the few files that the runs read, to measure what all would gain."""

import contextlib
import math
import os
from functools import partial
from pathlib import Path
from statistics import median

from PIL import Image

from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.datasets.conversion.crop_error import Original
from imread_benchmark.datasets.conversion.resize import Resize, resize_command, resized_copy
from imread_benchmark.evidence.training import psnr_of
from imread_benchmark.formats.format import ImageError
from imread_benchmark.formats.images import IMAGE_SUFFIXES, any_header, read_rgb
from imread_benchmark.layouts.layout import TILE_SIZE
from imread_benchmark.layouts.pixels import LEAST_PSNR
from imread_benchmark.profile.note import CopyNote
from imread_benchmark.profile.stopped import Files, StoppedScript

_WORTH_COPYING, _WORTH_TILING = 1.25, 2
"""The median image's shorter side, over the copy's or the tile's."""
_LARGER = (1, 1.5, 2)


def make_copies(
    script: StoppedScript, crop: tuple[int, float], folder: Path, threads: int
) -> CopyNote | None:
    """None if the images are so small that no copy of them is both near and much smaller."""
    samples = _shorter_sides(files := script.files())
    if {len(sample) for sample in samples} != {1}:  # a mask or a partner, which no copy may blur
        return None
    sides = {path: side for sample in samples for path, side in sample.items()}
    least = crop[0] / math.sqrt(crop[1])  # the closest crop is then not enlarged
    for resize in (Resize(32 * math.ceil(factor * least / 32)) for factor in _LARGER):
        if median(sides.values()) < _WORTH_COPYING * resize.shorter_side:
            return None
        copies = {path: str(folder / f"copy-{number}") for number, path in enumerate(sides)}
        errors = ordered_map(partial(_write_copy, resize, crop), copies.items(), threads)
        if (psnr := psnr_of(max(errors))) >= LEAST_PSNR:
            script.use_copies(copies)
            root = os.path.abspath(files.root) if files.root else _folder_of(list(sides))
            command = resize_command(root, f"{root}-{resize.shorter_side}", resize)
            return CopyNote(command=command, psnr_db=psnr)
    return None


def make_tiles(script: StoppedScript, crop_side: int, folder: Path) -> CopyNote | None:
    """For a Dataset that crops an image, or an image and its partner in another folder."""
    samples = [sorted(s.items(), key=lambda p: -p[1]) for s in _shorter_sides(script.files())]
    size = TILE_SIZE * math.ceil(2 * crop_side / TILE_SIZE)
    if {len(sample) for sample in samples} not in ({1}, {2}):
        return None
    roots = [_folder_of([path for path, _ in side]) for side in zip(*samples, strict=True)]
    scales = {sample[0][1] / sample[-1][1] for sample in samples}
    if len(scales) > 1 or size % scales.pop() or (roots[1:] and os.path.commonpath(roots) in roots):
        return None
    if median(sample[0][1] for sample in samples) < _WORTH_TILING * size:
        return None
    sides = {path: min(size * side // s[0][1], side) for s in samples for path, side in s}
    tiles = {path: str(folder / f"tile-{number}.png") for number, path in enumerate(sides)}
    for path, side in sides.items():
        with Image.open(path) as image:
            pixels = image.convert("RGB") if image.mode == "CMYK" else image
            pixels.crop((0, 0, side, side)).save(tiles[path], compress_level=1)
    script.use_copies(tiles)
    command = ["imread-benchmark", "dataset", "tiles", roots[0], f"{roots[0]}-tiles"]
    if roots[1:]:
        command += ["--paired-with", roots[1], "--paired-output", f"{roots[1]}-tiles"]
    return CopyNote(command=[*command, "--size", str(size), "--keep-small"], psnr_db=None)


def _shorter_sides(files: Files) -> list[dict[str, int]]:
    """Of each sample's images, by their paths."""
    samples: list[dict[str, int]] = [{} for _ in files.samples]
    for sides, paths in zip(samples, files.samples, strict=True):
        for path in (path for path in paths if path.lower().endswith(IMAGE_SUFFIXES)):
            with contextlib.suppress(OSError, ImageError), open(path, "rb") as file:
                sides[path] = min(any_header(file).size)
    return samples


def _folder_of(paths: list[str]) -> str:
    return os.path.commonpath(list(map(os.path.dirname, paths)))


def _write_copy(resize: Resize, crop: tuple[int, float], paths: tuple[str, str]) -> float:
    """Returns the mean squared error of its worst crop. A damaged file stays as it is."""
    data, error = Path(paths[0]).read_bytes(), 0.0
    with contextlib.suppress(ImageError):
        original, data = Original(read_rgb(data), *crop), resized_copy(data, resize).data
        error = original.squared_error(read_rgb(data))
    Path(paths[1]).write_bytes(data)
    return error
