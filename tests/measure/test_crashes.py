"""The coordinator is killed amid its writes. After each resume the evidence is whole."""

import json
import random
import shutil
import subprocess
import sys
import time

import pytest

from imread_benchmark.api import load_runs
from imread_benchmark.core.progress import Progress
from imread_benchmark.measure.pull import pull
from imread_benchmark.stores.uri import open_store
from tests import forked
from tests.lab import wait_until

# A file is synced when it has been written, and then renamed; an upload is linked into its store.
KILLED_AT = """
import itertools, os, sys
from imread_benchmark.cli import main

fatal, steps = int(sys.argv.pop(1)), itertools.count()

def counted(call):
    return lambda *a, **k: os.kill(os.getpid(), 9) if next(steps) == fatal else call(*a, **k)

for name in ("fsync", "rename", "replace", "link"):
    setattr(os, name, counted(getattr(os, name)))
main()
"""
STORE = "--remote-store=store"
_WAYS = [("sequential", "exec"), ("turns", "exec"), ("turns", "fork"), ("frozen", "fork")]


def start_afresh(lab):
    for name in ("artifacts", "store", "pulled"):
        shutil.rmtree(lab.path / name, ignore_errors=True)


def resume_and_check(lab, run_count):
    wait_until(lambda: not lab.survivors(), 10)
    kept = lab.bundles()
    assert lab.campaign(STORE).counts == (run_count - len(kept), len(kept), 0)
    assert all(bundle in lab.bundles() for bundle in kept)
    pull(open_store(str(lab.path / "store")), lab.path / "pulled", Progress())
    here, there = (
        {run.bundle_id for run in load_runs(lab.path / n)} for n in ("artifacts", "pulled")
    )
    assert len(here) == run_count
    assert here == there
    assert "running" not in json.dumps(lab.attempts())
    assert not [
        *lab.root.glob("quarantine/*"),
        *lab.root.glob(".staging/*"),
        *lab.root.rglob("*.tmp"),
    ]


def kill_at_steps(lab, first, stride):
    lab.plan()
    variables = forked.on("program") | lab.variables
    for step in range(first, 1000, stride):
        start_afresh(lab)
        command = [sys.executable, "-c", forked.INSTALL + KILLED_AT, str(step)]
        command += [*lab.campaign_arguments(), STORE]
        done = subprocess.run(
            command, cwd=lab.path, env=variables, capture_output=True, check=False
        )
        if done.returncode == 0:
            break
        assert done.returncode == -9, done.stderr
        resume_and_check(lab, 1)
    assert 50 < step < 500


def test_a_kill_at_some_writes_renames_and_uploads(lab):
    kill_at_steps(lab, 7, 23)


@pytest.mark.large
@pytest.mark.parametrize("first", range(2))
def test_a_kill_at_every_write_rename_and_upload(lab, first):
    kill_at_steps(lab, first, 2)


def kill_at_random(lab, seed, count, earliest, latest):
    """Each start resumes what the last kill left, until a campaign gets to its end."""
    schedule, start = _WAYS[seed]
    loader = {"worker_profiles": {"workers": 1}} if schedule == "frozen" else None
    measurement, execution = {"schedule": schedule}, {"start": start}
    decoders = ["pillow", "simplejpeg"]
    lab.plan(decoders, loader=loader, repetitions=4, measurement=measurement, execution=execution)
    draw, kept, kills = random.Random(seed), [], 0
    while kills < count:
        with lab.start(*lab.campaign_arguments(), STORE) as coordinator:
            time.sleep(draw.uniform(earliest, latest))
            coordinator.kill()
        wait_until(lambda: not lab.survivors(), 10)
        assert coordinator.returncode in (0, -9)
        kills += bool(coordinator.returncode)
        bundles = lab.bundles()
        assert all(len(bundle) == 6 for bundle in bundles)
        assert all(bundle in bundles for bundle in kept)
        kept = bundles
        if len(kept) == 8 or kills == count:
            resume_and_check(lab, 8)
            start_afresh(lab)
            kept = []


@pytest.mark.parametrize("seed", range(len(_WAYS)))
def test_kills_at_random_moments(lab, seed):
    kill_at_random(lab, seed, 3, 0.2, 1.2)


@pytest.mark.large
@pytest.mark.fresh
@pytest.mark.parametrize("seed", range(len(_WAYS)))
def test_two_hundred_kills_at_random_moments(lab, seed):
    torch_import = 2 * (_WAYS[seed][0] == "frozen")
    kill_at_random(lab, seed, 50, 0.5 + torch_import, 2.6 + torch_import)
