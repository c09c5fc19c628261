"""Compare a rewritten Dataset with the script's own, on real samples and the same random draws."""

import math
import random
from typing import Any

import numpy as np
import torch

from imread_benchmark.script.fix.loader import compose_of
from imread_benchmark.script.fix.transforms import kind_of
from imread_benchmark.script.trials import leaves, seed_all


def seeded_sample(dataset: Any, key: Any, seed: int) -> tuple[Any, tuple[float, ...]]:
    """With each generator's next draw, which shows whether as many were made."""
    seed_all(seed)
    sample = dataset[key]
    return sample, (random.random(), np.random.rand(), float(torch.rand(1)))


def difference(
    theirs: list[Any], dataset: Any, keys: list[Any], original: Any
) -> dict[str, Any] | None:
    """The most levels by which a pixel differs, and the worst PSNR. None if anything else does.

    `theirs` holds the seeded sample of each key.
    """
    most = worst = 0.0
    for seed, (key, (sample, draws)) in enumerate(zip(keys, theirs, strict=True)):
        ours, our_draws = seeded_sample(dataset, key, seed)
        pairs = list(zip(leaves(sample), leaves(ours), strict=False))
        if draws != our_draws or len(pairs) != len(list(leaves(sample))):
            return None
        for first, second in pairs:
            if (levels := _levels(first, second, original)) is None:
                return None
            most = max(most, float(np.abs(levels).max(initial=0)))
            worst = max(worst, float(np.square(levels).mean()) if levels.size else 0)
    return {"levels": most, "psnr_db": 10 * math.log10(255**2 / worst) if worst else None}


def _levels(first: Any, second: Any, dataset: Any) -> Any:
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
    steps = compose_of(dataset).transforms if compose_of(dataset) else ()
    # After a normalisation that we do not know, a difference seems larger than it is.
    for step in steps:
        if kind_of(step) == "Normalize" and len(step.std) == levels.shape[-3]:
            levels *= np.asarray(step.std, np.float32).reshape(-1, 1, 1)
    return levels * 255
