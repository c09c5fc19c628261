"""`dataset shards`, and the files of the real `webdataset` and `datasets` libraries."""

import json
import shutil
import tarfile

import pytest
import webdataset
from datasets.table import embed_table_storage

from imread_benchmark.data import LayoutError, ShardDataset
from tests import images
from tests.datasets.sharded import items, load_dataset, tree, write_parquet
from tests.lab import PROJECT

FILES = {
    "cat/a.JPEG": images.jpeg(0),
    "cat/v1.2.jpg": images.jpeg(1),
    "cat/v1_2.jpg": images.jpeg(2),
    "st. bernard/é " + "x" * 120 + ".jpg": images.jpeg(3),
    "st. bernard/a.jpg": images.jpeg(4),
    "st. bernard/a.png": images.png(5),
}
NUMBERED = sorted((data, 0 if name.startswith("cat") else 2) for name, data in FILES.items())


def folder_with_an_empty_class(lab):
    (lab.folder(FILES) / "empty").mkdir()
    return lab.path / "images"


def members(folder):
    found = []
    for path in sorted(folder.glob("*.tar")):
        with tarfile.open(path) as shard:
            found += [(member.name, shard.extractfile(member).read()) for member in shard]
    return found


def numbered(folder):
    data = [data for _, data in members(folder)]
    return list(zip(data[::2], map(int, data[1::2]), strict=True))


def test_shards_hold_each_file_unchanged_with_its_class_number(lab):
    output = lab.cli("dataset", "shards", folder_with_an_empty_class(lab), "out", "--shards=4").json
    out = lab.path / "out"
    assert sorted(numbered(out)) == NUMBERED
    assert ShardDataset(out, labelled=True).classes == ["cat", "empty", "st. bernard"]
    assert output["pattern"] == f"{out}/shard-{{000000..000003}}.tar"
    assert (output["item_count"], output["class_count"]) == (6, 3)
    assert output["renamed"] == {
        "cat/v1.2.jpg": "cat/v1_2",
        "cat/v1_2.jpg": "cat/v1_2-2",
        "st. bernard/a.png": "st. bernard/a-2",
    }
    assert "'jpg;png'" in " ".join(output["warnings"])
    assert [len(items(path)) for path in sorted(out.glob("*.tar"))] == [2, 2, 1, 1]
    expected = sorted((name.partition("/")[0], data) for name, data in FILES.items())
    assert sorted(item[1:] for item in items(out)) == expected


def test_the_seed_alone_decides_the_order(lab):
    folder = lab.folder(FILES)
    archive = shutil.make_archive(lab.path / "archive", "gztar", folder)
    for source, output, seed in ((folder, "a", 1), (archive, "b", 1), (folder, "c", 2)):
        lab.cli("dataset", "shards", source, output, "--seed", seed)
    assert tree(lab.path / "a") == tree(lab.path / "b")
    first, other = numbered(lab.path / "a"), numbered(lab.path / "c")
    assert first != other
    assert sorted(first) == sorted(other)


def test_parquet_keeps_its_class_numbers_and_names(lab):
    rows = [(images.jpeg(n), None) for n in range(3)]
    write_parquet(lab.path / "p" / "train.parquet", [2, 0, 2], ["z", "a/b", "a"], image=rows)
    write_parquet(lab.path / "p" / "test.parquet", [-1], ["z", "a/b", "a"], image=rows[:1])
    lab.cli("dataset", "shards", "p", "train", "--split=train")
    assert dict(numbered(lab.path / "train")) == {rows[0][0]: 2, rows[1][0]: 0, rows[2][0]: 2}
    assert ShardDataset(lab.path / "train", labelled=True).classes == ["z", "a/b", "a"]
    assert "no classes" in lab.cli("dataset", "shards", "p", "test", "--split=test").stderr
    assert members(lab.path / "test") == [("test-0.jpg", rows[0][0])]


def test_bad_and_loose_images_are_refused_unless_they_may_be_skipped(lab):
    folder = lab.folder(FILES | {"cat/page.jpg": b"<html>", "loose.jpg": images.jpeg()})
    stderr = lab.cli("dataset", "shards", folder, "out", status=2).stderr
    assert "page.jpg: not an image" in stderr
    assert "loose.jpg: has no class" in stderr
    flags = ("--skip-bad", "--shards=7")
    assert "the 6 images" in lab.cli("dataset", "shards", folder, "out", *flags, status=2).stderr
    assert not (lab.path / "out").exists()
    output = lab.cli("dataset", "shards", folder, "out", "--skip-bad").json
    assert (output["item_count"], len(output["skipped"])) == (6, 2)
    assert "exists already" in lab.cli("dataset", "shards", folder, "out", status=2).stderr


@pytest.mark.parametrize("source", ["parquet", "folder"])
def test_an_image_that_is_cut_short_is_named_and_never_copied(lab, source):
    jpeg, png = images.jpeg(2), images.png(3)
    cut = [images.jpeg(0), jpeg[:-60], jpeg[:-60] + jpeg[-2:], png[:-60]]
    if source == "parquet":
        path = write_parquet(lab.path / "p.parquet", image=[(data, None) for data in cut])
    else:
        path = lab.folder({f"row-{n}.jpg": data for n, data in enumerate(cut)})
    assert "row-2.jpg: a damaged JPEG" in lab.cli("dataset", "shards", path, "out", status=2).stderr
    output = lab.cli("dataset", "shards", path, "out", "--skip-bad").json
    assert [entry["path"][-9:-4] for entry in output["skipped"]] == ["row-1", "row-2", "row-3"]
    assert [data for _, data in members(lab.path / "out")] == cut[:1]


def test_shards_of_the_first_release_give_their_classes():
    folder = PROJECT / "tests/frozen/shards"
    dataset = ShardDataset(folder, labelled=True)
    assert dataset.classes == ["cat", "cow", "dog"]
    assert sorted((int(image[0, 0, 0]), n) for image, n in dataset) == [(0, 0), (10, 2), (20, 2)]
    assert sorted(label for _, label, _ in items(folder)) == ["cat", "dog", "dog"]


def test_the_loss_of_one_small_sample_is_seen_by_the_recorded_count(lab):
    lab.cli("dataset", "shards", lab.folder({f"{n}.jpg": images.jpeg() for n in range(3)}), "out")
    shard = lab.path / "out/shard-000000.tar"
    info = json.loads((path := shard.with_name("dataset_info.json")).read_text())
    assert info["shards"][shard.name] == {"bytes": shard.stat().st_size, "samples": 1}
    info["shards"][shard.name]["samples"] = 2
    path.write_text(json.dumps(info))
    with pytest.raises(LayoutError, match="ends after 1 of its 2 samples"):
        list(ShardDataset(shard))


@pytest.mark.parametrize("count", [1, 3])
def test_load_dataset_reads_every_image_of_our_folder(lab, count):
    files = {
        "cat/a.jpg": images.jpeg(0),
        "dog/__b.jpg": images.jpeg(1),
        "dog/c.jpg": images.jpeg(2),
    }
    lab.cli("dataset", "shards", lab.folder(files), "out", "--shards", count)
    out = str(lab.path / "out")
    for loaded in load_dataset(lab.path, out), load_dataset(lab.path, "webdataset", data_dir=out):
        assert sorted((row["cls"], row["jpg"].mode) for row in loaded) == [
            *((0, "RGB"), (1, "RGB"), (1, "RGB"))
        ]


def test_webdataset_reads_our_shards_and_we_read_its(lab):
    folder = folder_with_an_empty_class(lab)
    pattern = lab.cli("dataset", "shards", folder, "out").json["pattern"]
    ours = webdataset.WebDataset(pattern, shardshuffle=False)
    read = list(ours.decode().to_tuple("jpg;png", "cls"))
    with webdataset.ShardWriter(f"{lab.path}/theirs-%02d.tar.gz", maxcount=4, verbose=0) as writer:
        for n, (data, label) in enumerate(read):
            writer.write({"__key__": str(n), "jpg": data, "json": {"label": label}})
    assert sorted(read) == NUMBERED
    assert [(d, int(n)) for _, n, d in items(lab.path / "theirs-{00..01}.tar.gz")] == read
    assert [(d, int(n)) for _, n, d in items(lab.path / "theirs-01.tar.gz")] == read[4:]


def test_we_read_what_datasets_writes_as_the_folder_that_it_came_from(lab):
    folder = lab.folder(FILES)
    loaded = load_dataset(lab.path, "imagefolder", data_dir=str(folder), drop_labels=False)
    loaded.to_parquet(lab.path / "paths.parquet")
    embedded = loaded.with_format("arrow").map(embed_table_storage, batched=True)  # as push_to_hub
    for n in range(2):
        path = lab.path / f"hub/data/train-{n:05}-of-00002.parquet"
        embedded.shard(2, n).to_parquet(path, batch_size=2)
    expected = sorted(item[1:] for item in items(folder))
    assert sorted(item[1:] for item in items(lab.path / "paths.parquet")) == expected
    shutil.rmtree(folder)
    assert sorted(item[1:] for item in items(lab.path / "hub")) == expected
