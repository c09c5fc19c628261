"""WebDataset shards and Parquet as the path of a command."""

import json
import os
import random
import shutil
import subprocess
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from imread_benchmark.core.errors import InputError
from imread_benchmark.data import LayoutError, ParquetDataset, ShardDataset
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.datasets.sample import Sample
from imread_benchmark.datasets.sharded.labels import Labels
from imread_benchmark.jobs.crop_sample import Request, Roots, are_plain_files, sample_crops
from imread_benchmark.layouts import shard_stream
from tests import images
from tests.datasets.sharded import items, tree, write_parquet, write_shard

A, B, C = map(images.jpeg, range(3))


def numbered(folder, shards, each, suffix="tar", data=A):
    for shard in range(shards):
        samples = {f"{shard}-{n}": {"cls": shard, "jpg": data} for n in range(each)}
        write_shard(folder / f"train-{shard:06}.{suffix}", samples)
    return folder


def write_one(path, data):
    if path.suffix == ".tar":
        return write_shard(path, {"k": {"jpg": data, "cls": 0}})
    return write_parquet(path, image=[(data, None)])


def sample(path, count, seed=1):
    with open_source(path) as source:
        return list(Sample(source, seed, count, 10**9).items()), source


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_a_folder_a_pattern_and_one_shard_give_bytes_and_labels(tmp_path, suffix):
    first = {"a": {"cls": 1, "jpg": A, "txt": "a caption"}, "d/b": {"PNG": B, "cls": "0\n"}}
    second = {"c": {"jpg": C, "json": '{"label": 1}'}, "e": {"cls": -1, "jpg": A}}
    write_shard(tmp_path / f"s-09.{suffix}", first)
    write_shard(tmp_path / f"s-10.{suffix}", second)
    expected = [
        (f"s-09.{suffix}/a.jpg", "1", A),
        (f"s-09.{suffix}/d/b.png", "0", B),
        (f"s-10.{suffix}/c.jpg", "1", C),
        (f"s-10.{suffix}/e.jpg", None, A),
    ]
    for name in ("", f"s-{{09..10}}.{suffix}", f"s-{{09,10}}.{suffix}", "s-*"):
        assert items(tmp_path / name) == expected
    (tmp_path / "classes.json").write_text('["cat", "dog"]')
    assert [label for _, label, _ in items(tmp_path / f"s-09.{suffix}")] == ["dog", "cat"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("train-{000000..000003}.tar", "no file is named train-000002.tar, train-000003.tar"),
        ("train-{0..99999999999}.tar", "over the limit"),
        ("{0..9999}{0..9999}.tar", "over the limit"),
        ("val-*.tar", "no file is named val"),
    ],
)
def test_a_pattern_that_names_what_is_not_there_is_refused(tmp_path, pattern, message):
    with pytest.raises(InputError, match=message):
        items(numbered(tmp_path, 2, 1) / pattern)


def test_an_archive_of_a_folder_and_a_folder_that_holds_shards_are_not_shards(tmp_path):
    files = {"cat/1.jpg": A, "cat/1.json": b"{}", "cat/1.png": B, "dog/2.v2.jpg": C}
    folder = images.write_folder(tmp_path / "images", files)
    expected = [("cat/1.jpg", "cat", A), ("cat/1.png", "cat", B), ("dog/2.v2.jpg", "dog", C)]
    assert items(tmp_path / shutil.make_archive(tmp_path / "part1", "tar", folder)) == expected
    numbered(folder, 2, 1)
    write_parquet(folder / "more.parquet", image=[(A, None)])
    assert items(folder) == expected
    with pytest.raises(InputError, match="--split does not apply"):
        items(folder, split="train")


def test_rows_give_bytes_and_class_names_wherever_the_bytes_are(tmp_path):
    outside = images.write_folder(tmp_path / "elsewhere", {"b.jpg": B}) / "b.jpg"
    rows = [(A, "a.jpg"), (None, str(outside)), (images.png(), None)]
    path = tmp_path / "data" / "x.parquet"
    write_parquet(path, [1, 0, -1], ["dog", "cat"], group_rows=2, photo=rows)
    assert (
        items(path)
        == items(path.parent)
        == [
            ("x.parquet/row-0/a.jpg", "cat", A),
            ("x.parquet/row-1/b.jpg", "dog", B),
            ("x.parquet/row-2.png", None, images.png()),
        ]
    )


def test_plain_bytes_and_text_labels_are_read_and_a_table_without_images_is_refused(tmp_path):
    pq.write_table(pa.table({"jpg": [A], "label": ["cat"]}), tmp_path / "a.parquet")
    assert items(tmp_path) == [("a.parquet/row-0.jpg", "cat", A)]
    pq.write_table(pa.table({"url": ["x"], "caption": ["y"]}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="no column of images, only url, caption"):
        items(tmp_path)
    write_shard(tmp_path / "00000.tar", {"k": {"jpg": B, "txt": "y"}})  # as img2dataset leaves them
    assert items(tmp_path) == [("00000.tar/k.jpg", None, B)]


@pytest.mark.parametrize(
    "names",
    [
        ("data/train-00000-of-00001.parquet", "data/extra-00000-of-00001.parquet"),
        ("default/train/0000.parquet", "default/validation/0000.parquet"),
        ("flowers-train.parquet", "contest.parquet"),
    ],
)
def test_splits_are_named_and_never_mixed(tmp_path, names):
    for name, data in zip(names, (A, B), strict=True):
        write_parquet(tmp_path / name, image=[(data, None)])
    with pytest.raises(InputError, match=r"splits: (extra, |other, )?train(, validation)?\n"):
        items(tmp_path)
    with pytest.raises(InputError, match=r"choose from: .*train"):
        items(tmp_path, split="trian")
    assert [data for *_, data in items(tmp_path, split="train")] == [A]


@pytest.mark.parametrize("kind", ["parquet", "tar"])
@pytest.mark.parametrize(
    "name", ["{}/photos-00000-of-00001", "{}2017/part/0", "dev-set/{}-0", "{}/year=1/part-0"]
)
def test_a_folder_names_a_split_unless_its_files_name_several(tmp_path, name, kind):
    for split, data in (("train", A), ("val", B)):
        write_one(tmp_path / f"{name.format(split)}.{kind}", data)
    for split, data in (("train", A), ("val", B), ("validation", B)):
        assert [data for *_, data in items(tmp_path, split=split)] == [data]


@pytest.mark.parametrize(
    "names",
    [
        ("full/train-00000-of-00002.parquet", "160px/train-00000-of-00001.parquet"),
        ("full/train/0000.parquet", "160px/train/0000.parquet"),
        ("train/full/pets-full-0.tar", "train/160px/pets-160px-0.tar"),
    ],
)
def test_configurations_are_read_as_one_only_by_a_pattern(tmp_path, names):
    paths = [write_one(tmp_path / name, A) for name in names]
    dataset = ShardDataset if paths[0].suffix == ".tar" else ParquetDataset
    for read in (items, dataset):
        with pytest.raises((InputError, LayoutError), match="configurations: 160px, full\n"):
            read(tmp_path)
        assert len(list(read(tmp_path / f"**/*{paths[0].suffix}"))) == 2


def test_shards_that_are_numbered_across_folders_are_one_dataset(tmp_path):
    for name in ("disk1/train-0.tar", "disk2/train-1.tar"):
        write_one(tmp_path / name, A)
    assert len(items(tmp_path)) == len(list(ShardDataset(tmp_path))) == 2


def test_files_with_other_classes_are_not_mixed(tmp_path):
    write_parquet(tmp_path / "a.parquet", [0], ["cat"], image=[(A, None)])
    write_parquet(tmp_path / "b.parquet", [0], ["oak"], image=[(B, None)])
    with pytest.raises(InputError, match=r"b\.parquet: has other classes than a\.parquet"):
        items(tmp_path)


def test_several_image_fields_are_named_and_one_is_chosen(tmp_path):
    write_shard(tmp_path / "w" / "0.tar", {"k": {"left.jpg": A, "right.jpg": B, "raw": C}})
    write_parquet(tmp_path / "p" / "0.parquet", left=[(A, None)], right=[(B, None)])
    for folder in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"several image fields: left(.jpg)?, right"):
            items(folder)
        with pytest.raises(InputError, match=r"has no.*rigth.\n.*right"):
            items(folder, field="rigth")
        assert [data for *_, data in items(folder, field="right")] == [B]
    assert items(tmp_path / "w" / "0.tar", field="raw") == [("0.tar/k.raw.jpg", None, C)]


@pytest.mark.parametrize("cut", [0, 100, 512, 1024, 1536, 2048, 2100, 3584, 3700])
def test_a_shard_that_is_cut_anywhere_gives_its_whole_samples_and_is_named(tmp_path, cut):
    shard = numbered(tmp_path, 2, 3) / "train-000000.tar"
    with tarfile.open(shard) as archive:
        os.truncate(shard, archive.getmember("0-2.cls").offset + cut)
    taken, source = sample(tmp_path, 100)
    assert sorted(item.name[13:] for item in taken) == [
        *("tar/0-0.jpg", "tar/0-1.jpg", "tar/1-0.jpg", "tar/1-1.jpg", "tar/1-2.jpg")
    ]
    assert list(source.damaged) == ["train-000000.tar"]


@pytest.mark.parametrize("end", [None, "0-8.cls"])
def test_zeros_in_place_of_samples_are_damage(tmp_path, end):
    shard = numbered(tmp_path, 1, 10) / "train-000000.tar"
    whole = shard.read_bytes()
    with tarfile.open(shard) as archive:
        start = archive.getmember("0-6.cls").offset
        stop = archive.getmember(end).offset if end else len(whole)
    shard.write_bytes(whole[:start] + bytes(stop - start) + whole[stop:])
    taken, source = sample(tmp_path, 100)
    assert (len(taken), list(source.damaged)) == (6, [shard.name])
    with pytest.raises(LayoutError, match=r"train-000000\.tar: cannot be read"):
        list(ShardDataset(tmp_path))


@pytest.mark.parametrize("blocks", [1, 20, 128, 2048])
def test_the_padding_of_tar_itself_is_no_damage(tmp_path, blocks):
    images.write_folder(tmp_path / "k", {"k.jpg": A, "k.cls": b"0"})
    subprocess.run(["tar", "-b", str(blocks), "-cf", "0.tar", "k"], cwd=tmp_path, check=True)
    assert len(list(ShardDataset(tmp_path / "0.tar"))) == 1


def test_a_compressed_shard_with_a_wrong_checksum_is_named(tmp_path):
    shard = numbered(tmp_path, 1, 2, "tar.gz") / "train-000000.tar.gz"
    shard.write_bytes(shard.read_bytes()[:-8] + bytes(8))
    taken, source = sample(tmp_path, 9)
    assert len(taken) == 2
    assert "CRC" in source.damaged[shard.name].cause


def test_a_check_names_bad_images_and_damaged_files_and_reads_the_rest(lab):
    samples = {"ok": {"cls": 0, "jpg": A}, "bad": {"cls": 0, "jpg": B[:300]}, "none": {"cls": 0}}
    write_shard(lab.path / "w" / "1.tar.gz", samples)
    (lab.path / "w" / "0.tar.gz").touch()
    rows = [(A, None), (B[:300], "b.jpg"), None, (None, "https://example.invalid/c.jpg"), (C, None)]
    whole = write_parquet(lab.path / "p" / "1.parquet", [0, 0, 0, 0, 7], ["cat"], image=rows)
    (lab.path / "p" / "0.parquet").write_bytes(whole.read_bytes()[:-20])
    expected = {
        "w": {"0.tar.gz": "empty", "1.tar.gz/bad.jpg": "", "1.tar.gz/none": "no image field"},
        "p": {
            "0.parquet": "cut short",
            "1.parquet/row-1/b.jpg": "",
            "1.parquet/row-2": "has no image",
            "1.parquet/row-3/c.jpg": "only the path https://example.invalid/c.jpg",
            "1.parquet/row-4.jpg": "its label is 7",
        },
    }
    for folder, causes in expected.items():
        output = lab.cli("dataset", "check", folder, "--decoder=pillow", "--json", status=1).json
        found = {f["path"]: f["reason"] for f in output["findings"] if f["kind"] != "malformed"}
        assert found.keys() == causes.keys()
        assert all(cause in found[name] for name, cause in causes.items()), found
        assert output["decoders"][0]["ok"] == 1


def test_a_sample_opens_few_shards_and_estimates_the_rest(tmp_path, monkeypatch):
    numbered(tmp_path, 100, 4)
    walk, opened = shard_stream.walk_shard, set()

    def watched(shard, *more):
        opened.add(getattr(shard, "name", shard))
        return walk(shard, *more)

    monkeypatch.setattr(shard_stream, "walk_shard", watched)
    taken, source = sample(tmp_path, 40)
    assert len(opened) <= 17
    assert len({item.label for item in taken}) > 12
    assert (source.image_count, source.count_is_estimate) == (400, True)
    more = [item.name for item in sample(tmp_path, 150)[0]]
    assert more[:40] == [item.name for item in taken]
    assert len(set(more)) == 150
    assert {item.name for item in sample(tmp_path, 40, seed=2)[0]} != set(more[:40])
    taken, source = sample(tmp_path, 1000)
    assert (len(taken), source.image_count, source.count_is_estimate) == (400, 400, False)


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_a_long_shard_is_estimated_from_its_start(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("imread_benchmark.datasets.sharded.source._SAMPLED_BYTES", 2**21)
    noise = random.Random(0).randbytes
    shard = tmp_path / f"0.{suffix}"
    write_shard(shard, {n: {"cls": 0, "jpg": noise(50_000)} for n in range(100)})
    _, source = sample(tmp_path, 5)
    assert (source.count_is_estimate, source.damaged) == (True, {})
    assert source.image_count == pytest.approx(100, rel=0.1)
    if suffix == "tar":
        os.truncate(shard, 4_000_000)
        assert list(sample(tmp_path, 5)[1].damaged) == ["0.tar"]


def test_a_small_dataset_gives_the_samples_of_the_folder_that_it_came_from(tmp_path):
    files = {f"{'ab'[n % 2]}/{n}.jpg": images.jpeg(n) for n in range(20)}
    folder = images.write_folder(tmp_path / "images", files)
    rows, labels = [(data, name[2:]) for name, data in files.items()], [0, 1] * 10
    write_parquet(tmp_path / "p" / "0.parquet", labels, ["a", "b"], group_rows=1, image=rows)
    samples = {name[:-4]: {"cls": "ab".index(name[0]), "jpg": data} for name, data in files.items()}
    write_shard(tmp_path / "w" / "0.tar", samples).with_name("classnames.txt").write_text("a\nb\n")

    def answers(path):
        request = Request([Roots(path, None)], None, None, 8, 6, seed=1)
        crops = sample_crops(request, tmp_path / "out", "sample", 10**9)
        classes = [(e.name[0], e.item_id) for e in crops.workload.entries]
        return [(item.label, item.data) for item in sample(path, 6)[0]], classes, crops.found

    for path in (tmp_path / "p", tmp_path / "w"):
        assert answers(path) == answers(folder)
        assert not are_plain_files([Roots(path, None)])


@pytest.mark.parametrize(
    ("names", "used", "folders"),
    [
        (["cat", "dog"], {1}, ["cat", "dog"]),
        (["dog", "cat"], {0}, ["0_dog", "1_cat"]),
        (["../a", "crane", "crane"], {0}, ["0__._a", "1_crane", "2_crane"]),
        ([], {2, -1, None}, ["000000", "000001", "000002"]),
        ([], {"dog", "cat"}, ["cat", "dog"]),
        ([], {10**9, 5, 10**10}, None),
    ],
)
def test_class_folders_sort_as_the_classes_are_numbered(names, used, folders):
    found = Labels(names).folders(used)
    assert found == folders if folders else len(found) == 3


def test_a_converted_dataset_keeps_every_image_and_its_class_number(lab):
    rows = [(images.png(n), "same.png") for n in range(3)]
    write_parquet(lab.path / "p" / "0.parquet", [2, 0, 2], ["z", "y", "x"], image=rows)
    lab.cli("dataset", "npy", "p", "out")
    out = lab.path / "out"
    assert sorted(os.listdir(out)) == ["0_z", "1_y", "2_x"]
    for seed, name in enumerate(["2_x/same.npy", "0_z/same.npy", "2_x/same-2.npy"]):
        assert (np.load(out / name)[..., ::-1] == np.array(images.picture(seed))).all()


def test_copies_of_two_splits_number_their_text_labels_alike(lab):
    for split, labels in (("train", ["cat", "dog"]), ("val", ["dog", "fox"])):
        write_parquet(lab.path / "p" / f"{split}.parquet", labels, image=[(A, None), (B, None)])
    lab.cli("dataset", "shards", "p", "out", "--split=val")
    copy = ShardDataset(lab.path / "out", labelled=True)
    assert (copy.classes, sorted(n for _, n in copy)) == (["cat", "dog", "fox"], [1, 2])
    assert "labels are text" in lab.cli("dataset", "shards", "p/val.parquet", "v", status=2).stderr


def test_a_converter_names_the_columns_and_rotations_that_it_leaves_behind(lab):
    exif = Image.Exif()
    exif[274] = 6
    table = {"jpg": [images.jpeg(exif=exif)], "caption": ["a cat"]}
    pq.write_table(pa.table(table), lab.path / "p.parquet")
    skipped, turned = lab.cli("dataset", "npy", "p.parquet").json["warnings"]
    assert ("column caption" in skipped, "a rotation is asked for" in turned) == (True, True)


def test_images_that_are_copied_out_to_be_shuffled_have_no_name_on_the_disk(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    path = write_parquet(tmp_path / "0.parquet", image=[(A, None), (B, None), (C, None)])
    with open_source(path) as source:
        fetched = source.fetch(list(source.images())[::-1])
        path.unlink()
        assert [found.read() for found in fetched] == [C, B, A]
        assert list(temporary.iterdir()) == []


def test_a_converter_refuses_a_damaged_shard_unless_it_may_skip(lab):
    shard = numbered(lab.path / "w", 2, 2, "tar.gz") / "train-000001.tar.gz"
    os.truncate(shard, 30)
    assert (
        "w/train-000001.tar.gz: cannot be read" in lab.cli("dataset", "npy", "w", status=2).stderr
    )
    output = lab.cli("dataset", "npy", "w", "--skip-bad").json
    assert (output["item_count"], len(output["skipped"])) == (2, 1)


def test_two_fields_of_a_row_are_a_pair(lab):
    def column(side, prefix):
        pictures = (images.picture(n, (side, side)) for n in range(2))
        return [(images.encode(p, "PNG"), f"{prefix}{n}.png") for n, p in enumerate(pictures)]

    write_parquet(lab.path / "p.parquet", hr=column(32, "big"), lr=column(16, "small"))
    flags = ("--paired-with", "p.parquet", "--paired-output", "lr", "--field", "hr,lr")
    assert lab.cli("dataset", "npy", "p.parquet", "hr", *flags).json["scale"] == 2
    assert tree(lab.path / "lr").keys() == tree(lab.path / "hr").keys() == {"big0.npy", "big1.npy"}
    expected = np.array(images.picture(1, (16, 16)))
    assert (np.load(lab.path / "lr" / "big1.npy")[..., ::-1] == expected).all()


def test_run_measures_a_pattern_names_a_cut_shard_and_can_be_repeated(lab):
    os.truncate(numbered(lab.path / "w", 2, 2) / "train-000001.tar", 700)
    flags = ("--split=train", "--decode-only", "--decoder=pillow", "--blocks=1", "--json")
    output = lab.cli("run", "w/train-{000000..000001}.tar", *flags).json
    assert output["sample"]["sampled_files"] == output["sample"]["found_files"] == 2
    assert output["sample"]["found_files_is_estimate"] is False
    assert [entry["path"] for entry in output["excluded"]] == ["train-000001.tar"]
    [note] = (lab.path / "imread-results").glob("jobs/*")
    command = json.loads(note.read_text())["command"]
    assert command[2] == f"{lab.path}/w/train-{{000000..000001}}.tar"
    assert "--split train" in " ".join(command)
