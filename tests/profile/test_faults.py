"""Each fault is found on a real DataLoader, and its cured twin raises no alarm."""

import random

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

from imread_benchmark.profile.script import examine, faults, repeats, trials
from imread_benchmark.profile.script.link import Link


class Drawing(Dataset):
    def __init__(self, draw):
        self.draw, self.own = draw, np.random.default_rng(0)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.tensor(float(self.draw(self, index))), index


def own(dataset, _):
    return dataset.own.random()


def reseeding(seed):
    return lambda _: setattr(get_worker_info().dataset, "own", np.random.default_rng(seed()))


@pytest.mark.parametrize(
    ("draw", "options", "who"),
    [
        (own, {}, "worker"),
        (lambda d, i: own(d, i) + random.random(), {}, "worker"),
        (lambda *_: np.random.rand(), {"worker_init_fn": lambda _: np.random.seed(1)}, "worker"),
        (own, {"worker_init_fn": reseeding(lambda: get_worker_info().id)}, "epoch"),
        (own, {"num_workers": 1}, "epoch"),
        (own, {"num_workers": 1, "persistent_workers": True}, None),
        (own, {"worker_init_fn": reseeding(torch.initial_seed)}, None),
        (lambda *_: random.random() < 0.5, {}, None),
        (lambda _, index: np.random.default_rng(index).random(), {}, None),
    ],
)
def test_repeated_draws(draw, options, who):
    loader = DataLoader(Drawing(draw), 2, **{"num_workers": 2, **options})
    assert repeats.repeated_draws(loader) == who


class Stream(IterableDataset):
    def __init__(self, indices):
        self.indices = indices

    def __iter__(self):
        return ((torch.rand(3, 2, 2), index) for index in self.indices(get_worker_info().id))


@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        (lambda _: range(99), (True, 0)),
        (lambda worker: range(worker, 99, 2), (False, 0)),
        (lambda _: random.choices(range(99), k=99), (False, 0)),
        (lambda worker: range(0 if worker else 99), (False, 1)),
    ],
)
def test_streams_that_are_not_split_or_leave_a_worker_idle(indices, expected):
    assert repeats.compare_streams(DataLoader(Stream(indices), 4, num_workers=2)) == expected


def kinds(loader, cores=2, step_seconds=1.0, threads=1):
    seen = {"threads": threads, "batch": torch.zeros(1), "clipped": False}
    seen["restart_seconds"] = trials.restart_seconds(loader)
    return [kind for kind, *_ in faults.find(loader, seen, step_seconds, cores)]


def test_restarts_threads_and_long_lists():
    dataset = Drawing(lambda *_: 0)
    assert kinds(DataLoader(dataset, num_workers=2), step_seconds=99, threads=2) == []
    assert kinds(DataLoader(dataset, num_workers=2), step_seconds=1e-6) == ["workers-restart"]
    lasting = DataLoader(dataset, num_workers=2, persistent_workers=True)
    assert kinds(lasting, step_seconds=1e-6, threads=8) == ["too-many-threads"]
    dataset.samples = [(f"/data/train/{n:080}.jpg", 1) for n in range(400_000)]
    assert kinds(lasting) == ["worker-memory"]


def test_doubles_and_clipped_16_bit_images(monkeypatch):
    def load(*_):
        deep = Image.fromarray(np.full((4, 4), 30000, np.uint16))
        return np.asarray(deep.convert("RGB")) / 255

    monkeypatch.setattr(examine, "_SECONDS", 0.01)
    monkeypatch.setattr(Image.Image, "convert", Image.Image.convert)  # so that it is put back
    dataset = type("Deep", (Drawing,), {"__getitem__": load})(None)
    found = examine.examine(
        DataLoader(dataset, num_workers=1), None, 0, Link("", 2, False, None, None)
    )
    assert [kind for kind, *_ in found["faults"]] == ["float64-batches", "clipped-16-bit"]
