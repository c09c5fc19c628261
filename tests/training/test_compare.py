"""`train compare` with real processes."""

import shutil

import pytest
import torch

from tests.lab import PROJECT
from tests.training import gym


def test_a_slow_step_is_not_held_back_and_a_second_call_resumes(lab):
    flags = ["--step-ms=150", "--present-decoder=pillow", "--decoder=pillow", "--workers=1"]
    flags += ["--crop=32", "--batch-size=2", "--blocks=2", "--output", lab.root]
    printed = lab.cli("train", "compare", lab.folder(gym.LARGE), *flags).stdout
    assert "Simulated: the input pipeline is not the bottleneck" in printed
    again = lab.cli("train", "compare", lab.path / "images", *flags, "--json")
    assert again.counts == (0, 8, 0)
    assert again.json["recommendation"]["python"] == (lab.root / "pipeline.py").read_text()
    assert not lab.survivors()


def test_a_slow_decoder_keeps_the_users_model_waiting(lab):
    shutil.copy(PROJECT / "tests/training/models.py", lab.path / "mine.py")
    profile = {"workers": 1, "batch_size": 2}
    gym.plan(lab, decoders=["mine:slow"], model="mine:tiny", crop=32, worker_profiles=profile)
    assert lab.campaign().counts == (2, 0, 0)
    assert "mine:tiny on cpu" in lab.cli("campaign", "status", lab.root).stdout
    [slow] = [bundle for bundle in lab.bundles() if bundle["runtime"]["workers"]]
    [timed] = slow["samples"]["passes"]
    waits = timed["reading"]["batch_wait_nanoseconds"]
    computes = timed["stepping"]["compute_nanoseconds"]
    # Two batches are fetched ahead. For the rest, what a step does not hide must be waited for.
    assert sum(waits) + sum(computes) > 0.9 * (len(waits) - 3) * 2 * 0.05e9
    assert max(waits) > 0.02e9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--step-ms=5 --model=resnet18", "stands in for the model"),
        ("--step-ms=nan", "give 0.1 to"),
        ("--device=gpu", "write cpu, cuda or cuda:N"),
        ("--device=cpu --resize=100", "does not fit after resize"),
        ("--device=cpu --decoder=pillow --model=nowhere:build", "nowhere:build: ModuleNotFound"),
        ("--output=.", "pipeline.py: was not written by this program"),
    ],
)
def test_bad_input_is_refused_before_anything_is_timed(lab, flags, message):
    (lab.path / "pipeline.py").write_text("mine")
    error = lab.cli("train", "compare", lab.folder(gym.LARGE), *flags.split(), status=2).stderr
    assert message in error
    assert (lab.path / "pipeline.py").read_text() == "mine"
    assert not list(lab.path.glob("*/runs/*"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch sees a CUDA device")
def test_pinned_memory_without_a_gpu_is_refused_and_not_mislabelled(lab):
    gym.plan(lab, "storage-supply", worker_profiles={"workers": 1, "pin_memory": True})
    assert "needs cuda, and torch sees 0 GPUs" in lab.campaign(status=2).stderr
