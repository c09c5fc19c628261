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


SEGMENTS = st.lists(
    st.tuples(st.sampled_from([0xE0, 0xE1, 0xEF, 0xFE]), st.binary(max_size=80), st.integers(0, 3))
)


@given(SEGMENTS, st.binary(max_size=40))
def test_metadata_fill_bytes_and_trailing_data_change_nothing_but_sizes(segments, trailing):
    plain = images.jpeg(progressive=True)
    # Each payload ends like a frame header, which must not be taken for one.
    decoy = plain[plain.index(b"\xff\xc2") :][:5] + b"\0\1\0\1\1\1\x11\0\xff\xd9"
    inserted = b"".join(
        b"\xff" * fill + bytes([0xFF, marker]) + (len(body + decoy) + 2).to_bytes(2) + body + decoy
        for marker, body, fill in segments
    )
    found, tables = describe(plain[:2] + inserted + plain[2:] + trailing)
    sizes = {"metadata_bytes", "bits_per_pixel"}
    assert found.model_dump(exclude=sizes) == describe(plain)[0].model_dump(exclude=sizes)
    assert tables == describe(plain)[1]
    assert sum(found.metadata_bytes.values()) == 14 + sum(len(s[1] + decoy) for s in segments)


@settings(max_examples=60)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(25, 100), st.booleans(), st.booleans())
def test_what_was_encoded_is_what_is_described(width, height, quality, progressive, grey):
    image = Image.new("L" if grey else "RGB", (width, height))
    found, _ = describe(images.encode(image, quality=quality, progressive=progressive))
    assert (found.width, found.height, found.components) == (width, height, 1 if grey else 3)
    assert (found.quality_estimate, found.progressive) == (quality, progressive)


_ANY_SEGMENT = st.tuples(st.sampled_from([0xC0, 0xC2, 0xDA, 0xDB, 0xE1]), st.binary(max_size=140))
_A_FRAME = st.just((0xC0, bytes([8, 0, 9, 0, 9, 1, 1, 0x11, 0])))
_A_TABLE = st.tuples(st.just(0xDB), st.binary(min_size=60, max_size=68).map(b"\0".__add__))
"""Random bytes alone never make a frame that uses a table."""


@settings(max_examples=400)
@given(st.lists(_ANY_SEGMENT | _A_FRAME | _A_TABLE, max_size=5))
def test_any_segments_give_a_descriptor_that_can_be_stored(segments):
    parts = (
        bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body for marker, body in segments
    )
    found, tables = describe(b"\xff\xd8" + b"".join(parts))
    assert type(found).model_validate_json(found.model_dump_json()) == found
    assert {len(table) for table in tables} <= {64}
