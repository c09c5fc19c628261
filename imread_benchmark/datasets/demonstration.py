"""The built-in samples, cut from the photographs that scikit-image ships."""

import io
import os
import random
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

from PIL import Image

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError

# Public domain or CC0; `skimage.data` documents the author of each.
_PHOTOGRAPHS = (
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "retina.jpg",
    "rocket.jpg",
)
_CUTS = 16
_SHAPES = ((500, 375), (375, 500), (500, 333), (320, 240))
_EXERCISE_PAIRS, EXERCISE_SIDE = 50, 128

_Photographs = dict[str, Image.Image]
_Files = Iterator[tuple[str, bytes]]


def demonstration_folder() -> Path:
    """Its sizes and qualities are a web dataset's."""
    return _made_at_first_use("built-in-sample-1", _web_images)


def exercise_folders() -> tuple[Path, Path]:
    """50 pairs of 128 x 128 PNGs: sharp ones, and the same shrunk and enlarged again."""
    folder = _made_at_first_use("50-pairs-1", _pairs)
    return folder / "hr", folder / "lr"


def _made_at_first_use(name: str, make: Callable[[_Photographs], _Files]) -> Path:
    if os.path.isdir(folder := files.cache_directory() / name):
        return folder
    cache = files.writable_cache("give a folder of your own images")
    spec = find_spec("skimage")
    shipped = Path(spec.origin).with_name("data") if spec and spec.origin else None
    sources = [shipped / name for name in _PHOTOGRAPHS if shipped and (shipped / name).is_file()]
    if not sources:
        message = "the built-in sample needs the photographs that come with scikit-image"
        raise BenchmarkError(message, "pip install scikit-image, or give a folder of images")
    photographs = {source.stem: Image.open(source).convert("RGB") for source in sources}
    with files.staging(cache) as staged:
        for relative, data in make(photographs):
            (staged / relative).parent.mkdir(exist_ok=True)
            files.write_synced(staged / relative, data)
        if not folder.is_dir():
            files.commit_directory(staged, folder)
    return folder


def _web_images(photographs: _Photographs) -> _Files:
    for name, photograph in photographs.items():
        for number in range(_CUTS):
            yield f"{name}-{number:02}.jpg", _cut(photograph, number)


def _pairs(photographs: _Photographs) -> _Files:
    side, draw = EXERCISE_SIDE, random.Random(0).random
    for number, photograph in zip(range(_EXERCISE_PAIRS), cycle(photographs.values())):
        left, top = (int((length - side) * draw()) for length in photograph.size)
        sharp = photograph.crop((left, top, left + side, top + side))
        blurred = sharp.resize((side // 4, side // 4)).resize(sharp.size)
        for folder, image in (("hr", sharp), ("lr", blurred)):
            image.info = {}
            image.save(stream := io.BytesIO(), "PNG")
            yield f"{folder}/{number:02}.png", stream.getvalue()


def _cut(photograph: Image.Image, number: int) -> bytes:
    draw = random.Random(number).random
    width, height = _SHAPES[number % len(_SHAPES)]
    scale = min(photograph.width / width, photograph.height / height) * (0.8 + 0.2 * draw())
    left = (photograph.width - scale * width) * draw()
    top = (photograph.height - scale * height) * draw()
    box = (left, top, left + scale * width, top + scale * height)
    stream = io.BytesIO()
    cut = photograph.resize((width, height), Image.Resampling.LANCZOS, box)
    cut.save(stream, "JPEG", quality=(75, 90, 95)[number % 3])
    return stream.getvalue()
