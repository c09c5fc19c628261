"""`dataset tiles`, `npy` and `lmdb`."""

import contextlib
import io
import os
import resource
import shutil
import zipfile
from pathlib import Path

import cv2
import lmdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.conversion import space
from imread_benchmark.formats.images import read_pixels
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.layout import Layout, Tiling
from tests import images, specimens
from tests.lab import wait_until
from tests.layouts import shelf
from tests.layouts.shelf import noise, png, read_plainly

WHOLE = {
    "npy": ("npy", "in", "out"),
    "lmdb": ("lmdb", "in", "out.lmdb"),
    "raw": ("lmdb", "in", "out.lmdb", "--encoding=raw"),
}
each_container = pytest.mark.parametrize("words", WHOLE.values(), ids=WHOLE)


def source(files):
    return images.write_folder(Path("in"), files)


def visible():
    return sorted(name for name in os.listdir() if name != "cache")


@pytest.mark.parametrize(
    ("length", "size", "step", "thresholds", "origins"),
    [
        (2040, 480, 240, (0, 48), [0, 240, 480, 720, 960, 1200, 1440, 1560]),
        (1356, 480, 240, (0, 48), [0, 240, 480, 720, 876]),
        (1248, 480, 240, (48,), [0, 240, 480, 720]),
        (1248, 480, 240, (0,), [0, 240, 480, 720, 768]),
        (1249, 480, 240, (48,), [0, 240, 480, 720, 769]),
        (480, 480, 240, (0, 48, 999), [0]),
        (510, 120, 60, (0,), [0, 60, 120, 180, 240, 300, 360, 390]),
    ],
)
def test_tiles_start_where_the_trainers_scripts_start_them(length, size, step, thresholds, origins):
    for threshold in thresholds:
        assert Tiling(size, step, threshold).origins(length) == origins


@given(st.integers(1, 300), st.integers(1, 60), st.data())
def test_overlapping_tiles_cover_every_pixel_and_none_beyond(length, size, data):
    tiling = Tiling(size, data.draw(st.integers(1, size)), keep_small=True)
    covered = {x for box in tiling.boxes(1, length) for x in range(box.left, box.left + box.width)}
    assert covered == set(range(length))
    assert Layout(FILES, tiling).extent(1, length)[0] == len(set(tiling.boxes(1, length)))


def test_a_2k_pair_gives_forty_tiles_of_the_same_regions_whatever_the_threshold(convert):
    low = noise(0, 339, 510, channels=1)
    high = shelf.enlarged(low, 4)
    images.write_folder(Path(), {"hr/0001.png": png(high), "lr/0001x4.png": png(low)})
    paired = ("--paired-with=lr", "--paired-output=lr_sub", "--scale=4", "--threshold=48")
    assert convert("tiles", "hr", "hr_sub", *paired)["item_count"] == 40
    hr, lr = read_plainly(Path("hr_sub")), read_plainly(Path("lr_sub"))
    assert list(hr) == list(lr) == [f"0001_s{number:03}" for number in range(1, 41)]
    for key, (y, x) in {"s008": (0, 1560), "s009": (240, 0), "s040": (876, 1560)}.items():
        assert np.array_equal(hr[f"0001_{key}"], high[y : y + 480, x : x + 480])
    assert all(np.array_equal(hr[key], shelf.enlarged(lr[key], 4)) for key in hr)
    assert round(sum(tile.size for tile in hr.values()) / high.size, 2) == 3.33


@pytest.mark.parametrize(
    "words", [*WHOLE.values(), ("tiles", "in", "out", "--keep-small")], ids=[*WHOLE, "tiles"]
)
def test_a_plain_reader_gets_every_kind_of_pixel_back_and_the_source_is_untouched(convert, words):
    kinds = shelf.kinds()
    folder = source({name: data for name, (data, _) in kinds.items()})
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}
    output = convert(*words)
    stored = read_plainly(Path(output["output"]))
    assert output["item_count"] == len(stored) == len(kinds)
    for name, (_, expected) in kinds.items():
        held = stored[name.partition(".")[0] + "_s001" * (words[0] == "tiles")]
        assert held.dtype == expected.dtype, name
        assert np.array_equal(held, expected), name
    assert "over 8 bits, and kept so: 4 images" in output["warnings"][0]
    assert before == {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.iterdir()}


def test_an_lmdb_is_what_the_trainers_expect(convert):
    slow = images.encode(images.picture(), "PNG", compress_level=9)
    source({"b.png": slow, "a.jpg": images.rotated(6), "g.png": png(noise(0, channels=1))})
    assert convert("lmdb", "in/")["output"] == os.path.abspath("in.lmdb")
    assert sorted(os.listdir("in.lmdb")) == ["data.mdb", "lock.mdb", "meta_info.txt"]
    lines = Path("in.lmdb/meta_info.txt").read_text().splitlines()
    assert lines == ["a.png (56,80,3) 1", "b.png (56,80,3) 9", "g.png (24,36,1) 1"]
    with lmdb.open("in.lmdb", readonly=True) as database, database.begin() as reading:
        assert reading.get(b"b") == slow
        unrotated = np.array(Image.open("in/a.jpg"))[..., ::-1]
        assert np.array_equal(shelf.decode(reading.get(b"a")), unrotated)
    convert("lmdb", "in", "raw.lmdb", "--encoding=RAW")
    lines = Path("raw.lmdb/meta_info.txt").read_text().splitlines()
    assert lines[1:] == ["b.raw (56,80,3) raw uint8 BGR", "g.raw (24,36,1) raw uint8 GREY"]


def test_the_file_format_is_the_old_one_whatever_the_environment_says(lab):
    lab.variables["LMDB_DEFAULT_LIB_VERSION"] = "1"
    output = lab.cli("dataset", "lmdb", lab.folder(), umask=0o002).json["output"]
    with lmdb.open(output, readonly=True) as database:
        assert database.lib_version()[:2] == (0, 9)
    assert {path.stat().st_mode & 0o777 for path in Path(output).iterdir()} == {0o664}


@pytest.mark.parametrize(
    ("kind", "name"), [("npy", "t"), ("lmdb", "t.lmdb"), ("lmdb-raw", "t.lmdb")]
)
def test_tiles_combine_with_the_others_in_one_step_or_two(convert, kind, name):
    source({"a.png": png(noise(0)), "b.png": png(noise(1))})
    grid = ("--size=16", "--step=8")
    convert("tiles", "in", "tiles", *grid)
    convert("tiles", "in", name, *grid, f"--format={kind}")
    again = convert("lmdb", name, "again.lmdb")  # so each is read as a source too
    expected = read_plainly(Path("tiles"))
    assert len(expected) == again["item_count"] == 2 * 2 * 4
    np.testing.assert_equal(read_plainly(Path(name)), expected)
    np.testing.assert_equal(read_plainly(Path("again.lmdb")), expected)


def test_an_archive_gives_what_its_folder_does(convert):
    files = {"x/a.png": png(noise(0)), "b.jpg": images.jpeg()}
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(f"../{name}", data)
    convert("npy", source(files))
    convert("npy", "set.zip")
    np.testing.assert_equal(read_plainly(Path("set_npy")), read_plainly(Path("in_npy")))
    assert list(read_plainly(Path("set_npy"))) == ["b", "x/a"]


def test_the_map_grows_for_thousands_of_tiny_tiles_and_for_a_large_image_after_a_tiny_one(convert):
    large = noise(1, 1500, 2000)
    source({"0.png": png(noise(0, 1, 1)), "1.bmp": images.encode(Image.fromarray(large), "BMP")})
    convert("lmdb", "in", "--encoding=raw")
    assert np.array_equal(read_plainly(Path("in.lmdb"))["1"], large[..., ::-1])
    tiny = convert("tiles", "in", "t.lmdb", "--size=20", "--step=20", "--format=lmdb")
    assert tiny["item_count"] == len(read_plainly(Path("t.lmdb"))) == 7500


@each_container
def test_the_same_stem_twice_overwrites_nothing(convert, words):
    names = ["a/1.png", "b/1.png", "1.png", "1.bmp"]
    pixels = {name: noise(seed) for seed, name in enumerate(names)}
    source({n: images.encode(Image.fromarray(p), n[-3:]) for n, p in pixels.items()})
    output = convert(*words)
    assert output["renamed"] == {"1.bmp": "1_bmp", "1.png": "1_png"}
    keys = ["a/1", "b/1", "1_png", "1_bmp"]
    expected = {key: pixels[name][..., ::-1] for key, name in zip(keys, names, strict=True)}
    np.testing.assert_equal(read_plainly(Path(output["output"])), expected)
    source({"1_png.png": png(noise(9))})
    with pytest.raises(LayoutError, match="would both be stored as 1_png"):
        convert(words[0], "in", f"other-{words[2]}")


def test_names_that_other_readers_cannot_open_are_mapped_and_said(convert):
    names = ["a.b.png", "a b.png", "é.png", "new\nline.png", os.fsdecode(b"\xe9.png")]
    source({name: png(noise(0)) for name in names})
    output = convert("lmdb", "in")
    assert list(read_plainly(Path("in.lmdb"))) == ["%C3%A9", "%E9", "a%20b", "a%2Eb", "new%0Aline"]
    assert "a.b.png is a%2Eb" in output["warnings"][0]
    assert convert("npy", "in")["renamed"] == {}
    assert sorted(os.listdir("in_npy")) == sorted(name[:-3] + "npy" for name in names)
    source({"a%2Eb.png": png(noise(1))})
    with pytest.raises(LayoutError, match=r"a%2Eb: cannot be stored .* the same key"):
        convert("lmdb", "in", "other.lmdb")


@each_container
def test_a_missing_lr_or_a_wrong_scale_is_named_and_no_pair_is_shifted(convert, words):
    hr, lr = shelf.pairs(Path(), count=4)
    (lr / "0001x4.png").rename(lr / "0009x4.png")
    (lr / "0003x4.png").write_bytes(png(noise(0, 24, 32)))
    call = (words[0], hr, *words[2:], "--paired-with", lr, "--paired-output", f"lr-{words[2]}")
    with pytest.raises(InputError) as error:
        convert(*call)
    assert "hr/0001.png: has no LR in lr" in str(error.value)
    assert "hr/0003.png: HR is 64x48 and LR 32x24, which is not a scale of exactly 4" in str(
        error.value
    )
    assert visible() == ["hr", "lr"]
    output = convert(*call, "--skip-bad")
    assert [each["path"] for each in output["skipped"]] == ["hr/0001.png", "hr/0003.png"]
    assert "left out 1 image with no HR: 0009x4.png" in output["warnings"][0]
    high, low = (read_plainly(Path(output[key])) for key in ("output", "paired_output"))
    assert list(high) == list(low) == ["0002", "0004"]
    assert all(np.array_equal(high[key], shelf.enlarged(low[key], 4)) for key in high)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scale=2"], "not a scale of exactly 2"),
        (["--step=6"], "multiples of the scale, 4"),
        (["--lr-name=low_{}"], "no name there, such as 0001x4, matches"),
        (["--lr-name=x4"], "must hold {} once"),
        (["--paired-output=out/lr"], "overlaps"),
        (["--paired-output=hr/lr"], "lies inside the source hr"),
        (["--format=lmdb"], "not a name for the layout tiles-lmdb"),
        (["--size=64"], "64x48 is smaller than the tile"),
    ],
)
def test_a_call_that_cannot_be_right_is_refused_with_nothing_written(convert, flags, message):
    shelf.pairs(Path())
    paired = ("--paired-with=lr", "--paired-output=low", "--size=16", "--step=8")
    with pytest.raises(InputError, match=message):
        convert("tiles", "hr", "out", *paired, *flags)
    assert visible() == ["hr", "lr"]


def test_an_image_smaller_than_the_tile_is_reported(convert):
    source({"small.png": png(noise(0, 10, 40)), "large.png": png(noise(0, 16, 16))})
    output = convert("tiles", "in", "out", "--size=16")
    assert output["skipped"] == [
        {"path": "in/small.png", "reason": "40x10 is smaller than the tile"}
    ]
    assert "small.png" in output["warnings"][0]
    assert os.listdir("out") == ["large_s001.png"]


class Payload:
    def __reduce__(self):
        return os.mkdir, ("executed",)


def npy(value):
    np.save(stream := io.BytesIO(), value, allow_pickle=True)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("empty.png", b"", "the file is empty"),
        ("page.jpg", b"<html>", "not an image"),
        ("cut.png", png(noise(0))[:900], "cannot decode"),
        ("huge.jpg", images.claiming(65500, 65500), "over the limit of 178,956,970 pixels"),
        (
            "moving.gif",
            images.encode(
                images.picture(), "GIF", save_all=True, append_images=[images.picture(1)]
            ),
            "2 frames",
        ),
        ("bands.tif", *specimens.refused()["rgb-and-2.tif"]),
        ("half-grey.jpg", *specimens.refused()["half-grey.jpg"]),
        ("objects.npy", npy(np.array([Payload()])), "never unpickled"),
        ("planes.npy", npy(np.zeros((3, 8, 8), np.uint8)), r"the shape \(3, 8, 8\) is not"),
        ("floats.npy", npy(np.zeros((8, 8, 3), np.float32)), "a PNG cannot hold its float32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_stops_the_conversion_unless_it_is_skipped(convert, name, data, cause):
    source({"a.png": png(noise(0)), name: data})
    with pytest.raises(InputError, match=f"in/{name}: .*{cause}"):
        convert("lmdb", "in")
    assert visible() == ["in"]
    output = convert("lmdb", "in", "--skip-bad")
    assert (output["item_count"], output["skipped"][0]["path"]) == (1, f"in/{name}")
    assert visible() == ["in", "in.lmdb"]


def test_a_staging_folder_of_the_users_own_is_left_alone(convert):
    images.write_folder(Path(".staging/batch-01"), {"a.png": png(noise(0))})
    assert convert("npy", ".staging/batch-01", "out")["item_count"] == 1
    assert os.listdir(".staging/batch-01") == ["a.png"]


def test_the_step_follows_the_size_and_gaps_are_warned_of(convert):
    source({"a.png": png(noise(0, 8, 16))})
    assert convert("tiles", "in", "halves", "--size=8")["item_count"] == 3
    assert "left out" in convert("tiles", "in", "gaps", "--size=4", "--step=8")["warnings"][0]


def test_an_output_that_exists_is_refused(lab):
    (lab.path / "images.lmdb").mkdir()
    error = lab.cli("dataset", "lmdb", lab.folder(), status=2).stderr
    assert "images.lmdb: exists already" in error


def test_the_space_is_checked_first_and_pngs_are_not_taken_for_raw(convert, monkeypatch):
    source({f"{n}.png": png(np.zeros((500, 500, 3), np.uint8)) for n in range(4)})
    monkeypatch.setattr(space, "free_bytes", lambda _: 2**20)
    with pytest.raises(InputError, match=r"needs about 2\.9 MiB, and its disk has 1\.0 MiB free"):
        convert("npy", "in")
    assert visible() == ["in"]
    assert convert("tiles", "in", "out")["item_count"] == 16


@pytest.mark.parametrize("words", [WHOLE["npy"], WHOLE["raw"]], ids=["npy", "lmdb"])
def test_a_disk_that_fills_leaves_nothing(lab, words):
    images.write_folder(lab.path / "in", {"a.png": png(noise(0)), "b.png": png(noise(0, 300, 300))})

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    error = lab.cli("dataset", *words, status=1, preexec_fn=limit).stderr
    assert f"error: {words[2]}: " in error
    assert error.endswith("\n  free some space, or write somewhere else\n")
    assert os.listdir(lab.path) == ["in"]


@contextlib.contextmanager
def half_done_conversion(lab):
    images.write_folder(lab.path / "in", {"0.png": png(noise(0, 300, 300))})
    for number in range(1, 400):
        os.link(lab.path / "in/0.png", lab.path / f"in/{number}.png")
    with lab.start("dataset", "tiles", "in", "out", "--size=100", "--step=50") as process:
        wait_until(lambda: any(lab.path.glob(".staging/*/*.png")))
        yield process


def test_a_killed_build_shows_nothing_and_the_next_sweeps_it_away(lab):
    with half_done_conversion(lab) as process:
        process.kill()
    assert sorted(os.listdir(lab.path)) == [".staging", "in"]
    shutil.rmtree(lab.path / "in")
    lab.cli("dataset", "tiles", lab.folder(), "out", "--size=50")
    assert sorted(os.listdir(lab.path)) == ["images", "out"]


def test_an_interrupted_conversion_does_not_promise_to_resume(lab):
    with half_done_conversion(lab) as process:
        process.terminate()
        said = process.communicate()[1]
    assert (process.returncode, os.listdir(lab.path)) == (130, ["in"])
    assert "starts from the first image" in said


def test_running_out_of_memory_is_never_a_bad_image(monkeypatch):
    def exhausted(*_):
        return cv2.resize(np.zeros((1, 1, 4)), (2**30, 2**24))  # more than can be addressed

    monkeypatch.setattr(cv2, "imdecode", exhausted)
    with pytest.raises(MemoryError):
        read_pixels(images.png())


def test_a_list_in_utf_8_finds_its_images_in_an_ascii_locale(lab):
    folder = lab.folder({"Zoë.png": images.png(), "other.png": images.png(1)})
    (lab.path / "list.txt").write_bytes("Zoë.png\nJosé.png\n".encode())
    lab.variables |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = lab.cli("dataset", "npy", folder, "out", "--meta-info=list.txt", "--skip-bad").json
    assert os.listdir(lab.path / "out") == ["Zoë.npy"]
    assert [Path(skipped["path"]).name for skipped in done["skipped"]] == ["José.png"]
