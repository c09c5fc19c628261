"""Each cost is charged to the right stage, line and function, and the usual causes are named."""

import io
import time
import zipfile
from collections import Counter
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms as T  # noqa: N812
from torchvision.transforms import v2

from imread_benchmark.profile.script import examine
from tests import images

PHOTO = images.jpeg(0, (1600, 1200))


class Of(torch.utils.data.Dataset):
    def __init__(self, load):
        self.load = load

    def __len__(self):
        return 1000

    def __getitem__(self, index):
        return self.load(index)


@pytest.fixture
def examined(monkeypatch):
    monkeypatch.setattr(examine, "_SECONDS", 0.3)

    def call(load, **options):
        loader = DataLoader(load if hasattr(load, "__len__") else Of(load), 2, **options)
        found = examine.examine(loader, SimpleNamespace(abandoned=0, is_cycled=False), 0, 0.01, 2)
        return found | {"faults": {kind: message for kind, message, _ in found["faults"]}}

    return call


def costliest(found, *keys):
    seconds = Counter()
    for cost in found["costs"]:
        seconds[tuple(cost[key] for key in keys)] += cost["seconds"]
    return seconds.most_common(1)[0][0]


def test_arithmetic_is_not_charged_to_the_call_after_it(examined):
    large = np.ones((1500, 1500))

    def load(_):
        squares = large**2.5
        return len(squares)

    line, is_waiting = costliest(examined(load), "line", "is_waiting")
    assert (line.partition(": ")[2], is_waiting) == ("squares = large**2.5", False)


def test_a_resize_is_not_charged_for_the_decode_that_it_sets_off(examined):
    def load(_):
        image = Image.open(io.BytesIO(PHOTO))
        return np.asarray(image.resize((8, 8), Image.Resampling.NEAREST)).copy()

    stage, line = costliest(examined(load), "stage", "line")
    assert (stage, "Image.open" in line) == ("decoding", True)


def nap(x):
    return time.sleep(0.005) or x


class Nap(torch.nn.Module):
    forward = staticmethod(nap)


@pytest.mark.parametrize(
    ("transform", "name"),
    [
        (T.RandomApply([Nap()], p=1), "Nap"),
        (T.RandomApply(torch.nn.ModuleList([Nap()]), p=1), "Nap"),
        (v2.RandomChoice([Nap()]), "Nap"),
        (torch.nn.Sequential(Nap()), "Nap"),
        (T.Lambda(lambda x: nap(x) + 0), "<lambda>"),
    ],
)
def test_a_transform_within_another_is_named_with_its_line(examined, transform, name):
    found = examined(lambda _: T.Compose([transform])(torch.zeros(1)))
    stage, line, *rest = costliest(found, "stage", "line", "function", "is_waiting")
    assert (stage, "time.sleep(0.005)" in line, rest) == (name, True, ["time.sleep", True])


def test_an_archive_that_is_opened_for_each_sample_is_cpu_work_and_a_fault(examined, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for number in range(1000):
            archive.writestr(str(number), b"0")

    def load(index):
        with zipfile.ZipFile(path) as opened:
            return opened.read(str(index))

    found = examined(load)
    line, *rest = costliest(found, "line", "function", "is_waiting")
    assert ("ZipFile(path)" in line, rest) == (True, ["zipfile.ZipFile", False])
    assert list(found["faults"]) == ["archive-reopened"]


def test_pixels_in_nested_lists_are_a_fault_and_boxes_are_not(examined):
    import datasets

    def rows(**columns):
        return datasets.Dataset.from_dict(columns).with_format("torch")

    found = examined(rows(pixels=[np.zeros((16, 16, 3), int).tolist()] * 4))
    assert "`pixels`" in found["faults"]["nested-lists"]
    assert costliest(found, "function")[0].startswith("datasets.")
    assert examined(rows(boxes=[[[0, 0, 4, 4]] * 3] * 4))["faults"] == {}


@pytest.mark.parametrize("crops_first", [False, True])
def test_floats_before_a_crop_are_a_fault(examined, crops_first):
    data = cv2.imencode(".bmp", np.zeros((1000, 1000, 3), np.uint8))[1]

    def load(_):
        pixels = cv2.imdecode(data, cv2.IMREAD_COLOR)
        pixels = pixels[:50, :50] if crops_first else pixels
        pixels = pixels.astype(np.float32) / 255
        return pixels[:50, :50].copy()

    found = examined(load)
    assert (found["used_share"], found["crop_side"]) == (pytest.approx(1 / 400), 50)
    assert ("floats-before-crop" in found["faults"]) == (not crops_first)


def test_doubles_and_clipped_16_bit_images(examined):
    def load(_):
        deep = Image.fromarray(np.full((4, 4), 30000, np.uint16))
        return np.asarray(deep.convert("RGB")) / 255

    convert = Image.Image.convert
    assert list(examined(load, num_workers=1)["faults"]) == ["float64-batches", "clipped-16-bit"]
    assert Image.Image.convert is convert


def test_the_pinning_of_a_batch_is_timed(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    batch = SimpleNamespace(pin_memory=lambda: time.sleep(0.01))
    assert examine._pin_seconds(SimpleNamespace(pin_memory=True, num_workers=2), batch) >= 0.01
    assert examine._pin_seconds(SimpleNamespace(pin_memory=False, num_workers=2), batch) == 0
