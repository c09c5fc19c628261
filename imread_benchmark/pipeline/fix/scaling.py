"""Crop and resize with the original's random draws, and decode no more than that needs."""

import contextlib
import io
import math
import random
from typing import Any

from PIL import Image

from imread_benchmark.pipeline.fix.changes import Changes
from imread_benchmark.pipeline.fix.lazy import undecoded
from imread_benchmark.pipeline.fix.pixels import Pixels, as_array, as_pillow


def fast_resized_crop(crop: Any, changes: Changes, value: Any) -> Any:
    image = as_pillow(value)
    top, left, height, width = crop.get_params(image, crop.scale, crop.ratio)
    mode = crop.interpolation
    mode = random.choice(mode) if isinstance(mode, tuple | list) else mode
    return scaled(image, (left, top, left + width, top + height), tuple(crop.size), mode, changes)


def fast_resize(resize: Any, changes: Changes, value: Any) -> Any:
    image = as_pillow(value)
    size = [resize.size] if isinstance(resize.size, int) else resize.size
    if len(size) == 1:
        size = [int(size[0] * side / min(image.size)) for side in image.size[::-1]]
    return scaled(image, (0, 0, *image.size), tuple(size), resize.interpolation, changes)


def scaled(image: Any, box: tuple[int, ...], size: Any, mode: Any, changes: Changes) -> Any:
    """`box` is left, top, right and bottom, and `size` is height and width."""
    mode = getattr(mode, "value", mode)
    mode = Image.Resampling(mode).name.lower() if isinstance(mode, int) else mode
    data = undecoded(image) if changes.decodes else None
    is_jpeg = data is not None and image.format in ("JPEG", "MPO")
    shrink = changes.reduce(box, size) if changes.reduce and is_jpeg else 1
    exact = [side / shrink for side in box]
    box = (*map(math.floor, exact[:2]), *map(math.ceil, exact[2:]))
    part = decoded_part(image, data, box, shrink, changes) if data else image.crop(box)
    if changes.resize and shrink == 1 and mode in ("bilinear", "bicubic"):
        return Pixels(changes.resize(as_array(part), *size, mode))
    within = [side - start for side, start in zip(exact, box[:2] * 2, strict=True)]
    method = Image.Resampling[mode.removesuffix("-exact").upper()]
    return as_pillow(part).resize(size[::-1], method, within)


def decoded_part(image: Any, data: bytes, box: Any, shrink: int, changes: Changes) -> Any:
    size = math.ceil(image.width / shrink), math.ceil(image.height / shrink)
    with contextlib.suppress(Exception):  # Pillow reads some files that these refuse
        if changes.region:
            return Pixels(changes.region(data, size, box, shrink))
        if changes.decode and shrink == 1:
            whole = changes.decode(data)
            if whole.shape == (*size[::-1], 3):
                return Pixels(whole[box[1] : box[3], box[0] : box[2]])
    if shrink > 1:
        image = Image.open(io.BytesIO(data))
        image.draft("RGB", (image.width // shrink, image.height // shrink))
        if image.size != size:
            raise ValueError("Pillow chose another scale")
    return image.crop(box)


def shrink_for(box: tuple[int, ...], size: tuple[int, int]) -> int:
    """The most that a JPEG may be scaled down by, for its box to keep the output's size."""
    most = min((box[3] - box[1]) // size[0], (box[2] - box[0]) // size[1])
    return next((shrink for shrink in (8, 4, 2) if shrink <= most), 1)


def with_simplejpeg(data: bytes) -> Any:
    import simplejpeg

    return simplejpeg.decode_jpeg(data)
