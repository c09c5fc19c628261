"""`dataset shards`, and the files of the real `webdataset` and `datasets` libraries.

TRAINING_PYTHON names an environment that has those. Without them, their tests are skipped.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from tests import images
from tests.datasets.sharded import items, tree, write_parquet

PYTHON = os.environ.get("TRAINING_PYTHON", sys.executable)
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


def in_library(library, code, lab):
    find = f"import importlib.util as u, sys; sys.exit(not u.find_spec('{library}'))"
    if subprocess.run([PYTHON, "-I", "-c", find], check=False).returncode:
        pytest.skip(f"{library} is not installed")
    variables = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(lab.path / "hf")}
    return subprocess.check_output([PYTHON, "-I", "-c", code], cwd=lab.path, env=variables)


def test_shards_hold_each_file_unchanged_with_its_class_number(lab):
    output = lab.cli("dataset", "shards", folder_with_an_empty_class(lab), "out", "--shards=4").json
    out = lab.path / "out"
    assert sorted(numbered(out)) == NUMBERED
    assert json.loads((out / "classes.json").read_text()) == ["cat", "empty", "st. bernard"]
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
    assert json.loads((lab.path / "train" / "classes.json").read_text()) == ["z", "a/b", "a"]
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


def test_webdataset_reads_our_shards_and_we_read_its(lab):
    folder = folder_with_an_empty_class(lab)
    pattern = lab.cli("dataset", "shards", folder, "out").json["pattern"]
    code = f"""
import json, webdataset as wds
read = list(wds.WebDataset({pattern!r}, shardshuffle=False).decode().to_tuple("jpg;png", "cls"))
print(json.dumps([(data.hex(), label) for data, label in read]))
with wds.ShardWriter("theirs-%02d.tar.gz", maxcount=4, verbose=0) as writer:
    for n, (data, label) in enumerate(read):
        writer.write({{"__key__": str(n), "jpg": data, "json": {{"label": label}}}})
"""
    read = [(bytes.fromhex(h), n) for h, n in json.loads(in_library("webdataset", code, lab))]
    assert sorted(read) == NUMBERED
    assert [(d, int(n)) for _, n, d in items(lab.path / "theirs-{00..01}.tar.gz")] == read
    assert [(d, int(n)) for _, n, d in items(lab.path / "theirs-01.tar.gz")] == read[4:]


def test_we_read_what_datasets_writes_as_the_folder_that_it_came_from(lab):
    folder = lab.folder(FILES)
    code = """
import datasets
from datasets.table import embed_table_storage
images = datasets.load_dataset("imagefolder", data_dir="images", drop_labels=False)["train"]
images.to_parquet("paths.parquet")
embedded = images.with_format("arrow").map(embed_table_storage, batched=True)  # as push_to_hub
for n in range(2):
    embedded.shard(2, n).to_parquet(f"hub/data/train-{n:05}-of-00002.parquet", batch_size=2)
"""
    in_library("datasets", code, lab)
    expected = sorted(item[1:] for item in items(folder))
    assert sorted(item[1:] for item in items(lab.path / "paths.parquet")) == expected
    shutil.rmtree(folder)
    assert sorted(item[1:] for item in items(lab.path / "hub")) == expected
