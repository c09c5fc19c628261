# ruff: noqa: B023 (each lambda is called at once)
"""Blends, tables, blurs and affine transforms. It needs only Pillow and NumPy."""

from random import Random

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from imread_benchmark.speedups import pillow_images
from tests.speedups.side_by_side import ODD_NUMBERS, any_size, is_taken, kernels_on, picture

OTHER_MODES = ["P", "1", "F", "CMYK"]


@pytest.fixture(autouse=True, params=["avx2", "portable"])
def has_avx2(request):
    with kernels_on(["colour", "blur", "affine", "resample"], request.param):
        yield request.param == "avx2"


def pictures(random, least_pixels, count=60, modes=("RGB", "L")):
    for _ in range(count):
        yield picture(random, random.choice(modes), any_size(random, least_pixels, 90))


def test_a_blend_of_every_two_levels(has_avx2):
    random, levels = Random(0), np.indices((256, 256), np.uint8)
    first, second = (Image.fromarray(plane).convert("RGB") for plane in levels)
    for alpha in [0, 1, 0.8, -1, 1e5, *(random.uniform(-1, 2) for _ in range(50))]:
        assert is_taken(lambda: Image.blend(first, second, alpha)) == has_avx2


def test_a_blend_of_any_size(has_avx2):
    random = Random(0)
    for image in pictures(random, 200 * 200, 20, ["RGB", "RGBA"]):
        other = picture(random, image.mode, image.size)
        other.info = {}
        assert is_taken(lambda: Image.blend(image, other, alpha=0.3)) == has_avx2


def test_a_blend_that_pillow_refuses_or_does_otherwise_is_passed_on():
    image = picture(Random(0), "RGB", (203, 201))
    for alpha in (*ODD_NUMBERS, 1e8):
        assert not is_taken(lambda: Image.blend(image, image, alpha))
    for other in (image.convert("L"), image.convert("HSV"), image.crop((0, 0, 203, 200)), None):
        assert not is_taken(lambda: Image.blend(image, other, 0.5))


def test_tables():
    random = Random(0)
    for image in pictures(random, 1):
        table = list(random.randbytes(256 * len(image.mode)))
        assert is_taken(lambda: image.point(table)) == (image.mode == "RGB")
    image = picture(random, "RGB", (30, 20))
    assert all(is_taken(lambda: f(image)) for f in (ImageOps.solarize, ImageOps.autocontrast))
    for table in ([1.5] * 768, [256] * 768, [-1] * 768, [1] * 256, ["1"] * 768, abs, None):
        assert not is_taken(lambda: image.point(table))


def test_a_gaussian_blur_of_any_size_and_radius():
    random = Random(0)
    for image in pictures(random, 32 * 32, 300):
        radii = [random.uniform(0.1, 2), random.uniform(0, 5.39), random.randint(1, 5), 1e-30]
        blur = ImageFilter.GaussianBlur(random.choice(radii))
        assert is_taken(lambda: image.filter(blur))


def test_smoothing_of_any_size():
    for image in pictures(Random(0), 32 * 32):
        assert is_taken(lambda: image.filter(ImageFilter.SMOOTH))
        assert is_taken(lambda: ImageEnhance.Sharpness(image).enhance(1.7))


def test_other_filters_are_passed_on():
    image = picture(Random(0), "RGB", (50, 40))
    blurs = [ImageFilter.GaussianBlur(radius) for radius in (0, 100, (1, 2), -1, "1", None)]
    blurs.append(ImageFilter.GaussianBlur(np.float64(1.5)))
    own = type("Own", (ImageFilter.GaussianBlur,), {})()
    for other in (*blurs, own, ImageFilter.SHARPEN, ImageFilter.BoxBlur(1), None):
        assert not is_taken(lambda: image.filter(other))
    for other in map(image.convert, OTHER_MODES):
        assert not is_taken(lambda: other.filter(ImageFilter.GaussianBlur(1)))


@pytest.mark.parametrize("resample", [Image.BILINEAR, Image.BICUBIC])
def test_any_affine_transform(resample, has_avx2):
    random = Random(resample)
    for image in pictures(random, 1, 300, ["RGB"]):
        size, some = any_size(random, 32 * 32, 60), random.uniform(-1, 1)
        free = [random.uniform(-1, 1) * reach for reach in (1, 1, 50, 1, 1, 50)]
        shears = [(1, some, 0, 0, 1, 0), (1, 0, 0, some, 1, 0), (1, 0, 9 * some, 0, 1, -3)]
        matrix = random.choice([free, free, *shears, (0.5, 0, -0.25, 0, 0.5, 0), (1e8,) * 6])
        colour = random.choice([None, 0, 300, (124, 116, -4)])
        arguments = size, Image.AFFINE, matrix, resample, 1, colour
        assert is_taken(lambda: image.transform(*arguments)) == has_avx2
    image = picture(random, "RGB", (90, 70))
    assert (
        is_taken(lambda: image.rotate(17, resample, expand=True, fillcolor=(1, 2, 3))) == has_avx2
    )


def test_other_transforms_are_passed_on(has_avx2):
    image = picture(Random(0), "RGB", (50, 40))
    usual = {"size": (50, 40), "method": Image.AFFINE, "data": (1, 0.1, 0, 0, 1, 0), "resample": 2}
    changes = {
        "size": [(0, 5), (-50, -40), (50.0, 40), (50,), None],
        "method": [Image.PERSPECTIVE, Image.EXTENT, 99, None],
        "data": [None, (1, 0, 0), *((1, 0, odd, 0, 1, 0) for odd in ODD_NUMBERS[1:])],
        "resample": [Image.NEAREST, Image.LANCZOS, None],
        "fillcolor": ["red", "no colour", (1, 2), [1, 2, 3], 0.5, 2**70],
    }
    assert is_taken(lambda: image.transform(**usual)) == has_avx2
    for name, values in changes.items():
        for value in values:
            assert not is_taken(lambda: image.transform(**usual | {name: value}))
    for other in map(image.convert, [*OTHER_MODES, "RGBA", "L"]):
        assert not is_taken(lambda: other.transform(**usual))


def test_a_pillow_that_fuses_multiply_and_add_keeps_its_arithmetic_in_floats(monkeypatch):
    monkeypatch.setattr(pillow_images, "_rounds_twice", lambda: False)
    image = picture(Random(0), "RGB", (203, 201))
    assert not is_taken(lambda: Image.blend(image, image, 0.3))
    assert not is_taken(lambda: image.filter(ImageFilter.GaussianBlur(1)))
    assert not is_taken(lambda: image.rotate(9, Image.BILINEAR))
    assert not is_taken(lambda: image.resize((70, 70), Image.BICUBIC))
    assert is_taken(lambda: image.resize((70, 70), Image.BILINEAR))
