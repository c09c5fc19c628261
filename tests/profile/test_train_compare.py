"""`train compare` with real processes."""

import shutil
from pathlib import Path

import pytest
import torch

from tests import images
from tests.lab import PROJECT, wait_until
from tests.layouts import shelf
from tests.profile.scripts import shares
from tests.worker import gym


def compare(lab, *flags, **options):
    return lab.cli("train", "compare", *flags, "--crop=32", "--batch-size=2", **options)


def test_the_recipe_is_imagenets_and_a_file_that_would_end_it_is_left_out(lab):
    cut = images.jpeg(9, (400, 300))[:3000]
    folder = lab.folder(gym.LARGE | {"a/page.jpg": b"<html>", "a/cut.jpg": cut})
    output = compare(lab, folder, "--step-ms=150", "--present-workers=1", "--json")
    answer, diagnosis = output.json, output.json["diagnosis"]
    assert {"decoding", "RandomResizedCrop", "ToTensor", "Normalize"} <= shares(output).keys()
    assert (diagnosis["bottleneck"], diagnosis["workers"], answer["simulated"]) == (False, 1, True)
    assert {Path(path).name for path, _ in output.excluded} == {"page.jpg", "cut.jpg"}
    assert "train compare" in Path(answer["report"]).read_text()
    wait_until(lambda: not lab.survivors(), 10)


@pytest.mark.hurried
def test_pairs_train_a_model_and_the_fix_is_measured(lab):
    shutil.copy(PROJECT / "tests/worker/models.py", lab.path / "mine.py")
    hr, lr = shelf.pairs(lab.path, count=2, size=(960, 1440))
    flags = ["--model=mine:enlarging", "--device=cpu", "--workers=0", "--blocks=2", "--json"]
    answer = compare(lab, hr, "--paired-with", lr, *flags).json
    assert (answer["model"], answer["device"]) == ("mine:enlarging", "cpu")
    assert (answer["diagnosis"]["bottleneck"], answer["diagnosis"]["simulated"]) == (True, False)
    assert answer["stages"][0]["name"] == "decoding"
    assert answer["fix"]["dataset_bytes"] == pytest.approx(2 * 960 * 1440 * 3 * 17 / 16, rel=0.01)
    assert answer["run_counts"]["completed"] == sum(row["blocks"] for row in answer["results"]) > 0


def test_a_slow_decoder_keeps_the_users_model_waiting(lab):
    shutil.copy(PROJECT / "tests/worker/models.py", lab.path / "mine.py")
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
        ("--device=cpu --model=nowhere:build", "cannot train: ModuleNotFoundError"),
        ("--decoder=opencv", "compare decoders with `imread-benchmark run`"),
        ("--cache-gb=nan", "give 0 or more"),
    ],
)
def test_bad_input_is_refused_before_anything_is_timed(lab, flags, message):
    error = lab.cli("train", "compare", lab.folder(gym.LARGE), *flags.split(), status=2).stderr
    assert message in error
    assert not list(lab.path.glob("*/*/runs/*"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch sees a CUDA device")
def test_pinned_memory_without_a_gpu_is_refused_and_not_mislabelled(lab):
    gym.plan(lab, "storage-supply", worker_profiles={"workers": 1, "pin_memory": True})
    assert "needs cuda, and torch sees 0 GPUs" in lab.campaign(status=2).stderr
