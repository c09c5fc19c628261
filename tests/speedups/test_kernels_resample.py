# ruff: noqa: B023 (each lambda is called at once)
import io
from random import Random

import pytest
from PIL import Image

from tests.speedups.side_by_side import ODD_NUMBERS, any_size, is_taken, kernels_on, picture

FILTERS = [Image.LANCZOS, Image.BILINEAR, Image.BICUBIC, Image.BOX, Image.HAMMING]


@pytest.fixture(autouse=True, params=["avx2", "portable"])
def _kernels(request):
    with kernels_on(["resample"], request.param):
        yield


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA"])
@pytest.mark.parametrize("resample", FILTERS)
def test_any_size_and_box_gives_pillows_pixels(mode, resample):
    random = Random(f"{mode}{resample}")
    for _ in range(40):
        width, height = any_size(random, 64 * 64)
        image = picture(random, mode, (max(width, height // 100 + 1), height))
        size = [random.choice([old, 1, *random.sample(range(1, 200), 4)]) for old in image.size]
        xs, ys = (sorted(random.uniform(0, side) for _ in range(2)) for side in image.size)
        box = random.choice([None, None, (xs[0], ys[0], xs[1], ys[1]), (0, ys[0], width, ys[1])])
        is_a_copy = tuple(size) == image.size and box is None
        assert is_taken(lambda: image.resize(size, resample, box)) != is_a_copy


def test_a_tiny_image_is_taken_only_if_it_grows():
    for size in [(1, 1), (2, 1), (1, 3), (32, 32)]:
        image = picture(Random(0), "RGB", size)
        assert is_taken(lambda: image.resize((224, 224)))
        assert not is_taken(lambda: image.resize((24, 24)))


def test_an_image_of_several_memory_blocks():
    image = picture(Random(0), "RGB", (300, 200)).resize((2500, 1900), Image.NEAREST)
    assert is_taken(lambda: image.resize((224, 224), Image.BILINEAR))


def test_rows_with_gaps_in_the_scripts_own_memory():
    image = Image.frombuffer("L", (97, 80), Random(0).randbytes(8080), "raw", "L", 101, -1)
    assert is_taken(lambda: image.resize(size=(50, 33), resample=Image.BICUBIC, box=[1, 2, 90, 70]))


def test_what_pillow_refuses_or_does_otherwise_is_passed_on():
    image = picture(Random(0), "RGB", (100, 80))
    boxes = [(0, 0, odd, 9) for odd in ODD_NUMBERS[1:]]
    boxes += [(-1, 0, 9, 9), (0, 0, 101, 9), (9, 0, 3, 9), (5, 5, 5, 5), (3, 4, 73, 74), (), (1, 2)]
    sizes = [(0, 5), (5, -1), (2.0, 3), (5,), (5, 5, 5), 5, None, (2**31, 1)]
    others = [{"resample": value} for value in (Image.NEAREST, 6, 99, -1, "bicubic")]
    others += [{"reducing_gap": 2.0}, {"reducing_gap": 0.5}, {"unknown": 1}]
    for options in [{"box": box} for box in boxes] + [{"size": size} for size in sizes] + others:
        assert not is_taken(lambda: image.resize(**{"size": (70, 70)} | options))
    for other in [*map(image.convert, ["P", "1", "F", "I", "CMYK", "LA"]), image.crop((0,) * 4)]:
        assert not is_taken(lambda: other.resize((70, 70)))


def test_a_file_is_taken_once_it_is_loaded_and_its_errors_stay_pillows():
    picture(Random(0), "RGB", (100, 80)).save(stream := io.BytesIO(), "JPEG")
    assert not is_taken(lambda: Image.open(io.BytesIO(stream.getvalue()[:900])).resize((70, 70)))
    (image := Image.open(stream)).load()
    assert is_taken(lambda: image.resize((70, 70)))


def test_a_subclass_is_passed_on():
    image = picture(Random(0), "RGB", (100, 80))
    image.__class__ = type("Image", (Image.Image,), {})
    assert not is_taken(lambda: image.resize((70, 70)))
