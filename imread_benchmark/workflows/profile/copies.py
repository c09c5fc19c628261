"""Resized copies of the few files that the runs read, to measure what a whole copy would gain."""

import contextlib
import math
import os
from functools import partial
from pathlib import Path
from statistics import median

from imread_benchmark.analysis.script_profile import CopyNote
from imread_benchmark.analysis.training import psnr_of
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.datasets.conversion.crop_error import Original
from imread_benchmark.datasets.conversion.resize import Resize, resize_command, resized_copy
from imread_benchmark.formats.format import ImageError
from imread_benchmark.formats.images import IMAGE_SUFFIXES, any_header, read_rgb
from imread_benchmark.layouts.pixels import LEAST_PSNR
from imread_benchmark.workflows.profile.stopped import StoppedScript

_WORTH_COPYING = 1.25
"""The median image's shorter side, over the copy's."""
_LARGER = (1, 1.5, 2)
_ANY_FOLDER = "IMAGES"


def make_copies(
    script: StoppedScript, crop: tuple[int, float], folder: Path, threads: int
) -> CopyNote | None:
    """None if the images are so small that no copy of them is both near and much smaller."""
    files, sides = script.files(), {}
    for path in (path for path in files.paths if path.lower().endswith(IMAGE_SUFFIXES)):
        with contextlib.suppress(OSError, ImageError), open(path, "rb") as file:
            sides[path] = min(any_header(file).size)
    if len(sides) > len(script.info.keys):  # a mask or a partner, which no copy may blur
        return None
    least = crop[0] / math.sqrt(crop[1])  # the closest crop is then not enlarged
    for resize in (Resize(32 * math.ceil(factor * least / 32)) for factor in _LARGER):
        if not sides or median(sides.values()) < _WORTH_COPYING * resize.shorter_side:
            return None
        copies = {path: str(folder / f"copy-{number}") for number, path in enumerate(sides)}
        errors = ordered_map(partial(_write_copy, resize, crop), copies.items(), threads)
        if (psnr := psnr_of(max(errors))) >= LEAST_PSNR:
            script.use_copies(copies)
            root = os.path.abspath(files.root) if files.root else _ANY_FOLDER
            command = resize_command(root, f"{root}-{resize.shorter_side}", resize)
            return CopyNote(command=command, psnr_db=psnr)
    return None


def _write_copy(resize: Resize, crop: tuple[int, float], paths: tuple[str, str]) -> float:
    """Returns the mean squared error of its worst crop. A damaged file stays as it is."""
    data, error = Path(paths[0]).read_bytes(), 0.0
    with contextlib.suppress(ImageError):
        original, data = Original(read_rgb(data), *crop), resized_copy(data, resize).data
        error = original.squared_error(read_rgb(data))
    Path(paths[1]).write_bytes(data)
    return error
