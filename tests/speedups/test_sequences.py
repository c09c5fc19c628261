"""Random calls on a few Pillow images, while checks and the cache's filling come at random too."""

import copy
import io
import os
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from imread_benchmark.speedups import sources
from imread_benchmark.speedups.calls.defer import _PixelAccess
from imread_benchmark.speedups.speedup import Speedup
from tests.speedups.outcomes import assert_same, count, opened, outcome
from tests.speedups.test_decoding import specimens

SEQUENCES = int(os.environ.get("SEQUENCES", "12"))
"""For each file. Raise it for a longer search."""
CALLS = [
    lambda a, _: a.load() and None,
    lambda a, _: a.load().__setitem__((3, 4), a.getpixel((20, 20))),
    lambda a, _: a.close(),
    lambda a, _: a.__exit__(),
    lambda a, _: a.verify(),
    lambda a, _: a.seek(1),
    lambda a, _: a.seek(0),
    lambda a, _: a.draft("L", (100, 60)),
    lambda a, _: a.draft("RGB", (100, 60)),
    lambda a, _: a.thumbnail((120, 120)),
    lambda a, _: a.putpalette(bytes(range(255, -1, -1)) * 3),
    lambda a, _: a.putalpha(99),
    lambda a, _: a.apply_transparency(),
    lambda a, _: a.info.clear(),
    lambda a, _: a.info.update(transparency=1),
    lambda a, _: a.getpalette(),
    lambda a, _: dict(a.getexif()),
    lambda a, _: a.save(stream := io.BytesIO(), "PNG", compress_level=0) or stream.getvalue(),
    lambda a, _: ImageDraw.Draw(a).line((0, 0, 99, 99), "red"),
    lambda a, _: ImageOps.exif_transpose(a, in_place=True),
    lambda a, b: a.paste(b),
    lambda a, b: a == b,
    lambda a, b: Image.blend(a, b, 0.3),
    lambda a, _: np.array(a),
    lambda a, _: copy.copy(a),
    lambda a, _: a.copy(),
    *(lambda a, _, mode=mode: a.convert(mode) for mode in ("RGB", "RGB", "L", "RGBA", "P")),
    lambda a, _: a.crop((5, 5, a.width - 5, a.height - 5)),
    lambda a, _: a.crop((9, 0, 140, 120)),
    *(lambda a, _, how=how: a.resize((150, 110), how) for how in (None, 0, 2)),
    lambda a, _: a.rotate(13, 2),
    lambda a, _: a.point(lambda level: 255 - level),
    lambda a, _: a.filter(ImageFilter.GaussianBlur(1.3)),
    lambda a, _: ImageEnhance.Contrast(a).enhance(1.3),
    lambda a, _: ImageOps.autocontrast(a),
    lambda a, _: a.split()[0],
]


def played(data, seed):
    """No pixel is looked at before the end, unless a call does so."""
    draws, images, results = Random(seed), [opened(data)], []
    _PixelAccess.is_wanted = False

    def step():
        result = draws.choice(CALLS)(draws.choice(images), draws.choice(images))
        return images.append(result) if isinstance(result, Image.Image) else result

    results += [outcome(step) for _ in range(draws.randint(1, 6))]
    return results + [outcome(lambda image=image: image) for image in images]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", specimens())
def test_any_calls_give_what_pillow_gives(start, monkeypatch, name):
    start("cache", "region", "png", "resample", "colour", "blur", "affine")
    chance = Random(name)
    monkeypatch.setattr(Speedup, "is_due", lambda *_: chance.random() < 0.2)
    monkeypatch.setattr(sources, "may_fill", lambda _: chance.random() < 0.5)
    monkeypatch.setattr(_PixelAccess, "is_wanted", False)
    for number in range(SEQUENCES):
        data, seed = specimens()[name] + b"%d" % number, f"{name} {number}"  # new to the cache
        assert_same(lambda data=data, seed=seed: played(data, seed), times=3)
    assert count("cache", why="hit") or name in ("cut", "bad-late-text", "apng", "gif", "tiff")
