"""Decode a large JPEG at a half, a quarter or an eighth, if a resize follows. Pixels change."""

import math
from dataclasses import replace
from typing import Any

from imread_benchmark.speedups.recipes import Crop, Resize, Steps, first_crop
from imread_benchmark.speedups.sources import Source
from imread_benchmark.speedups.speedup import MEASURED, Speedup

REDUCE = Speedup("reduce", "JPEG decoding at a smaller scale", is_exact=False, needs=["defer"])


def reduced(source: Source, steps: Steps) -> tuple[Source, Steps] | None:
    """At the smallest scale that leaves the crop as many pixels as the resize gives."""
    box, rest = first_crop(steps, source.size)
    resize = rest[0] if rest else None
    is_jpeg = source.kind.format in ("JPEG", "MPO") and source.shrink == 1
    if not (is_jpeg and isinstance(resize, Resize) and resize.resample != 0):  # a mask's NEAREST
        return None
    most = min((box[2] - box[0]) // resize.size[0], (box[3] - box[1]) // resize.size[1])
    if not (shrink := next((shrink for shrink in (8, 4, 2) if shrink <= most), None)):
        return None
    size = math.ceil(source.size[0] / shrink), math.ceil(source.size[1] / shrink)
    left, top, right, bottom = (side / shrink for side in box)
    x, y = math.floor(left), math.floor(top)
    crop = Crop((x, y, math.ceil(right), math.ceil(bottom)))
    resize = resize._replace(box=(left - x, top - y, right - x, bottom - y))
    REDUCE.count()
    return replace(source, size=size, shrink=shrink), (crop, resize, *rest[1:])


def note_error(image: Any, original: Any) -> None:
    import numpy as np

    if error := np.mean(np.square(np.asarray(image, np.float32) - np.asarray(original))):
        REDUCE.count(MEASURED, f"{10 * math.log10(255**2 / error):.1f}")
