import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torchvision.datasets import ImageFolder

from imread_benchmark.data import FileDataset
from imread_benchmark.datasets.image_stats import percentiles
from tests import images

FILES = {
    "a.jpg": images.jpeg(1, (40, 20), quality=50, subsampling=2),
    "b.jpg": images.jpeg(2, (40, 20), quality=75, subsampling=2),
    "c.jpg": images.jpeg(3, (30, 100), quality=75, subsampling=0, progressive=True),
    "d.jpg": images.jpeg(4, (200, 50), quality=95, subsampling=1),
    "e.png": images.png(),
}


def inspect(lab, *arguments):
    return lab.cli("dataset", "inspect", *arguments, "--json").json["workloads"]


def test_a_folder_its_archive_and_its_package_hold_the_same(lab):
    [found] = inspect(lab, lab.folder(FILES))
    assert (found["file_count"], found["bytes"]) == (5, sum(map(len, FILES.values())))
    assert found["formats"] == {"jpeg": 4, "png": 1}
    assert found["resolutions"][0] == {"width": 40, "height": 20, "count": 2}
    assert found["long_edge"] == {"min": 40, "p10": 40, "median": 80, "p90": 200, "max": 200}
    assert found["quality_estimates"] == {"50": 1, "75": 2, "95": 1}
    assert found["subsampling"] == {"4:2:0": 2, "4:4:4": 1, "4:2:2": 1}
    assert (found["progressive_share"], found["odd_files"]) == (0.25, [])
    assert inspect(lab, shutil.make_archive(lab.path / "t", "gztar", lab.path / "images")) == [
        found
    ]
    descriptor = lab.package(FILES).path
    for path in (descriptor, descriptor.parent):
        assert inspect(lab, path) == [found | {"workload_id": "main"}]
    assert (
        "did you mean 'main'"
        in lab.cli("dataset", "inspect", descriptor, "--workload=man", status=2).stderr
    )


def test_odd_files_are_named_with_what_is_odd(lab):
    awkward = images.awkward()
    odd = {
        "empty": b"",
        "not-an-image": b"<html>",
        "no-frame": b"\xff\xd8\xff\xd9",
        "too-large": images.claiming(65500, 65500),
        "truncated": images.jpeg(7)[:-40],
        "wrong-suffix": images.png(3),
        "cmyk": awkward["cmyk.jpg"],
        "exif-rotated": awkward["exif6.jpg"],
        "grey": awkward["grey.jpg"],
        "tiny": awkward["3x3.jpg"],
        "trailing-data": awkward["mpo.jpg"],
        "duplicate": FILES["a.jpg"],
    }
    folder = lab.folder(FILES | {f"x-{kind}.jpg": data for kind, data in odd.items()})
    (folder / "x-unreadable.jpg").symlink_to("nowhere")
    (folder / "package.json").write_text('{"name": "a web page"}')
    [found] = inspect(lab, folder)
    assert {(each["path"], each["kind"]) for each in found["odd_files"]} == {
        (f"x-{kind}.jpg", kind) for kind in (*odd, "unreadable")
    }
    assert found["long_edge"]["max"] == 200
    table = lab.cli("dataset", "inspect", folder).stdout
    assert "Odd files: 13" in table
    assert "Quality is an estimate" in table


@given(st.lists(st.integers(0, 50), min_size=1))
def test_percentiles_are_numpys(values):
    expected = np.percentile(values, [0, 10, 50, 90, 100], method="inverted_cdf")
    assert list(percentiles(Counter(values)).values()) == expected.tolist()


@pytest.mark.parametrize("hidden", [".ipynb_checkpoints", "__MACOSX", "lost+found"])
def test_a_folder_that_shifts_the_labels_of_imagefolder_is_named(lab, hidden):
    files = {"mouse/1.jpg": FILES["a.jpg"], "rat/2.jpg": FILES["b.jpg"], f"{hidden}/3.txt": b""}
    [odd] = inspect(lab, folder := lab.folder(files))[0]["odd_files"]
    assert (odd["path"], odd["kind"]) == (hidden, "hidden-class")
    with pytest.warns(UserWarning, match="ImageFolder would number these as classes too"):
        assert FileDataset(folder, labelled=True).classes == ["mouse", "rat"]
    assert ImageFolder(folder, allow_empty=True).classes == [hidden, "mouse", "rat"]


@pytest.mark.parametrize(
    ("names", "odd"),
    [
        (("annotations", "train2017", "unlabeled2017"), []),
        (("ImageSets", "JPEGImages", "JPEGImages"), []),
        (("meta", "train", "val"), []),
        (("cow", "train", "tram"), ["cow"]),
    ],
)
def test_a_folder_without_images_is_a_class_only_among_classes(lab, names, odd):
    files = zip(names, ("x.json", "a.jpg", "b.jpg"), strict=True)
    folder = lab.folder({f"{name}/{file}": FILES.get(file, b"{}") for name, file in files})
    assert [entry["path"] for entry in inspect(lab, folder)[0]["odd_files"]] == odd
