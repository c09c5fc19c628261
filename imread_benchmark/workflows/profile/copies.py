"""Resized copies of the few files that a search reads, to measure what a whole copy would gain."""

import contextlib
import os
from pathlib import Path
from statistics import median

from imread_benchmark.datasets.conversion.resize import Resize, resize_command, resized_copy
from imread_benchmark.formats.format import ImageError
from imread_benchmark.formats.images import IMAGE_SUFFIXES, any_header
from imread_benchmark.workflows.profile.offer import StoppedScript

_WORTH_COPYING = 1.25
"""The median image's shorter side, over the copy's."""
_ANY_FOLDER = "IMAGES"


def make_copies(script: StoppedScript, side: int, folder: Path) -> list[str] | None:
    """Returns the command that would copy the whole dataset. None if its images are small."""
    files, resize = script.files(), Resize(side)
    sides = {}
    for path in (path for path in files.paths if path.lower().endswith(IMAGE_SUFFIXES)):
        with contextlib.suppress(OSError, ImageError), open(path, "rb") as file:
            sides[path] = min(any_header(file).size)
    if not sides or median(sides.values()) < _WORTH_COPYING * side:
        return None
    copies = {}
    for number, path in enumerate(sides):
        with contextlib.suppress(ImageError):
            (copy := folder / f"copy-{number}").write_bytes(
                resized_copy(Path(path).read_bytes(), resize).data
            )
            copies[path] = str(copy)
    script.use_copies(copies)
    root = os.path.abspath(files.root) if files.root else _ANY_FOLDER
    return resize_command(root, f"{root}-{side}", resize)
