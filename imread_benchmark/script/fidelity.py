"""Compare a rewritten Dataset with the script's own, on real samples and the same random draws."""

import math
import random
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from imread_benchmark.pipeline.fix.compose import kind_of
from imread_benchmark.pipeline.fix.loader import fetch
from imread_benchmark.script.trials import leaves, seed_all

IDENTICAL = {"levels": 0, "psnr_db": None}


def seeded_sample(dataset: Any, key: Any, seed: int) -> tuple[Any, tuple[float, ...]]:
    """With each generator's next draw, which shows whether as many were made."""
    seed_all(seed)
    sample = fetch(dataset, [key])
    return sample, (random.random(), np.random.rand(), float(torch.rand(1)))


def difference(
    theirs: list[Any], dataset: Any, keys: list[Any], composes: Iterable[Any]
) -> dict[str, Any] | None:
    """The most levels by which a pixel differs, and the worst PSNR. None if anything else does.

    `theirs` holds the seeded sample of each key.
    """
    most = worst = 0.0
    steps = (step for compose in composes for step in compose.transforms)
    # The largest, and none that we do not know: a difference may seem larger than it is.
    deviation = max((list(s.std) for s in steps if kind_of(s) == "Normalize"), default=[1.0])
    for seed, (key, (sample, draws)) in enumerate(zip(keys, theirs, strict=True)):
        ours, our_draws = seeded_sample(dataset, key, seed)
        firsts, seconds = list(leaves(sample)), list(leaves(ours))
        if draws != our_draws or len(firsts) != len(seconds):
            return None
        for first, second in zip(firsts, seconds, strict=True):
            if (levels := _levels(first, second, deviation)) is None:
                return None
            most = max(most, float(np.abs(levels).max(initial=0)))
            worst = max(worst, float(np.square(levels).mean()) if levels.size else 0)
    return {"levels": most, "psnr_db": 10 * math.log10(255**2 / worst) if worst else None}


def _levels(first: Any, second: Any, deviation: list[float]) -> Any:
    """Their difference, in 8-bit levels. Only an image may have any."""
    if type(first) is not type(second):
        return None
    first, second = np.asarray(first), np.asarray(second)
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return None
    if first.ndim < 3:
        return np.zeros(0) if np.array_equal(first, second) else None
    levels = first.astype(np.float32) - second
    if first.dtype.kind != "f":
        return levels
    if len(deviation) in (1, levels.shape[-3]):
        levels *= np.asarray(deviation, np.float32).reshape(-1, 1, 1)
    return levels * 255
