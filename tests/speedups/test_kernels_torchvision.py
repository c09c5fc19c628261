# ruff: noqa: B023 (each lambda is called at once)
"""Colour jitter, and the resize of tensors."""

import inspect
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms import functional as v1
from torchvision.transforms.v2 import functional as v2

from tests.speedups.side_by_side import ODD_NUMBERS, any_size, is_taken, kernels_on, picture

ADJUSTMENTS = ["adjust_brightness", "adjust_contrast", "adjust_saturation", "adjust_hue"]


def resizes_bytes(mode):
    """As torchvision's source has it. Only its newer versions count AVX-512 as AVX2."""
    processor = torch.backends.cpu.get_cpu_capability()
    named = inspect.getsource(v2._geometry)
    return mode is Mode.BICUBIC or (processor in ("AVX2", "AVX512") and f'"{processor}"' in named)


@pytest.fixture(autouse=True, params=["avx2", "portable"])
def _kernels(request):
    with kernels_on(["colour", "resample-tensors"], request.param):
        yield


@pytest.mark.parametrize("library", [v1, v2])
@pytest.mark.parametrize("name", ADJUSTMENTS)
def test_an_adjustment_of_any_size_and_amount(library, name):
    random, adjust = Random(name), getattr(library, name)
    for _ in range(30):
        image = picture(random, "RGB", any_size(random, 96 * 96 if "bright" in name else 1, 90))
        amount = random.choice([0, 1, *(random.uniform(0, 2) for _ in range(4))])
        amount = (amount - 1) / 2 if name == "adjust_hue" else amount
        assert is_taken(lambda: adjust(image, amount))
        assert is_taken(lambda: library.rgb_to_grayscale(image, 3))
    image = picture(random, "RGB", (90, 80))  # too small for `blend` to be taken instead
    for odd in (*ODD_NUMBERS, torch.tensor(0.3), np.float32(0.3)):
        assert not is_taken(lambda: adjust(image, odd))
    assert not is_taken(lambda: library.adjust_hue(image, 0.51))
    assert not is_taken(lambda: library.rgb_to_grayscale(image, 1))
    see_through = image.copy()
    see_through.info["transparency"] = (1, 2, 3)
    for other in (see_through, *map(image.convert, ["L", "P", "RGBA"])):
        assert not is_taken(lambda: adjust(other, 0.3))


def test_the_hue_of_every_colour():
    colours = np.arange(2**24, dtype="<u4").tobytes()
    image = Image.frombytes("RGB", (4096, 4096), colours, "raw", "RGBX")
    assert is_taken(lambda: v1.adjust_hue(image, 0.07))


def test_the_way_back_from_every_hue_saturation_and_value():
    most, least = np.uint8(np.tril_indices(256))
    reds, greens = np.dstack([most, least, least]), np.dstack([least, most, least])
    image = Image.fromarray(np.vstack([reds, greens]))
    for turn in range(-127, 128):
        assert is_taken(lambda: v1.adjust_hue(image, turn * 1.001 / 255))


@pytest.mark.parametrize("wrap", [torch.as_tensor, tv_tensors.Image])
@pytest.mark.parametrize("mode", [Mode.BILINEAR, Mode.BICUBIC])
def test_a_resize_of_any_crop(wrap, mode):
    random, taken = Random(mode.value), []
    for _ in range(100):
        height, width = (random.choice([2, 3, *random.sample(range(4, 300), 4)]) for _ in range(2))
        tensor = v1.pil_to_tensor(picture(random, "RGB", (width + 3, height)))
        image = wrap(random.choice([tensor[..., 3:], tensor[..., 3:].clone()]))
        crop = [random.choice([side, random.randint(2, side)]) for side in (height, width)]
        corner = random.randint(0, height - crop[0]), random.randint(0, width - crop[1])
        size = [random.choice([side, *random.sample(range(2, 150), 9)]) for side in crop]
        taken.append(is_taken(lambda: v2.resized_crop(image, *corner, *crop, size, mode, True)))
        size = size[: random.choice([1, 2])]
        taken.append(is_taken(lambda: v2.resize(image, size, mode, antialias=True)))
    # The rest have a weight that is about to round either way, or keep their size.
    assert sum(taken) > 0.85 * len(taken) if resizes_bytes(mode) else not any(taken)


def test_other_resizes_are_passed_on():
    image = v1.pil_to_tensor(picture(Random(0), "RGB", (50, 40)))
    usual = {"top": 1, "left": 2, "height": 31, "width": 33, "size": [20, 20], "antialias": True}
    changes = {
        "top": [-1, 10, 0.5, None],
        "width": [0, 1, -4, 49],
        "size": [[31, 33], [0, 5], [1, 5], [5, 5, 5], [5.0, 5], None],
        "antialias": [False, None],
        "interpolation": [Mode.NEAREST, Mode.BOX, 99, "no mode", None],
    }
    assert is_taken(lambda: v2.resized_crop(image, **usual)) == resizes_bytes(Mode.BILINEAR)
    for name, values in changes.items():
        for value in values:
            assert not is_taken(lambda: v2.resized_crop(image, **usual | {name: value}))
    others = [image.contiguous(), image.float(), image[None], image[:1], image[..., ::2]]
    for other in (*others, image[:, :0], tv_tensors.Mask(image)):
        assert not is_taken(lambda: v2.resize(other, [20], antialias=True))
    assert not is_taken(lambda: v2.resize(image, [20], max_size=22, antialias=True))
