"""A resized copy's PSNR after the crop, and the side that is chosen by it."""

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import mean_squared_error

from imread_benchmark.datasets.conversion.crop_error import Original, smallest_close_side
from imread_benchmark.pipeline.transforms.resize import resize
from tests import images
from tests.layouts.shelf import noise, png


def test_the_error_is_that_of_the_worst_smallest_crop_as_a_dataset_resizes_it():
    original = data.astronaut()
    copy = np.asarray(Image.fromarray(original).resize((256, 256), Image.Resampling.LANCZOS))
    side, starts = 72, (0, 72, 144, 184)  # 8% of the area
    errors = [
        mean_squared_error(
            resize(original[2 * y : 2 * (y + side), 2 * x : 2 * (x + side)], 96, 96),
            resize(copy[y : y + side, x : x + side], 96, 96),
        )
        for y in starts
        for x in starts
    ]
    assert Original(original, 96).squared_error(copy) == pytest.approx(max(errors), rel=0.05)
    assert Original(original, 96).squared_error(original) == 0


def test_damage_in_any_corner_counts():
    original = np.zeros((100, 150, 3), np.uint8)
    copy = original[::2, ::2].copy()
    copy[-15:, -15:] = 100
    assert Original(original, 16).squared_error(copy) > 100**2 / 2


def test_the_side_is_the_smallest_that_suits_every_image():
    smooth, rough = images.jpeg(0, (300, 200)), png(noise(0, 200, 300))
    small = png(noise(0, 100, 100))
    sides = [64, 80, 100, 128]
    assert smallest_close_side([smooth, b"damaged"], sides, 32, 2) == 64
    assert smallest_close_side([smooth, small], sides, 32, 2) == 100  # it keeps its bytes
    assert smallest_close_side([rough, smooth], sides, 32, 2) == 128
