"""What `formats/` makes of each kind of file."""

import io
import os
import shutil
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from imread_benchmark.datasets.descriptor import describe
from imread_benchmark.formats.format import ImageError
from imread_benchmark.formats.images import read_header, read_pixels, read_rgb
from tests import images, specimens
from tests.lab import PROJECT
from tests.manual.pages import blocks
from tests.specimens import GREY, INDICES, RGB, RGBA

LOSSLESS, REFUSED, PLAIN = specimens.lossless(), specimens.refused(), specimens.plain()


@pytest.mark.parametrize("name", LOSSLESS)
def test_the_pixels_are_those_that_were_stored(name):
    data, expected = LOSSLESS[name]
    np.testing.assert_array_equal(read_pixels(data), expected, strict=True)
    np.testing.assert_array_equal(read_rgb(data), specimens.as_rgb(expected), strict=True)
    header = read_header(io.BytesIO(data))
    assert header.size == (48, 64)
    assert header.raw_bytes >= expected.nbytes
    assert header.orientation == (6 if name.startswith("turned") else 1)


@pytest.mark.parametrize("name", REFUSED)
def test_what_would_lose_pixels_is_refused_with_the_cause(name):
    data, cause = REFUSED[name]
    with pytest.raises(ImageError, match=cause):
        read_pixels(data)


@pytest.mark.parametrize("kind", ["float16", "float32", "int16"])
def test_values_of_no_known_range_are_kept_and_have_no_rgb(kind):
    data = specimens.tiff(values := (RGB / 3 - 40).astype(kind))
    np.testing.assert_array_equal(read_pixels(data), values, strict=True)
    with pytest.raises(ImageError, match=f"{kind} values have no known range"):
        read_rgb(data)


def test_premultiplied_colours_come_straight():
    stored = np.dstack([np.rint(RGB * (RGBA[..., 3:] / 255)), RGBA[..., 3]]).astype(np.uint8)
    pixels = read_pixels(specimens.tiff(stored, extrasamples=["assocalpha"]))
    assert np.abs(pixels.astype(int) - RGBA).max() <= 1


@pytest.mark.parametrize("kind", ["PNG", "GIF", "BMP", "TIFF"])
def test_a_palettes_indices_are_given_when_asked_for(kind):
    found = read_pixels(specimens.mask(kind), palette_indices=True)
    np.testing.assert_array_equal(found, INDICES, strict=True)


@pytest.mark.parametrize("name", images.awkward())
def test_an_awkward_jpeg_is_pillows_picture(name):
    data = images.awkward()[name]
    expected = np.array(Image.open(io.BytesIO(data)).convert("RGB"))
    assert np.abs(read_rgb(data).astype(int) - expected).max() <= 2


def test_junk_between_a_jpegs_segments_is_no_damage_and_hides_none():
    def with_junk(data):
        return data.replace(b"\xff\xdb", b"junk\xff\xdb", 1)

    assert np.array_equal(read_pixels(with_junk(images.jpeg())), read_pixels(images.jpeg()))
    with pytest.raises(ImageError, match="a part is missing"):
        read_pixels(with_junk(specimens.half_grey_jpeg()))


def test_a_tiff_compression_that_nothing_reads_is_named():
    data = specimens.tiff(GREY, "minisblack")
    data = data.replace(b"\x03\x01\x03\0\x01\0\0\0\x01\0", b"\x03\x01\x03\0\x01\0\0\0\x29\x80")
    with pytest.raises(ImageError, match="compression THUNDERSCAN"):
        read_pixels(data)


@pytest.mark.parametrize("name", PLAIN)
def test_every_format_is_described(name):
    found, _ = describe(PLAIN[name])
    assert (found.format, found.width, found.height) == (name, 64, 48)


@settings(max_examples=25)
@given(st.integers(1, 700), st.integers(1, 700), st.booleans())
def test_the_headers_that_we_parse_give_the_size_that_was_encoded(height, width, lossless):
    pixels = np.zeros((height, width, 3), np.uint8)
    for data in (
        imagecodecs.jpegxl_encode(pixels, effort=1, usecontainer=lossless),
        specimens.saved(pixels, "WEBP", lossless=lossless, method=0),
    ):
        assert read_header(io.BytesIO(data)).size == (height, width)


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(PLAIN)),
    st.lists(st.tuples(st.integers(4, 200), st.integers(0, 255)), max_size=6),
    st.integers(4, 10_000),
)
def test_a_damaged_header_is_described_or_refused_and_never_raises_otherwise(name, changes, length):
    data = bytearray(PLAIN[name])
    for position, value in changes:
        data[position] = value
    found, _ = describe(bytes(data[:length]))
    assert type(found).model_validate_json(found.model_dump_json()) == found


def test_a_new_format_is_one_file(lab):
    shutil.copytree(PROJECT / "imread_benchmark", lab.path / "copy/imread_benchmark")
    (lab.path / "copy/imread_benchmark/formats/qoi.py").write_text(
        blocks(PROJECT / "CONTRIBUTING.md", "python")[2]
    )
    lab.variables["PYTHONPATH"] = str(lab.path / "copy")
    folder = lab.folder({"a.qoi": specimens.saved(RGB, "QOI")})
    [found] = lab.cli("dataset", "inspect", folder, "--json").json["workloads"]
    assert (found["formats"], found["resolutions"][0]["width"]) == ({"qoi": 1}, 64)
    lab.cli("dataset", "check", folder, "--decoder=pillow")
    lab.cli("dataset", "npy", folder)
    assert np.array_equal(np.load(lab.path / "images_npy/a.npy")[..., ::-1], RGB)


def test_a_package_is_read_without_numpy_as_a_vms_agent_does():
    code = "import sys, imread_benchmark.fleet.gcp.agent; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], env=os.environ, check=True)
