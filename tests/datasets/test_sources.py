import itertools
import os
import shutil
import tarfile
import zipfile

import pytest

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets import open_path
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.datasets.sample import Sample
from imread_benchmark.layouts.listing import MAXIMUM_FILE_BYTES
from tests import images

LITTER = [".DS_Store", "cats/._a.jpg", "__MACOSX/cats/a.jpg", "Thumbs.db", "labels.csv"]


def read(path):
    with open_source(path) as source:
        return list(source.read_all(Progress())), source


def sample(path, seed=1, files=5, byte_limit=10**9, pixel_limit=None):
    with open_source(path) as source:
        taken = Sample(source, seed, files, byte_limit, pixel_limit)
        return [item.name for item in taken.items()], taken


def archive(folder, kind):
    return type(folder)(shutil.make_archive(str(folder.parent / "archive"), kind, folder))


def test_names_as_people_have_them_are_read(tmp_path):
    names = ["A.JPG", "b.jpeg", "c.jfif", "cats/sub/d e.jpg", "line\nbreak.jpg", "é猫.jpg"]
    folder = images.write_folder(tmp_path, dict.fromkeys(names, b"x"))
    (folder / os.fsdecode(b"\xe9.jpg")).write_bytes(b"y")
    items, _ = read(folder)
    assert [item.name for item in items] == [*names, "\\xe9.jpg"]
    assert [item.label for item in items] == [None, None, None, "cats", None, None, None]


def test_links_are_followed_and_loops_end(tmp_path):
    folder = images.write_folder(tmp_path / "images", {"real/a.jpg": b"a"})
    images.write_folder(tmp_path / "elsewhere", {"b.jpg": b"b"})
    links = {"real/loop": "..", "alias": "real", "far": "../elsewhere", "c.jpg": "real/a.jpg"}
    for name, target in (links | {"self": "self"}).items():
        (folder / name).symlink_to(target)
    names = [item.name for item in read(folder)[0]]
    assert names == ["alias/a.jpg", "c.jpg", "far/b.jpg", "real/a.jpg"]


def test_folders_that_all_link_to_each_other_do_not_multiply_without_end(tmp_path):
    images.write_folder(tmp_path, {f"{n}/a.jpg": b"a" for n in range(12)})
    for here, there in itertools.permutations(range(12), 2):
        (tmp_path / f"{here}/to-{there}").symlink_to(f"../{there}")
    assert len(read(tmp_path)[0]) == 12 * 12


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
def test_a_file_without_a_suffix_is_an_image_by_its_contents(tmp_path, kind):
    files = {"0001": images.jpeg(), "2024.01.05": images.png(), "README": b"BM is no bitmap"}
    folder = images.write_folder(tmp_path / "in", files)
    items, source = read(archive(folder, kind) if kind else folder)
    assert {item.name: item.data for item in items} == {k: files[k] for k in ("0001", "2024.01.05")}
    assert source.skipped == {"without a suffix": 1}


@pytest.mark.parametrize("kind", [None, "zip", "tar"])
def test_labels_come_from_below_a_folder_that_wraps_all_classes(tmp_path, kind):
    names = ["animals/ant/0.jpg", "animals/bee/deep/0.jpg", "animals/cat/0.jpg", "README.txt"]
    folder = images.write_folder(tmp_path / "in", dict.fromkeys([*names, *LITTER[::2]], b"x"))
    items, _ = read(archive(folder, kind) if kind else folder)
    assert [item.label for item in items] == ["ant", "bee", "cat"]


def test_the_pixel_limit_binds_whatever_the_format_and_the_name(tmp_path):
    webp = images.encode(images.picture(), "WEBP")
    folder = images.write_folder(tmp_path, {f"{n}.jpg": webp for n in range(20)})
    assert len(sample(folder, files=256, pixel_limit=80 * 56)[0]) == 16


@pytest.mark.parametrize("kind", [None, "zip", "tar", "gztar"])
def test_litter_is_skipped_and_counted(tmp_path, kind):
    folder = images.write_folder(tmp_path / "in", dict.fromkeys(["cats/a.jpg", *LITTER], b"x"))
    items, source = read(archive(folder, kind) if kind else folder)
    assert [item.name for item in items] == ["cats/a.jpg"]
    assert source.skipped.total() == len(LITTER)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_a_tree_and_its_archive_give_the_same_sample(tmp_path, kind):
    folder = images.write_folder(tmp_path / "in", images.plain(30))
    assert sample(archive(folder, kind))[0] == sample(folder)[0]


@pytest.mark.parametrize("kind", ["tar", "gztar"])
def test_links_in_a_tar_are_read(tmp_path, kind):
    folder = images.write_folder(tmp_path / "in", {"a.jpg": b"a"})
    (folder / "b.jpg").hardlink_to(folder / "a.jpg")
    (folder / "c.jpg").symlink_to("a.jpg")
    assert [item.data for item in read(archive(folder, kind))[0]] == [b"a"] * 3


def test_a_sample_is_seeded_and_a_larger_one_holds_it(tmp_path):
    folder = images.write_folder(tmp_path, images.plain(30))
    assert sample(folder, files=10)[0][:5] == sample(folder)[0] != sample(folder, seed=2)[0]


def test_files_outside_the_sample_are_never_opened(tmp_path, monkeypatch):
    folder = images.write_folder(tmp_path, images.plain(40))
    opened, real = [], open_path.read_regular
    monkeypatch.setattr(open_path, "read_regular", lambda path: opened.append(path) or real(path))
    names, _ = sample(folder, files=30, pixel_limit=20 * 80 * 56)
    assert len(names) == 20
    assert opened == [str(folder / name) for name in names]


def test_a_sample_stops_at_the_memory_limit(tmp_path):
    folder = images.write_folder(tmp_path, {f"{n}.jpg": bytes(100) for n in range(9)})
    names, taken = sample(folder, byte_limit=350)
    assert (len(names), taken.cut_by_memory) == (3, True)


def test_an_unreadable_file_is_named_and_the_sample_goes_on(tmp_path):
    folder = images.write_folder(tmp_path, images.plain(2))
    (folder / "gone.jpg").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.jpg")
    with (folder / "huge.jpg").open("wb") as file:
        file.truncate(MAXIMUM_FILE_BYTES + 1)
    names, taken = sample(folder)
    assert sorted(names) == ["00.jpg", "01.jpg"]
    assert sorted(error.name for error in taken.unreadable) == ["gone.jpg", "huge.jpg", "pipe.jpg"]
    with pytest.raises(InputError, match=r"gone\.jpg: cannot be read"):
        read(folder)


def test_no_images_is_a_clear_message(tmp_path):
    with pytest.raises(
        InputError, match=r"no images, only 2 other files \(2 \.tar\)\n.*such as .*/[ab]\.tar"
    ):
        read(images.write_folder(tmp_path, {"a.tar": b"", "b.tar": b""}))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("cut", [5000, 5120])
def test_a_truncated_archive_is_refused_by_name(tmp_path, kind, cut):
    path = archive(images.write_folder(tmp_path / "in", images.plain(20)), kind)
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(InputError, match=path.name):
        read(path)


def test_a_tar_cut_between_two_members_is_not_taken_for_a_whole_one(tmp_path):
    path = archive(images.write_folder(tmp_path / "in", images.plain(20)), "tar")
    with tarfile.open(path) as tar:
        cut = tar.getmembers()[10].offset
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(InputError, match="cut short"):
        read(path)


def test_a_member_cannot_name_a_place_outside(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as written:
        written.writestr("../../x\\a.jpg", b"a")
    assert [item.name for item in read(tmp_path / "a.zip")[0]] == ["x/a.jpg"]
