"""What a trial of a pipeline delivers, trains on and times."""

import io
import math
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from imread_benchmark.data import FileDataset
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.pipeline.engines.threads import ThreadLoader
from imread_benchmark.pipeline.model_step import ModelError, ModelStep
from imread_benchmark.worker.devices import DeviceCheck
from imread_benchmark.worker.under_test import DecoderUnderTest
from tests import images
from tests.layouts.shelf import noise, png
from tests.worker import gym


@pytest.fixture(autouse=True)
def _one_thread():
    """While other tests hold the cores, torch's threads spin for longer than they work."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    "profile",
    [
        {"workers": 0, "image_folder": True},
        {"workers": 2, "loader": "threads", "reduced_decode": True},
        {"workers": 2},
        {"workers": 1, "multiprocessing_start_method": "spawn", "reduced_decode": True},
    ],
)
def test_every_step_is_recorded_and_the_loss_falls(lab, profile):
    trial = gym.trial(lab, gym.config(lab, **profile))
    trial.validate()
    seen = gym.turn(trial, 119)
    report, steps = trial.finish(), seen["stepping"]
    assert len(seen["reading"]["batch_wait_nanoseconds"]) == len(steps["compute_nanoseconds"]) == 60
    assert np.mean(steps["losses"][-20:]) < np.mean(steps["losses"][:20])
    assert len(report["workers"]) == profile["workers"] * ("loader" not in profile)
    assert bool(report["squared_errors"]) == ("reduced_decode" in profile)


def test_the_loader_is_in_full_flow_when_the_clock_starts_and_when_it_stops(lab):
    config = gym.config(lab, "simulated-step", workers=2, loader="threads", section={"step_ms": 1})
    trial, asked = gym.trial(lab, config), []
    trial.validate()
    submit = trial.loader.loader.pool.submit
    trial.loader.loader.pool.submit = lambda *call: asked.append(call) or submit(*call)
    trial.prepare(0, 12)
    ahead = len(asked) - 2  # less the round of steps that was taken off the clock
    trial.run()
    assert ahead == len(asked) - 2 - 6 == 4
    assert trial.end_turn()["stepping"]["losses"] == []


def test_the_ceiling_reads_nothing_while_it_is_timed(lab):
    [*_, ceiling] = gym.plan(lab, model="tests.worker.models:tiny", crop=32).configurations
    trial = gym.trial(lab, ceiling)
    trial.validate()
    trial.samples.images.readers[0].stored = None
    assert len(gym.turn(trial, 9)["stepping"]["losses"]) == 9


@pytest.mark.parametrize("decoder", ["pillow", "simplejpeg"])
def test_a_reduced_decode_is_smaller_and_says_how_far_it_differs(lab, decoder):
    data, under_test = (
        next(iter(gym.LARGE.values())),
        DecoderUnderTest(load_adapter(decoder).target, None),
    )
    sizes = [
        DecoderUnderTest(under_test.target, None, least).open()(data).shape
        for least in (36, 150, 151)
    ]
    assert sizes == [(38, 51, 3), (150, 202, 3), (300, 403, 3)]
    config = gym.config(lab, "storage-supply", decoder, reduced_decode=True)
    trial = gym.trial(lab, config)
    trial.validate()
    whole, small = Image.open(io.BytesIO(data)), Image.open(io.BytesIO(data))
    small.draft("RGB", (36, 36))
    expected = peak_signal_noise_ratio(*(np.array(i.resize((48, 36), 2)) for i in (whole, small)))
    error = trial.finish()["squared_errors"][0]
    assert 10 * math.log10(255**2 / error) == pytest.approx(expected, abs=0.2)


def test_our_resize_gives_torchvisions_pixels(lab):
    from torchvision.transforms import functional

    pixels = noise(0, 90, 131)
    (lab.path / "a.png").write_bytes(png(pixels[..., ::-1]))
    expected = np.array(functional.resize(Image.fromarray(pixels), 40), int)
    assert np.abs(FileDataset(lab.path, resize=40)[0].numpy() - expected).max() <= 1


def test_threads_deliver_in_order_and_pass_on_an_error():
    together = threading.Barrier(3)

    class Numbers:
        def __getitem__(self, index):
            if index < 3:
                together.wait(60)
            return 1 / (9 - index)

    loader = ThreadLoader(
        Numbers(),
        batch_sampler=[[n] for n in range(10)],
        collate_fn=sum,
        num_workers=3,
        prefetch_factor=2,
    )
    batches = iter(loader)
    assert [next(batches) for _ in range(9)] == [1 / (9 - n) for n in range(9)]
    with pytest.raises(ZeroDivisionError):
        next(batches)


def test_kept_memory_is_not_faulted_in_again():
    code = """if True:
        import ctypes, resource
        from imread_benchmark.speedups.calls.allocator import keep_freed_memory
        def faults():
            before = resource.getrusage(0).ru_minflt
            for _ in range(8):
                held = [b"x" * 30_000_000 for _ in range(3)]
                del held
            return resource.getrusage(0).ru_minflt - before
        usual = faults()
        assert keep_freed_memory() and 4 * faults() < usual
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_small_network_learns_hr_from_lr():
    torch.manual_seed(0)
    hr = torch.randint(100, 200, (2, 3, 12, 12), dtype=torch.uint8)
    step = ModelStep("small-sr", "cpu", 3, ".")
    losses = [step({"hr": hr, "lr": hr[..., ::3, ::3]}) for _ in range(20)]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("resnet81", "no such classifier; it has, for one, resnet18"),
        ("tests.worker.models:shapeless", r"returns \(2, 3, 8, 8\), not the shape \(2, classes"),
        ("tests.worker.models:no_model", "returns str, not a torch.nn.Module"),
        ("tests.worker.models:diverging", "the loss is nan"),
    ],
)
def test_a_model_that_cannot_train_is_told_why(model, message):
    with pytest.raises(ModelError, match=message):
        DeviceCheck().step(model=model, device="cpu", scale=None, crop=8, batch_size=2, folder=".")


def test_a_models_module_may_begin_with_a_digit(lab, monkeypatch):
    images.write_folder(lab.path, {"runs/2024_a.py": b"from tests.worker.models import tiny\n"})
    monkeypatch.syspath_prepend(lab.path)
    batch = [torch.zeros((2, 3, 8, 8), dtype=torch.uint8), torch.zeros(2, dtype=torch.long)]
    assert ModelStep("runs.2024_a:tiny", "cpu", None, ".")(batch) > 0
