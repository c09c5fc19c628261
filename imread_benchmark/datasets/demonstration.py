"""The built-in sample: JPEGs cut from the photographs that scikit-image ships."""

import io
import random
from importlib.util import find_spec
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


def demonstration_folder() -> Path:
    """Make the sample at first use. Its sizes and qualities are a web dataset's."""
    cache = files.cache_directory()
    folder = cache / "built-in-sample-1"
    if folder.is_dir():
        return folder
    spec = find_spec("skimage")
    shipped = Path(spec.origin).with_name("data") if spec and spec.origin else None
    sources = [shipped / name for name in _PHOTOGRAPHS if shipped and (shipped / name).is_file()]
    if not sources:
        message = "the built-in sample needs the photographs that come with scikit-image"
        raise BenchmarkError(message, "pip install scikit-image, or give a folder of images")
    with files.staging(cache) as staged:
        for source in sources:
            with Image.open(source) as opened:
                photograph = opened.convert("RGB")
            for number in range(_CUTS):
                name = f"{source.stem}-{number:02}.jpg"
                files.write_synced(staged / name, _cut(photograph, number))
        if not folder.is_dir():
            files.commit_directory(staged, folder)
    return folder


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
