import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from imread_benchmark.datasets.descriptor import describe
from tests import images


@pytest.mark.parametrize(("name", "data"), images.awkward().items(), ids=images.awkward())
def test_headers_agree_with_pillow(name, data):
    descriptor, tables = describe(data)
    image = Image.open(io.BytesIO(data))
    assert (descriptor.width, descriptor.height) == image.size
    assert descriptor.components == len(image.getbands())
    assert descriptor.progressive == ("progressive" in image.info)
    assert (descriptor.scan_count > 1) == (name == "progressive.jpg")
    assert tables == [list(table) for table in image.quantization.values()]
    assert descriptor.bits_per_pixel == round(8 * len(data) / image.width / image.height, 4)


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_subsampling_is_named(subsampling):
    assert describe(images.jpeg(subsampling=subsampling))[0].subsampling == subsampling


def test_the_quality_estimate_is_the_setting_of_a_libjpeg_file():
    for quality in range(1, 101):
        assert describe(images.jpeg(quality=quality))[0].quality_estimate == quality


def test_a_thumbnail_in_the_metadata_is_not_taken_for_the_image():
    exif = b"Exif\0\0" + images.jpeg(size=(8, 8))
    descriptor, _ = describe(images.jpeg(exif=exif, comment=b"hello"))
    assert (descriptor.width, descriptor.height, descriptor.scan_count) == (80, 56, 1)
    assert descriptor.metadata_bytes == {"exif": len(exif), "comment": 5, "other": 14}


@pytest.mark.parametrize(
    ("data", "expected"),
    [(b"", "empty"), (b"<html>", "unknown"), (images.png(), "png")],
    ids=range(3),
)
def test_the_format_comes_from_the_bytes(data, expected):
    assert describe(data)[0].format == expected


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(2, 700), st.integers(0, 255))), st.integers(2, 1500))
def test_a_damaged_jpeg_is_still_described(changes, length):
    data = bytearray(images.jpeg(progressive=True))
    for position, value in changes:
        data[position] = value
    assert describe(bytes(data[:length]))[0].format == "jpeg"
