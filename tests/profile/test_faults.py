"""Each fault is found on a real DataLoader, and its cured twin raises no alarm."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

from imread_benchmark.profile.script import faults, repeats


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
        (own, {}, "worker epoch"),
        (lambda d, i: own(d, i) + random.random(), {}, "worker epoch"),
        (
            lambda *_: np.random.rand(),
            {"worker_init_fn": lambda _: np.random.seed(1)},
            "worker epoch",
        ),
        (own, {"worker_init_fn": reseeding(lambda: get_worker_info().id)}, "epoch"),
        (own, {"num_workers": 1}, "epoch"),
        (own, {"num_workers": 1, "persistent_workers": True}, ""),
        (own, {"worker_init_fn": reseeding(torch.initial_seed)}, ""),
        (lambda *_: random.random() < 0.5, {}, ""),
        (lambda _, index: np.random.default_rng(index).random(), {}, ""),
    ],
)
def test_repeated_draws(draw, options, who):
    loader = DataLoader(Drawing(draw), 2, **{"num_workers": 2, **options})
    assert repeats.repeated_draws(loader, 0) == who.split()


def test_repeated_draws_are_found_however_slow_the_samples():
    loader = DataLoader(Drawing(own), 2, num_workers=2)
    assert repeats.repeated_draws(loader, sample_seconds=60) == ["worker", "epoch"]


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


def found(loader, threads=1):
    seen = faults.Seen({}, 1, torch.zeros(1), 1, False, threads, 0, False, 0)
    seen.copied_bytes = faults.copied_bytes(loader.dataset)
    watched = SimpleNamespace(abandoned=0, is_cycled=False)
    return {
        kind: f"{message} {fix}" for kind, message, fix in faults.find(loader, watched, seen, 2)
    }


def test_the_advice_on_repeated_draws_fits_their_cause():
    def seed_worker(number):
        random.seed(number)

    loader = DataLoader(
        Drawing(lambda *_: random.random()), num_workers=2, worker_init_fn=seed_worker
    )
    said = found(loader)["repeated-random-draws"]
    assert said.startswith("Every epoch makes")
    assert "worker_init_fn (seed_worker)" in said
    said = found(DataLoader(Drawing(own), num_workers=2, worker_init_fn=seed_worker))
    assert "Every worker and every epoch" in said["repeated-random-draws"]
    assert "the Dataset's own generator" in said["repeated-random-draws"]


def test_threads_and_many_objects():
    dataset = Drawing(lambda *_: 0)
    loader = DataLoader(dataset, num_workers=2, persistent_workers=True)
    assert (list(found(loader, 2)), list(found(loader, 8))) == ([], ["too-many-threads"])
    shared = list(range(2000))
    dataset.records = {n: SimpleNamespace(text=f"{n:03000}", all=shared) for n in range(20_000)}
    assert faults.copied_bytes(dataset) == pytest.approx(20_000 * 3000, rel=0.15)
    assert list(found(loader)) == ["worker-memory"]
