"""What a script sees of a load, with and without the speed-ups."""

import io

import numpy as np
import torch
from PIL import Image

from imread_benchmark.speedups.interceptor import loading
from imread_benchmark.speedups.speedup import job


def noisy(seed=0, size=(320, 240)):
    """With edges in every block, so that a pixel from the wrong neighbour shows."""
    generator = np.random.default_rng(seed)
    coarse = generator.integers(0, 256, (size[1] // 3 + 1, size[0] // 3 + 1, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BILINEAR)


def opened(data):
    return Image.open(io.BytesIO(data))


def outcome(load):
    try:
        value = load()
    except Exception as error:
        return type(error), str(error).split("<_io.")[0]
    return seen(value)


def seen(value):
    if isinstance(value, list | tuple):
        return list(map(seen, value))
    if isinstance(value, Image.Image):
        colours = value.convert("RGBA").tobytes() if value.mode == "P" else None
        return type(value), value.mode, value.size, value.tobytes(), dict(value.info), colours
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.strides, value.flags.owndata, value.tobytes()
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride(), value.numpy().tobytes()
    return value


def assert_same(load, times=1):
    expected = outcome(load)
    for _ in range(times):
        with loading():
            assert outcome(load) == expected
    assert not count(event="turned off"), job.counts
    return expected


def count(name=None, event="used", why=None):
    wanted = name, event, why
    matches = (all(w in (None, k) for w, k in zip(wanted, key, strict=True)) for key in job.counts)
    return sum(n for n, ok in zip(job.counts.values(), matches, strict=True) if ok)
