"""`dataset resize`, and the copy of one image."""

import io
import os
import shutil
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.conversion import space
from imread_benchmark.datasets.conversion.resize import Resize, resize_command, resized_copy
from imread_benchmark.formats.format import ImageError
from imread_benchmark.formats.images import read_pixels
from tests import images, specimens
from tests.specimens import GREY, RGB, RGBA, saved

HALF = Resize(24, quality=100)
"""Of the specimens, which are 64x48."""
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
each_format = pytest.mark.parametrize("kind", ["jpeg", "webp"])


def opened(data):
    return Image.open(io.BytesIO(data))


def difference(copy, original):
    """The mean, as a share of white, from the original as OpenCV shrinks it."""
    wanted = cv2.resize(np.asarray(original), np.shape(copy)[1::-1], interpolation=cv2.INTER_AREA)
    assert (wanted.shape, wanted.dtype) == (np.shape(copy), np.asarray(copy).dtype)
    return np.abs(np.asarray(copy, float) - wanted).mean() / np.iinfo(wanted.dtype).max


def source(files):
    return images.write_folder(Path("in"), files)


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


@pytest.mark.parametrize(
    ("size", "wanted"),
    [((90, 60), (45, 30)), ((61, 100), (30, 49)), ((31, 31), (30, 30)), ((999, 31), (967, 30))],
)
def test_the_shorter_side_is_bounded_and_the_shape_kept(size, wanted):
    assert opened(resized_copy(images.jpeg(size=size), Resize(30)).data).size == wanted


@given(
    st.integers(2, 200), st.integers(2, 200), st.integers(1, 60), st.sampled_from(["JPEG", "PNG"])
)
def test_every_size_gives_the_size_that_was_planned(width, height, side, kind):
    copy = resized_copy(saved(np.zeros((height, width), np.uint8), kind), Resize(side))
    assert opened(copy.data).size[::-1] == Resize(side).size_of(height, width)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("width", [131, 203, 329, 645, 1283])
def test_the_copy_is_pillows_lanczos_with_no_shift(width, kind):
    """Such a width is no whole number of pixels once it is reduced."""
    wave = 127 + 100 * np.sin(np.linspace(0, 60, width))
    data = saved(np.tile(wave.astype(np.uint8), (width, 1)), kind, quality=100)
    plain = opened(data).resize((100, 100), Image.Resampling.LANCZOS)
    copy = opened(resized_copy(data, Resize(100, quality=100)).data)
    assert np.abs(np.asarray(copy, int) - plain)[:, 2:-2].max() <= 4


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_stripes_too_fine_for_the_copy_become_grey(kind):
    stripes = np.tile(np.array([0, 255], np.uint8), (200, 100))
    copy = np.asarray(opened(resized_copy(saved(stripes, kind), Resize(67)).data))
    assert np.abs(copy[:, 3:-3] - 127.5).max() < 4


@each_format
def test_every_kind_of_jpeg_shows_what_pillow_saw(kind):
    for name, data in images.awkward().items():
        copy = resized_copy(data, Resize(28, kind, 100)).data
        if name not in ("1x1.jpg", "3x3.jpg"):
            assert (opened(copy).size, opened(copy).format) == ((40, 28), kind.upper()), name
        assert difference(opened(copy).convert("RGB"), opened(data).convert("RGB")) < 0.02, name


def test_every_format_keeps_its_depth_and_channels():
    for name, (data, pixels) in specimens.lossless().items():
        copy = resized_copy(data, HALF)
        assert difference(read_pixels(copy.data), pixels) < (0.03 if copy.is_mask else 0.02), name


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.int16, np.int32])
def test_measurements_keep_their_values(kind):
    copy = resized_copy(specimens.tiff(np.full((48, 64), -300, kind), "minisblack"), HALF)
    pixels = read_pixels(copy.data)
    assert (copy.suffix, pixels.shape, pixels.dtype) == (".tif", (24, 32), kind)
    assert np.allclose(pixels, -300)


def test_colours_under_transparency_stay_and_an_opaque_alpha_goes():
    clear, opaque = (np.dstack([RGB, np.full_like(GREY, alpha)]) for alpha in (0, 255))
    copy = resized_copy(saved(clear, "PNG"), HALF)
    assert difference(opened(copy.data).convert("RGB"), RGB) < 0.01
    assert resized_copy(saved(opaque, "PNG"), HALF).suffix == ".jpg"


def test_a_panorama_too_long_for_webp_is_a_png():
    assert resized_copy(images.jpeg(size=(22_000, 4)), Resize(3, "webp")).suffix == ".png"


def turned_files():
    exif, xmp = specimens.exif, b'<x tiff:Orientation="6"/>'
    early = saved(RGB, "PNG", exif=exif(6))
    start = early.index(b"eXIf") - 4
    end = start + 12 + int.from_bytes(early[start : start + 4], "big")
    return {
        **{f"jpeg {n}": saved(RGB, "JPEG", exif=exif(n)) for n in range(1, 9)},
        "xmp": saved(RGB, "JPEG", xmp=xmp),
        "xmp with alpha": saved(RGBA, "WEBP", xmp=xmp, lossless=True),
        "xmp overruled": saved(RGB, "JPEG", xmp=xmp, exif=exif(1)),
        "png": early,
        "png with exif last": early[:start] + early[end:-12] + early[start:end] + early[-12:],
        "alpha": saved(RGBA, "PNG", exif=exif(8)),
        "webp": saved(RGB, "WEBP", lossless=True, exif=exif(6)),
        "tiff": specimens.tiff(RGB, extratags=specimens.TURN),
    }


@each_format
def test_readers_that_turn_and_readers_that_do_not_see_what_they_saw(kind):
    ignoring = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    readers = {
        "Pillow": lambda data: opened(data).convert("RGB"),
        "exif_transpose": lambda data: ImageOps.exif_transpose(opened(data)).convert("RGB"),
        "OpenCV": lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR),
        "OpenCV, ignoring": lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), ignoring),
    }
    for name, data in turned_files().items():
        copy = resized_copy(data, Resize(24, kind, 100)).data
        for reader, read in readers.items():
            seen, before = np.asarray(read(copy)), np.asarray(read(data))
            assert 2 * len(seen) == len(before), (name, reader)
            assert difference(seen, before) < 0.03, (name, reader)


@each_format
def test_a_profile_is_kept_only_if_it_describes_the_copy(kind):
    def profile(image, file_format, icc):
        data = images.encode(image, file_format, icc_profile=icc)
        return opened(resized_copy(data, Resize(24, kind)).data).info.get("icc_profile")

    colour = Image.fromarray(RGB)
    grey, inks = (SRGB[:16] + name + SRGB[20:] for name in (b"GRAY", b"CMYK"))
    assert profile(colour, "JPEG", SRGB) == profile(Image.fromarray(RGBA), "PNG", SRGB) == SRGB
    assert profile(colour.convert("L"), "JPEG", grey) == (grey if kind == "jpeg" else None)
    assert profile(colour.convert("CMYK"), "JPEG", inks) is None


def test_a_bad_file_is_refused_at_any_size_and_a_small_stack_is_kept():
    for name, (data, cause) in specimens.refused().items():
        with pytest.raises(ImageError, match=cause):
            resized_copy(data, Resize(1))
        if name.startswith(("cut", "half", "stray", "empty", "page.", "huge")):
            with pytest.raises(ImageError, match=cause):
                resized_copy(data, Resize(999))
        elif name.startswith(("moving-gif", "pages", "3-bands")):
            assert resized_copy(data, Resize(999)).data == data


def test_image_folder_finds_the_same_classes_and_samples(lab):
    from torchvision.datasets import ImageFolder

    files = {"train/b/1.JPEG": images.jpeg(), "train/c/é 2.jpg": images.jpeg(1, (20, 10))}
    folder = lab.folder(files | {"val/c/deep/3.jpg": images.jpeg(2), "labels.csv": b""})
    for empty in ("train/a", "val/a", "val/b"):
        (folder / empty).mkdir()
    answer = lab.cli(*resize_command("images", "out", Resize(28))[1:]).json
    assert (answer["item_count"], answer["resized_count"]) == (3, 2)
    assert answer["warnings"] == ["images: skipped 1 other file (1 .csv)"]
    for key, root in ("source_bytes", folder), ("output_bytes", lab.path / "out"):
        assert answer[key] == sum(p.stat().st_size for p in root.rglob("*") if p.is_file())
    for split in ("train", "val"):
        old, new = (ImageFolder(lab.path / r / split, allow_empty=True) for r in ("images", "out"))
        assert new.classes == old.classes == ["a", "b", "c"]
        assert new.samples == [(path.replace("/images/", "/out/"), n) for path, n in old.samples]
    assert (lab.path / "out/train/c/é 2.jpg").read_bytes() == files["train/c/é 2.jpg"]


def test_a_suffix_changes_with_the_format_and_nothing_is_overwritten(convert):
    small, alpha = images.jpeg(size=(9, 9)), saved(RGBA, "PNG")
    source(
        {"1.jpg": images.jpeg(1), "1.png": images.png(2), "2.png": images.png(), "3.jpg": alpha}
        | {"4.png": small, "2024.01.05": images.jpeg(), "5.gif": saved(RGB, "GIF")}
    )
    answer = convert("resize", "in", "jpeg", "--shorter-side=28")
    assert names("jpeg") == ["1.jpg", "1_png.jpg", "2.jpg", "2024.01.05", "3.png", "4.png", "5.jpg"]
    assert answer["renamed"] == {"1.png": "1_png"}
    assert difference(Image.open("jpeg/1_png.jpg"), images.picture(2)) < 0.02
    lossless, palette, _ = answer["warnings"]
    assert lossless.endswith("PNG or TIFF was used: 3.jpg")
    assert "such as 5.gif" in palette
    answer = convert(*resize_command("in", "webp", Resize(28, "webp", 50))[2:])
    assert names("webp")[:3] == ["1_jpg.webp", "1_png.webp", "2.webp"]
    assert Path("webp/2.webp").read_bytes() == resized_copy(images.png(), Resize(28, "webp", 50))[0]


def regions(dtype):
    """Three classes, and a border of the ignored one, as in Pascal VOC."""
    classes = np.zeros((300, 400), dtype)
    cv2.circle(classes, (120, 150), 90, 7, -1)
    cv2.circle(classes, (120, 150), 90, 255, 3)
    cv2.fillPoly(classes, [np.array([[250, 20], [390, 90], [300, 280]])], 20)
    return classes


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *((mode, "png") for mode in ("P", "L", "1", "RGB", "I;16")),
        *(("P", suffix) for suffix in ("gif", "bmp")),
        ("I", "tif"),
        ("RGB", "webp"),
    ],
)
def test_a_mask_keeps_its_name_and_its_classes(convert, mode, suffix):
    mask = Image.fromarray(regions(np.uint8)).convert(mode, dither=Image.Dither.NONE)
    if mode == "P":
        mask.putpalette(np.random.default_rng(0).bytes(768))
    source({"photo.png": saved(np.array(images.picture(1, (400, 300))), "PNG")})
    mask.save(f"in/mask.{suffix}", lossless=True, optimize=False)
    [warning] = convert("resize", "in", "out", "--shorter-side=100")["warnings"]
    assert (names("out"), warning.endswith(f": mask.{suffix}")) == (
        [f"mask.{suffix}", "photo.jpg"],
        True,
    )
    copy = Image.open(f"out/mask.{suffix}")
    assert (copy.size, copy.getpalette()) == (Image.open("out/photo.jpg").size, mask.getpalette())
    rows, columns = np.arange(1, 300, 3), ((np.arange(133) + 0.5) * 400 / 133).astype(int)
    assert np.array_equal(np.asarray(copy), np.asarray(mask)[rows][:, columns])


@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 1), (np.uint8, 3), (np.uint16, 3)])
def test_a_mask_of_thin_lines_gains_no_class(dtype, channels):
    lanes = np.zeros((300, 400, channels), dtype)
    for number in range(1, 5):
        cv2.line(lanes, (80 * number, 0), (70 * number, 299), [50 * number] * channels, 1)
    copy = read_pixels(resized_copy(imagecodecs.png_encode(lanes), Resize(200)).data)
    assert (copy.dtype, np.unique(copy).tolist()) == (dtype, [0, 50, 100, 150, 200])


def test_a_smooth_drawing_is_no_mask():
    sketch = np.full((300, 400), 255, np.uint8)
    cv2.circle(sketch, (200, 150), 90, 0, 2, cv2.LINE_AA)
    assert resized_copy(saved(sketch, "PNG"), Resize(100)).suffix == ".jpg"


def test_the_commands_defaults_are_the_functions(convert):
    source({"a.jpg": images.jpeg()})
    convert("resize", "in", "out", "--shorter-side=28")
    assert Path("out/a.jpg").read_bytes() == resized_copy(images.jpeg(), Resize(28)).data


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_gives_the_same_copy_as_its_folder(convert, kind):
    (source({"b/1.jpg": images.jpeg(), "c/2.png": images.png()}) / "a").mkdir()
    convert("resize", "in", "plain", "--shorter-side=28")
    convert("resize", shutil.make_archive("in", kind, "in"), "out", "--shorter-side=28")
    assert names("out") == names("plain") == ["a", "b", "b/1.jpg", "c", "c/2.jpg"]
    assert Path("out/c/2.jpg").read_bytes() == Path("plain/c/2.jpg").read_bytes()


@pytest.mark.parametrize("name", ["half-grey.jpg", "page.jpg", "moving-gif.gif"])
def test_a_bad_file_stops_the_copy_unless_it_is_skipped(convert, name):
    data, cause = specimens.refused()[name]
    source({f"a/{name}": data, "b/good.jpg": images.jpeg()})
    with pytest.raises(InputError, match=f"in/a/{name}: .*{cause}"):
        convert("resize", "in", "out", "--shorter-side=28")
    assert not {"out", ".staging"} & set(os.listdir())
    answer = convert("resize", "in", "out", "--shorter-side=28", "--skip-bad")
    assert [problem["path"] for problem in answer["skipped"]] == [f"in/a/{name}"]
    assert names("out") == ["a", "b", "b/good.jpg"]


def test_a_small_animation_is_copied_and_a_copy_with_no_change_says_so(convert):
    source({"a.gif": (data := specimens.refused()["moving-gif.gif"][0])})
    (warning,) = convert("resize", "in", "out", "--shorter-side=48")["warnings"]
    assert (Path("out/a.gif").read_bytes(), "none was resized" in warning) == (data, True)


@pytest.mark.parametrize(("output", "cause"), [("in/small", "inside"), ("in", "exists already")])
def test_the_source_is_never_written_to(convert, output, cause):
    source(images.plain(1))
    with pytest.raises(InputError, match=cause):
        convert("resize", "in", output, "--shorter-side=28")
    assert names("in") == ["00.jpg"]


def test_the_space_that_is_checked_is_the_copys(convert, monkeypatch):
    source({"a.png": imagecodecs.png_encode(np.zeros((900, 900, 3), np.uint8))})
    monkeypatch.setattr(space, "free_bytes", lambda _: 4096)
    with pytest.raises(InputError, match="needs about"):
        convert("resize", "in", "out", "--shorter-side=300")
    monkeypatch.setattr(space, "free_bytes", lambda _: 30_000)  # a ninth of the copy's pixels
    assert convert("resize", "in", "out", "--shorter-side=300")["output_bytes"] < 30_000
