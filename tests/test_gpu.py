"""What only a CUDA device can show."""

import shutil
import time

import pytest
import torch

from imread_benchmark.stalls import StallMeter
from tests.lab import PROJECT
from tests.worker import gym, models

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no CUDA device"),
    pytest.mark.fresh,  # CUDA may not survive a fork
]
ON_GPU = {"device": "cuda"}


@pytest.mark.parametrize("pins", [True, False])
@pytest.mark.parametrize("loader", ["processes", "threads"])
def test_the_step_gets_pinned_batches_when_asked_and_only_then(lab, loader, pins):
    config = gym.config(lab, workers=2, loader=loader, pin_memory=pins, section=ON_GPU)
    trial, seen = gym.trial(lab, config), []
    trial.validate()
    step = trial._consumer._step
    trial._consumer._step = lambda batch: (
        seen.extend(part.is_pinned() for part in batch) or step(batch)
    )
    assert len(gym.turn(trial, 8)["stepping"]["losses"]) == 4
    assert set(seen) == {pins}


def test_a_kernels_time_counts_as_its_own_steps(lab):
    config = gym.config(lab, workers=2, section=ON_GPU)
    trial = gym.trial(lab, config, model="tests.worker.models:spinning")
    trial.validate()
    computes = gym.turn(trial, 8)["stepping"]["compute_nanoseconds"]
    kernels = [1e6 * start.elapsed_time(end) for start, end in models.SPINS[-4:]]
    assert min(kernels) > 1e7
    assert all(ours > kernel for ours, kernel in zip(computes, kernels, strict=True))


def test_the_meter_counts_no_wait_while_the_gpu_still_works():
    models.spin()
    meter = StallMeter(time.sleep(0.005) for _ in range(3))
    for _ in meter:
        models.spin()
    torch.cuda.synchronize()
    assert meter.waited_seconds < 0.007
    kernels = sum(start.elapsed_time(end) for start, end in models.SPINS[-3:]) / 1000
    assert meter.busy_seconds > kernels > 0.03


def test_a_campaign_records_its_gpu_and_refuses_one_that_is_not_there(lab):
    shutil.copy(PROJECT / "tests/worker/models.py", lab.path / "mine.py")
    profile = {"workers": 1, "batch_size": 2, "pin_memory": True}
    section = {"model": "mine:tiny", "crop": 32, "worker_profiles": profile}
    gym.plan(lab, device="cuda:0", **section)
    assert lab.campaign().counts == (2, 0, 0)
    recorded = {bundle["run"]["config"]["accelerator"] for bundle in lab.bundles()}
    assert recorded == {torch.cuda.get_device_name(0)}
    gym.plan(lab, device=f"cuda:{torch.cuda.device_count()}", **section)
    assert "and torch sees" in lab.campaign(status=2).stderr
