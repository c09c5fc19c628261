"""The suite that every registered adapter passes, those of other packages too."""

import io
import os
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image, ImageCms

from imread_benchmark.decoders.registry import decoder_names, load_adapter
from imread_benchmark.worker.probes import contract_violation
from tests import forked, images, specimens

AWKWARD = images.awkward()
PLAIN = specimens.plain()
MAY_REFUSE = {"cmyk.jpg", "ycck.jpg"}

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore:The given buffer is not writable"
)


@pytest.fixture(params=decoder_names())
def adapter(request):
    adapter = load_adapter(request.param)
    contract = adapter.contract
    if not find_spec(contract.module):
        missing = contract.distribution
    elif contract.system_library and not opens(adapter):
        missing = contract.system_library
    else:
        return adapter
    # CI names the only decoders that it may lack, so that a skip cannot hide a broken install.
    allowed = os.environ.get("DECODERS_THAT_MAY_BE_MISSING", adapter.name).split()
    assert adapter.name in allowed, f"{missing} is not installed"
    pytest.skip(f"{missing} is not installed")


def opens(adapter):
    try:
        return adapter.decoder.open(None)
    except (ImportError, RuntimeError):
        return None


@pytest.fixture
def decode(adapter):
    return adapter.decoder.open(None)


def reference(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


def attempt(decode, data):
    try:
        return decode(data)
    except Exception:
        return None


def assert_same_picture(pixels, expected):
    assert type(pixels) is np.ndarray
    assert (pixels.dtype, pixels.shape) == (np.uint8, expected.shape)
    assert pixels.flags.c_contiguous
    assert np.abs(pixels.astype(int) - expected).mean() <= 3


def test_the_contract_is_read_without_importing_the_library(adapter):
    module = adapter.target.partition(":")[0]
    code = f"import sys, {module}; sys.exit({adapter.contract.module!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_array_is_writable_as_torch_wants_it(adapter, decode):
    assert decode(images.jpeg()).flags.writeable or not adapter.contract.in_dataloader


def test_red_is_the_first_channel(decode):
    pixels = decode(images.encode(Image.new("RGB", (24, 16), (250, 120, 10)), quality=100))
    assert_same_picture(pixels, np.full((16, 24, 3), (250, 120, 10)))


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_file_is_decoded_as_stored_or_refused(decode, name):
    pixels = attempt(decode, AWKWARD[name])
    if pixels is not None or name not in MAY_REFUSE:
        assert_same_picture(pixels, reference(AWKWARD[name]))


def test_an_icc_profile_changes_nothing(decode):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    assert np.array_equal(decode(images.jpeg(icc_profile=profile)), decode(images.jpeg()))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P"])
def test_a_png_is_read_if_the_contract_says_so(adapter, decode, mode):
    data = images.encode(images.picture().convert(mode), "PNG")
    if adapter.name == "kornia" and mode in ("LA", "P"):
        with pytest.raises(NotImplementedError):
            decode(data)
    elif "png" in adapter.contract.formats:
        assert np.array_equal(decode(data), reference(data))
    else:
        assert attempt(decode, data) is None


@pytest.mark.parametrize("name", PLAIN)
def test_the_contract_names_exactly_the_formats_that_are_read(adapter, decode, name):
    pixels = attempt(decode, PLAIN[name])
    assert (pixels is not None) == (name in adapter.contract.formats)
    if pixels is not None:
        expected = specimens.PALETTE[specimens.INDICES] if name == "gif" else specimens.RGB
        assert_same_picture(pixels, expected)


@pytest.mark.parametrize("length", [179, 190, 197, 400, 700])
def test_a_bad_file_does_not_spoil_the_next(decode, length):
    attempt(decode, images.jpeg(1)[:length])
    assert_same_picture(decode(images.jpeg()), reference(images.jpeg()))


@pytest.mark.parametrize("data", [b"", b"<html>Not found</html>", b"\xff\xd8\xff"])
def test_what_is_no_image_raises(decode, data):
    with pytest.raises(Exception):  # noqa: B017, PT011
        decode(data)


def test_it_passes_the_probes_of_the_audit(decode):
    assert contract_violation(decode, reference) is None


def test_a_thread_count_is_set_and_read_back(adapter):
    if not adapter.decoder.read_threads:
        pytest.skip("it takes no thread count")
    module, _, name = adapter.target.partition(":")
    # In a new process, as in a run: some libraries fix the count at their first decode.
    code = (
        f"import sys; from {module} import {name} as decoder; data = sys.stdin.buffer.read()\n"
        "for _ in range(2): decoder.open(5)(data); assert decoder.read_threads() == 5"
    )
    variables = forked.on("torch") if adapter.contract.imports_torch else None
    subprocess.run([sys.executable, "-c", code], input=images.jpeg(), env=variables, check=True)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_no_orientation_is_applied_wherever_the_segment_stands(decode, orientation):
    data = images.rotated(orientation)
    late = data[:2] + b"\xff\xfe\x00\x06note" + data[2:]
    for each in (data, late):
        assert_same_picture(decode(each), reference(each))


def test_16_bit_png_is_scaled_or_refused(adapter, decode):
    data = images.encode(Image.fromarray(np.full((8, 8), 0x8040, np.uint16)), "PNG")
    pixels = attempt(decode, data)
    if adapter.name == "imageio":
        pytest.xfail("its Pillow plugin clips; the audit reports such files")
    assert pixels is None or np.array_equal(pixels, np.full((8, 8, 3), 0x80))


def test_the_native_codec_is_named_with_its_version(adapter):
    if not adapter.code_digest:
        assert re.search(r"(jpeg-turbo|jpegli|libvips) .*\d", adapter.decoder.native_codec())


def test_the_printed_recipe_does_what_was_measured(adapter, decode):
    if not adapter.decoder.recipe:
        pytest.skip("it has no recipe")
    scope = {}
    exec(adapter.decoder.recipe(), scope)
    deep = images.encode(Image.fromarray(np.full((8, 8), 0x8040, np.uint16)), "PNG")
    for data in (*AWKWARD.values(), *PLAIN.values(), deep, b"junk"):
        assert np.array_equal(attempt(scope["decode"], data), attempt(decode, data))


@pytest.mark.parametrize("kind", ["PNG", "PPM", "TIFF"])
def test_the_reference_scales_16_bit_grey_where_a_plain_call_would_clip(kind):
    data = images.encode(Image.fromarray(np.full((8, 8), 0x8040, np.uint16)), kind)
    assert np.array_equal(load_adapter("pillow").decoder.open(None)(data), np.full((8, 8, 3), 0x80))


@pytest.mark.parametrize("adapter", ["pyvips"], indirect=True)
def test_libvips_has_its_cache_off_and_is_known_to_hang_after_fork(adapter):
    import pyvips

    pyvips.cache_set_max(100)
    adapter.decoder.open(None)
    assert (pyvips.cache_get_max(), adapter.contract.fork_safe) == (0, False)
