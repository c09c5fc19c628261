"""The converters, the Datasets and the exported module agree on pixels and on labels."""

import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from torchvision.datasets import ImageFolder

from imread_benchmark.core.errors import InputError
from imread_benchmark.data import FileDataset, LayoutError, LmdbDataset, NpyDataset
from imread_benchmark.jobs.crop_sample import Request, Roots, sample_crops
from tests import images, specimens
from tests.prepare.test_convert import npy
from tests.specimens import INDICES, RGB

LOSSLESS, REFUSED = specimens.lossless(), specimens.refused()
CLASSES = {f"{name}/0.jpg": images.jpeg(n) for n, name in enumerate(("ant", "bee", "cat"))}


def source(files, name="in"):
    return images.write_folder(Path(name), files)


def sample_of(folder, lr=None):
    return sample_crops(
        Request([Roots(folder, lr)], None, None, 1, None, 0), Path("out"), "s", 2**30
    )


@pytest.mark.filterwarnings("ignore:.*palette")
def test_every_kind_of_file_comes_through_each_with_its_stored_pixels(convert):
    folder = source({name: data for name, (data, _) in LOSSLESS.items()})
    convert("npy", folder)
    files, unchanged = FileDataset(folder), FileDataset(folder, unchanged=True)
    converted = NpyDataset("in_npy", unchanged=True)
    assert len(files) == len(converted) == len(LOSSLESS)
    for name, (_, expected) in LOSSLESS.items():
        index, rgb = files.keys.index(name.partition(".")[0]), specimens.as_rgb(expected)
        for dataset in (unchanged, converted):
            np.testing.assert_array_equal(dataset[index], np.atleast_3d(expected), name)
        np.testing.assert_array_equal(files[index], rgb, name)


def test_each_refuses_by_name_what_would_lose_pixels(convert):
    folder = source({name: data for name, (data, _) in REFUSED.items()} | {"a.png": images.png()})
    skipped = {e["path"]: e["reason"] for e in convert("npy", folder, "--skip-bad")["skipped"]}
    files = FileDataset(folder)
    for name, (_, cause) in REFUSED.items():
        assert cause in skipped[f"in/{name}"]
        with pytest.raises(LayoutError, match=f"{name}: .*{cause}"):
            files[files.keys.index(name.partition(".")[0])]


def labellings(convert, path):
    """The classes and labels by every reader, of the source and of each conversion."""
    convert("npy", path, "as-npy", "--skip-bad")
    convert("lmdb", path, "as.lmdb", "--skip-bad")
    convert("npy", "as.lmdb", "again")
    found = [
        kind(root, labelled=True)
        for kind, root in ((NpyDataset, "as-npy"), (LmdbDataset, "as.lmdb"), (NpyDataset, "again"))
    ]
    if path.is_dir():
        found.append(FileDataset(path, labelled=True))
    return [(each.classes, [each[n][1] for n in range(len(each))]) for each in found]


@pytest.mark.parametrize("kind", [None, "zip", "tar"])
@pytest.mark.parametrize("left", [None, "notes.txt"])
def test_an_empty_class_keeps_its_number(convert, kind, left):
    (folder := source(CLASSES)).joinpath("bee/0.jpg").unlink()
    source({f"bee/{left}": b""} if left else {})
    theirs = ImageFolder(folder, allow_empty=True)
    path = Path(shutil.make_archive("set", kind, folder)) if kind else folder
    with pytest.warns(UserWarning, match="no image, and keep their numbers: bee"):
        found = labellings(convert, path)
    assert found == [(theirs.classes, theirs.targets)] * len(found)
    assert theirs.targets == [0, 2]


def test_a_class_whose_files_are_all_left_out_keeps_its_number(convert):
    output = convert("npy", source(CLASSES | {"bee/0.jpg": b""}), "--skip-bad")
    assert any("keep their numbers: bee" in each for each in output["warnings"])
    with pytest.warns(UserWarning, match="bee"):
        assert NpyDataset("in_npy", labelled=True)[1][1] == 2


def test_a_class_that_may_not_be_read_keeps_its_number(convert, monkeypatch):
    def scandir(path, real=os.scandir):  # root may read any folder
        if str(path).endswith("/bee") and "in/" in str(path):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    folder = source(CLASSES)
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.warns(UserWarning, match="bee"):
        assert labellings(convert, folder) == [(["ant", "bee", "cat"], [0, 2])] * 4


@pytest.mark.filterwarnings("ignore:.*the classes are")
@pytest.mark.parametrize("top", ["", "animals/"])
def test_a_class_that_is_a_link_to_another_counts(convert, top):
    folder = source({top + name: data for name, data in CLASSES.items() if "bee" not in name})
    (folder / top / "bee").symlink_to("ant")
    assert labellings(convert, folder) == [(["ant", "bee", "cat"], [0, 1, 2])] * 4


def test_a_zips_top_folder_is_no_class(convert):
    source({f"animals/{name}": data for name, data in CLASSES.items()})
    with pytest.warns(UserWarning, match="the classes are the folders in animals/"):
        found = labellings(convert, Path(shutil.make_archive("animals", "zip", "in")))
    assert found == [(["ant", "bee", "cat"], [0, 1, 2])] * 3


def test_a_pair_whose_hr_asks_for_a_turn_is_named_by_each(convert):
    source({"a.jpg": images.jpeg(exif=specimens.exif(3)), "b.jpg": images.jpeg()}, "hr")
    for name in "ab":
        turned = ImageOps.exif_transpose(Image.open(f"hr/{name}.jpg")).reduce(2)
        source({f"{name}.png": images.encode(turned, "PNG")}, "lr")
    for [warning] in (
        convert("npy", "hr", "--paired-with=lr")["warnings"],
        sample_of(Path("hr"), Path("lr")).notes,
    ):
        assert "hr/a.jpg (orientation 3)" in warning
        assert "b.jpg" not in warning
    pairs = FileDataset("hr", "lr")
    with pytest.warns(UserWarning, match=r"a\.jpg: HR has the EXIF orientation 3"):
        pairs[0]
    with warnings.catch_warnings(action="error"):
        pairs[1]


def test_npy_sources_are_bgr_with_a_warning_unless_the_order_is_given(convert):
    folder = source({"a.npy": npy(RGB)})
    assert "taken as BGR" in convert("lmdb", folder, "guessed.lmdb")["warnings"][0]
    assert np.array_equal(LmdbDataset("guessed.lmdb")[0], RGB[..., ::-1])
    assert convert("lmdb", folder, "told.lmdb", "--channel-order=RGB")["warnings"] == []
    assert np.array_equal(LmdbDataset("told.lmdb")[0], RGB)
    convert("lmdb", "told.lmdb", "raw.lmdb", "--encoding=raw")
    assert convert("npy", "raw.lmdb", "--channel-order=rgb")["warnings"] == []
    assert np.array_equal(NpyDataset("raw_npy")[0], RGB)


def test_a_trainers_cache_beside_an_image_is_not_a_second_image(convert):
    folder = source(images.plain(2) | dict.fromkeys(["00.npy", "01.jpg.npy"], npy(RGB)))
    output = convert("npy", folder)
    assert (sorted(os.listdir("in_npy")), output["renamed"]) == (["00.npy", "01.npy"], {})
    assert "2 .npy beside its image" in output["warnings"][0]
    sample = sample_of(folder)
    assert (sample.found, sample.was_pre_decoded) == (2, False)


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (("npy", "in", "out"), NpyDataset),
        (("tiles", "in", "out", "--keep-small"), FileDataset),
        (("lmdb", "in", "out.lmdb"), LmdbDataset),
        (("lmdb", "in", "out.lmdb", "--encoding=raw"), LmdbDataset),
    ],
)
def test_a_masks_indices_are_kept_when_asked_for_and_never_lost_in_silence(convert, words, kind):
    source({"a.png": specimens.mask()})
    assert "palette" in convert(*words)["warnings"][-1]
    shutil.rmtree(words[2])
    assert not any("palette" in each for each in convert(*words, "--palette-indices")["warnings"])
    assert np.array_equal(kind(words[2], unchanged=True)[0][..., 0], INDICES)


def test_a_dataset_keeps_a_masks_indices_when_asked_to(convert):
    folder = source({"a.png": specimens.mask()})
    masks = FileDataset(folder, unchanged=True, palette_indices=True)
    assert np.array_equal(masks[0][..., 0], INDICES)
    with pytest.warns(UserWarning, match="palette"):
        assert FileDataset(folder, unchanged=True)[0].shape == (48, 64, 3)
    with pytest.raises(LayoutError, match="no resize"):
        FileDataset(folder, unchanged=True, palette_indices=True, resize=8)


def test_files_without_a_suffix_keep_their_names(convert):
    folder = source({"0001": images.jpeg(), "0002": images.png(), "README": b"Two images."})
    assert convert("npy", folder)["renamed"] == {}
    assert NpyDataset("in_npy").keys == FileDataset(folder).keys == ["0001", "0002"]


def test_a_sample_knows_the_size_of_every_format(convert):
    files = {f"{name}.{name}": data for name, data in specimens.plain().items()}
    assert sample_of(source(files)).package.workload("images").size.pixel_counts == (3072,) * 9


@pytest.mark.parametrize(
    "lines",
    [
        "hr/1.png, lr/1x2.png\r\n\r\n./hr/2.png,lr\\2x2.png\r\n",
        "\ufeffhr/1.png , lr/1x2.png\nhr/2.png, lr/2x2.png",
    ],
)
def test_a_list_picks_the_pairs_out_of_one_root(convert, lines):
    for number in range(3):
        source({f"hr/{number}.png": images.png(number)})
        source({f"lr/{number}x2.png": images.encode(images.picture(number).reduce(2), "PNG")})
    Path("list.txt").write_text(lines, newline="")
    convert("npy", "in", "hr", "--paired-with=in", "--paired-output=lr", "--meta-info=list.txt")
    pairs = NpyDataset("hr", "lr")
    assert pairs.keys == ["hr/1", "hr/2"]
    assert np.array_equal(pairs[1]["lr"], images.picture(2).reduce(2))


def test_a_listed_image_that_is_not_there_is_named(convert):
    source({"a b.png": images.png(), "c.png": images.png()})
    Path("list.txt").write_text("a b.png (56,80,3) 1\ngone.png\n")
    with pytest.raises(InputError, match=r"in/gone\.png: is in list\.txt"):
        convert("npy", "in", "--meta-info=list.txt")
    convert("npy", "in", "--meta-info=list.txt", "--skip-bad")
    assert os.listdir("in_npy") == ["a b.npy"]
