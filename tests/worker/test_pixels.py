import numpy as np
import pytest

from imread_benchmark.worker.pixels import difference
from tests import images

PICTURE = np.array(images.picture(size=(200, 120)))


def test_small_differences_everywhere_are_the_same_picture():
    noise = np.random.default_rng(0).integers(-4, 5, PICTURE.shape)
    assert difference(np.clip(PICTURE + noise, 0, 255).astype(np.uint8), PICTURE) is None


@pytest.mark.parametrize(
    "wrong",
    [PICTURE[..., ::-1], PICTURE[:, ::-1], 255 - PICTURE, PICTURE[:-1], PICTURE.astype("u2")],
)
def test_swapped_mirrored_inverted_cut_or_deep_pixels_are_not(wrong):
    assert difference(np.ascontiguousarray(wrong), PICTURE)


@pytest.mark.parametrize(("shift", "caught"), [(8, False), (9, True)])
def test_one_bad_block_is_caught_though_the_mean_is_tiny(shift, caught):
    reference = np.full((128, 128, 3), 100, np.uint8)
    pixels = reference.copy()
    pixels[32:48, 64:80, 1] += shift
    assert bool(difference(pixels, reference)) == caught


def test_a_black_last_row_is_caught():
    reference = np.full((129, 128, 3), 200, np.uint8)
    pixels = reference.copy()
    pixels[-1] = 0
    assert difference(pixels, reference)


@pytest.mark.parametrize(("shift", "caught"), [(3, False), (4, True)])
def test_a_shift_everywhere_is_caught_by_its_mean(shift, caught):
    reference = np.full((64, 64, 3), 100, np.uint8)
    assert bool(difference(reference + shift, reference)) == caught
