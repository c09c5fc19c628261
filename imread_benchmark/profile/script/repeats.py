"""Faults in which workers, or epochs, repeat each other. Each is shown on the real Dataset."""

import hashlib
import itertools
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import torch
from torch.utils.data import Dataset, get_worker_info

from imread_benchmark.profile.script.trials import (
    Endless,
    clone_loader,
    keys_of,
    leaves,
    length_of,
    seed_all,
)

_DRAWS = (3, 5), (8, 24)
"""The fewest and the most: to find a suspect, and to confirm it. Slow samples get the fewest."""
_FEWEST_CHANGES = 3
"""In fewer, two sound workers could agree by chance."""
_DRAWING_SECONDS = 5
_STREAMED_SAMPLES = 16


def _digest(value: Any) -> str:
    found = hashlib.sha256()
    for leaf in leaves(value):
        if torch.is_tensor(leaf):
            found.update(leaf.detach().contiguous().flatten().view(torch.uint8).numpy().tobytes())
        elif hasattr(leaf, "tobytes"):
            found.update(leaf.tobytes())
        elif isinstance(leaf, str | bytes | int | float):
            found.update(repr(leaf).encode())
    return found.hexdigest()


class _Again(Dataset[Any]):
    """Item n is the digests of one sample, loaded n times: as it comes, and then seeded alike."""

    __getitems__ = None

    def __init__(self, dataset: Any, key: Any) -> None:
        self._dataset, self._key = dataset, key

    def __getitem__(self, count: int) -> tuple[list[str], list[str]]:
        free, seeded = [_digest(self._dataset[self._key]) for _ in range(count)], []
        for _ in range(count):
            seed_all()
            seeded.append(_digest(self._dataset[self._key]))
        return free, seeded


def repeated_draws(loader: Any, sample_seconds: float, *, with_init: bool = True) -> list[str]:
    """Who repeats the random draws of a map-style Dataset: "worker", "epoch", both or neither."""
    workers = min(loader.num_workers, 2)
    is_batched = loader.batch_sampler is not None
    key = next(iter(Endless(keys_of(loader))))
    dataset = _Again(loader.dataset, key[0] if is_batched else key)
    # Persistent workers go on drawing, and a Dataset that is told its epoch may seed itself.
    restarts = not loader.persistent_workers and length_of(keys_of(loader)) is not None
    epochs = 2 if restarts and not hasattr(loader.dataset, "set_epoch") else 1

    def repeaters(count: int, changes: int) -> list[str]:
        keys = [[count] if is_batched else count] * workers
        trial = clone_loader(
            loader, workers=workers, keys=keys, dataset=dataset, collate=_same, with_init=with_init
        )
        draws = [[got[0] if is_batched else got for got in trial] for _ in range(epochs)]
        rivals = {"worker": draws[0][1:], "epoch": [epoch[0] for epoch in draws[1:]]}
        return [
            who
            for who, others in rivals.items()
            if any(
                one == other and count - max(Counter(one).values()) >= changes
                for one, other in zip(draws[0][0], others[0] if others else (), strict=False)
            )
        ]

    affordable = int(_DRAWING_SECONDS / (2 * epochs * sample_seconds + 1e-9))
    first, confirming = (min(max(affordable, fewest), most) for fewest, most in _DRAWS)
    return repeaters(first, 1) and repeaters(confirming, _FEWEST_CHANGES)


def _same(samples: Any) -> Any:
    return samples


class Streams(NamedTuple):
    are_the_same: bool
    idle_workers: int


def compare_streams(loader: Any) -> Streams:
    """What the workers of an IterableDataset give first."""
    free, seeded = _first_samples(loader, seeds=False), _first_samples(loader, seeds=True)

    def agree(streams: dict[int, list[tuple[str, str | None]]], side: int) -> bool:
        first, *others = ([pair[side] for pair in stream] for stream in streams.values())
        return bool(first[1:] and None not in first and first in others)

    # Workers that draw their samples at random agree only when seeded alike, and are sound.
    is_unsplit = bool(free and seeded) and agree(seeded, 0) and (agree(free, 0) or agree(free, 1))
    return Streams(is_unsplit, loader.num_workers - len(free))


def _first_samples(loader: Any, *, seeds: bool) -> dict[int, list[tuple[str, str | None]]]:
    """By worker: each sample's digest, and that of its labels, which no augmentation changes."""

    def digests(given: Any) -> tuple[int, list[tuple[str, str | None]]]:
        info, samples = get_worker_info(), given if loader.batch_size else [given]
        return info.id if info else 0, [(_digest(sample), _labels(sample)) for sample in samples]

    start = seed_all if seeds else lambda: None
    trial = clone_loader(loader, workers=loader.num_workers, collate=digests, start_worker=start)
    rounds = -(-_STREAMED_SAMPLES // (loader.batch_size or _STREAMED_SAMPLES // 2))
    found: dict[int, list[tuple[str, str | None]]] = defaultdict(list)
    for worker, samples in itertools.islice(trial, rounds * loader.num_workers):
        found[worker] += samples
    return found


def _labels(sample: Any) -> str | None:
    small = [x for x in leaves(sample) if isinstance(x, str | int) or getattr(x, "ndim", 2) < 2]
    return _digest(small) if small else None
