"""Shards and Parquet, read in order: what an epoch holds, and how far it is shuffled."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import DataLoader

from imread_benchmark.data import LayoutError, ParquetDataset, ShardDataset
from imread_benchmark.layouts import epochs
from imread_benchmark.layouts.shard_stream import ShardStream
from imread_benchmark.layouts.stream_files import open_stream
from tests import forked
from tests.datasets.sharded import items, write_parquet, write_shard
from tests.layouts.shelf import png


def flat(value):
    return png(np.full((8, 8, 3), value, np.uint8))


def shards(folder, count=3, each=4):
    """Image n has the value n, and the class n % 3."""
    for shard in range(count):
        numbers = range(shard * each, (shard + 1) * each)
        write_shard(folder / f"{shard}.tar", {n: {"cls": n % 3, "png": flat(n)} for n in numbers})
    (folder / "classes.json").write_text(json.dumps(["a", "b", "c"]))
    return ShardDataset(folder, crop=4, labelled=True)


def parquet(folder):
    rows = [{"img": {"bytes": flat(n), "path": None}, "label": "abc"[n % 3]} for n in range(12)]
    pq.write_table(pa.Table.from_pylist(rows), folder / "train.parquet", row_group_size=4)
    return ParquetDataset(folder / "*.parquet", crop=4, labelled=True, classes=["a", "b", "c"])


@pytest.mark.parametrize("make", [shards, parquet])
@pytest.mark.parametrize(("workers", "persist"), [(0, False), (2, False), (2, True)])
def test_every_epoch_has_each_image_once_with_its_class_in_a_new_order(
    tmp_path, make, workers, persist
):
    dataset = make(tmp_path)
    torch.manual_seed(0)
    loader = DataLoader(dataset, batch_size=None, num_workers=workers, persistent_workers=persist)
    first, second = ([(int(image[0, 0, 0]), label) for image, label in loader] for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == [(n, n % 3) for n in range(12)]
    assert dataset.classes == ["a", "b", "c"]


@pytest.mark.parametrize("workers", [3, 4, 7])
def test_no_worker_is_idle_and_none_repeats_another_however_few_the_shards(tmp_path, workers):
    shards(tmp_path)
    dealer = epochs.Epochs(open_stream(ShardStream, str(tmp_path)))
    shares = [list(dealer.share(5, n, workers)) for n in range(workers)]
    assert all(shares)
    assert sorted(i.data for share in shares for i in share) == sorted(map(flat, range(12)))


@pytest.mark.parametrize("limit", [("BUFFER_IMAGES", 5), ("BUFFER_BYTES", 4 * len(flat(9)))])
def test_an_image_comes_no_earlier_than_the_buffer_allows(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(epochs, *limit)
    order = [int(image[0, 0, 0]) for image, _ in shards(tmp_path, 1, 60)]
    assert order != sorted(order) == list(range(60))
    assert max(value - place for place, value in enumerate(order)) <= 5


def test_one_of_several_images_is_chosen_by_its_field(tmp_path):
    samples = {"README": {"md": ""}, 0: {"left.png": flat(1), "right.png": flat(2)}}
    path = write_shard(tmp_path / "s.tar", samples)
    assert [int(image[0, 0, 0]) for image in ShardDataset(path, field="right")] == [2]
    with pytest.raises(
        LayoutError, match=r"s\.tar: has several image fields: left\.png, right\.png"
    ):
        list(ShardDataset(path))
    with pytest.raises(LayoutError, match=r"s\.tar: has no image field 'up'"):
        list(ShardDataset(path, field="up"))


def test_what_is_wrong_is_named_by_its_file_and_key(tmp_path):
    path = write_shard(tmp_path / "s.tar", {"k": {"png": flat(1)}})
    with pytest.raises(LayoutError, match=r"s\.tar/k\.png: has no class number"):
        list(ShardDataset(path, labelled=True))
    with pytest.raises(LayoutError, match=r"s\.tar/k\.png: 8x8 is smaller than the crop of 9"):
        list(ShardDataset(path, crop=9))
    with pytest.raises(LayoutError, match=r"t\.tar/k\.png: not an image"):
        list(ShardDataset(write_shard(tmp_path / "t.tar", {"k": {"png": b"<html>"}})))
    path.write_bytes(path.read_bytes()[:1550])
    with pytest.raises(LayoutError, match=r"s\.tar: cannot be read: it is cut short"):
        list(ShardDataset(path))
    with pytest.raises(LayoutError, match=r"no \.parquet file is there"):
        ParquetDataset(tmp_path)
    (tmp_path / "p.parquet").write_bytes(b"PAR1")
    with pytest.raises(LayoutError, match=r"p\.parquet: "):
        ParquetDataset(tmp_path)


@pytest.mark.parametrize("label", [{"cls": "7\n"}, {"label": "\ufeff7"}, {"json": '{"label": 7}'}])
def test_a_class_number_is_read_where_shards_keep_it(tmp_path, label):
    path = write_shard(tmp_path / "s.tar.gz", {"k": {"png": flat(1), **label}})
    assert [number for _, number in ShardDataset(path, labelled=True)] == [7]


def values(dataset):
    return sorted((int(image[0, 0, 0]), label) for image, label in dataset)


def labelled_file(path, labels, names=None):
    """Image n has the value n."""
    if path.suffix == ".parquet":
        return write_parquet(
            path, labels, names, image=[(flat(n), None) for n in range(len(labels))]
        )
    write_shard(path, {n: {"png": flat(n), "label": label} for n, label in enumerate(labels)})
    if names:
        path.with_name("classnames.txt").write_text("\r\n".join(names), "utf-8-sig")
    return path


both = pytest.mark.parametrize(
    ("dataset", "suffix"), [(ParquetDataset, "parquet"), (ShardDataset, "tar")]
)


@both
@pytest.mark.parametrize("name", ["{}-0", "{}/0"])
def test_a_text_label_has_one_number_in_every_split_or_is_refused(tmp_path, dataset, suffix, name):
    train = labelled_file(tmp_path / f"{name.format('train')}.{suffix}", ["cat", "dog"])
    val = labelled_file(tmp_path / f"{name.format('val')}.{suffix}", ["dog", "fox"])
    assert values(dataset(tmp_path, split="train", labelled=True)) == [(0, 0), (1, 1)]
    assert values(dataset(tmp_path, split="val", labelled=True)) == [(0, 1), (1, 2)]
    for part in (val, [train], tmp_path / f"{name.format('val')}*"):
        with pytest.raises(LayoutError, match=r"its labels are text.*\n.*classes="):
            dataset(part, labelled=True)
    assert values(dataset([val], labelled=True, classes=["fox", "dog"])) == [(0, 1), (1, 0)]
    with pytest.raises(LayoutError, match="its label, cat, is no class"):
        list(dataset([train], labelled=True, classes=["fox", "dog"]))


@both
def test_text_labels_of_one_split_are_numbered_unless_other_ranks_may_have_more(
    tmp_path, dataset, suffix, monkeypatch
):
    path = labelled_file(tmp_path / f"0.{suffix}", ["dog", "747"])
    with pytest.warns(UserWarning, match="numbered in order: 747, dog"):
        assert values(dataset([path], labelled=True)) == [(0, 1), (1, 0)]
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(LayoutError, match="its labels are text"):
        dataset([path], labelled=True)


@both
def test_files_with_other_class_names_are_refused_or_read_by_name(tmp_path, dataset, suffix):
    labelled_file(tmp_path / f"a/0.{suffix}", [0, 1], ["cat", "dog"])
    labelled_file(tmp_path / f"b/1.{suffix}", [0, 1], ["dog", "fox"])
    with pytest.raises(LayoutError, match=f"b/1.{suffix}: has other classes than a/0.{suffix}"):
        dataset(tmp_path, labelled=True)
    named = dataset(tmp_path, labelled=True, classes=["cat", "dog", "fox"])
    assert values(named) == [(0, 0), (0, 1), (1, 1), (1, 2)]


def test_another_split_or_rank_may_not_name_other_classes(tmp_path, monkeypatch):
    train = labelled_file(tmp_path / "train.parquet", [0, 1], ["cat", "dog"])
    labelled_file(tmp_path / "val.parquet", [0, 1], ["dog", "fox"])
    with pytest.raises(LayoutError, match="has other classes"):
        ParquetDataset(tmp_path, split="val", labelled=True)
    assert ParquetDataset([train], labelled=True).classes == ["cat", "dog"]
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(LayoutError, match="has other classes"):
        ParquetDataset([train], labelled=True)


@both
def test_a_dataset_finds_the_files_and_classes_that_the_commands_do(tmp_path, dataset, suffix):
    for name, labels in (("train-08", [1]), ("train-09", [0, 0]), ("test-00", [1, 1, 1, 1])):
        labelled_file(tmp_path / f"data/{name}.{suffix}", labels, ["dog", "cat"])
    with pytest.warns(UserWarning, match="reading the split train, and not test"):
        assert values(dataset(tmp_path, labelled=True)) == [(0, 0), (0, 1), (1, 0)]
    for path, split in ((tmp_path, "test"), (tmp_path / f"data/train-{{08..09}}.{suffix}", None)):
        read = dataset(path, split=split, labelled=True)
        expected = sorted(label for _, label, _ in items(path, split=split))
        assert sorted(read.classes[number] for _, number in read) == expected


def test_a_path_in_a_row_is_found_from_the_dataset_folder(tmp_path):
    (tmp_path / "a.png").write_bytes(flat(7))
    write_parquet(tmp_path / "data/0.parquet", [0], image=[(None, "a.png")])
    assert values(ParquetDataset(tmp_path, labelled=True)) == [(7, 0)]


def test_a_labelled_sample_without_its_image_is_not_passed_over(tmp_path):
    path = write_shard(tmp_path / "0.tar", {"a": {"png": flat(1), "cls": 0}, "b": {"cls": 0}})
    with pytest.raises(LayoutError, match=r"0\.tar/b: it has no image field"):
        list(ShardDataset(path))


@pytest.mark.parametrize("sizes", [[1], [12], [7, 1, 0, 5], [3] * 9])
@pytest.mark.parametrize(("ranks", "workers"), [(2, 1), (3, 2), (8, 3)])
def test_ranks_and_their_workers_get_equal_counts_with_the_least_padding(
    tmp_path, sizes, ranks, workers
):
    for number, size in enumerate(sizes):
        samples = {n: {"png": f"{number}-{n}"} for n in range(size)}
        write_shard(tmp_path / f"{number}.{'tar.gz' if number % 2 else 'tar'}", samples)
    dealer = epochs.Epochs(open_stream(ShardStream, str(tmp_path)))
    shares = [
        [list(dealer.share(rank, worker, workers, rank, ranks)) for worker in range(workers)]
        for rank in range(ranks)
    ]
    assert len({tuple(map(len, share)) for share in shares}) == 1
    reads = Counter(image.data for share in shares for own in share for image in own)
    assert len(reads) == sum(sizes)
    assert reads.total() - sum(sizes) < ranks


RANKS = """
import json, os, sys, torch
from torch.utils.data import DataLoader
from imread_benchmark.data import ParquetDataset, ShardDataset

def epochs(dataset, workers=0, **more):
    loader = DataLoader(dataset, 4, num_workers=workers, **more)
    return [[batch[:, 0, 0, 0].tolist() for batch in loader] for _ in range(2)]

if __name__ == "__main__":
    early, rank = ShardDataset("."), int(os.fork() == 0)
    torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/store", None, 2, rank)
    torch.manual_seed(rank)
    read = {
        "shards": epochs(ShardDataset("{0..2}.tar")),
        "made before the group": epochs(early, 2),
        "parquet": epochs(ParquetDataset("."), 2, persistent_workers=True),
        "spawn": epochs(early, 1, persistent_workers=True, multiprocessing_context="spawn"),
        "list, split": epochs(ParquetDataset(["train.parquet"], split_by_rank=True)),
        "list": epochs(ParquetDataset(["train.parquet"])),
        "whole": epochs(ShardDataset(".", split_by_rank=False)),
    }
    with open(f"rank{rank}.json", "w") as file:
        json.dump(read, file)
    torch.distributed.destroy_process_group()
    sys.exit(0 if rank else os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_two_real_ranks_read_each_sample_once_unless_they_are_told_not_to_share(tmp_path):
    shards(tmp_path)
    parquet(tmp_path)
    (tmp_path / "ranks.py").write_text(RANKS)
    command = [sys.executable, tmp_path / "ranks.py"]
    subprocess.run(command, cwd=tmp_path, env=forked.on("torch"), check=True, timeout=120)
    first, second = (json.loads((tmp_path / f"rank{n}.json").read_text()) for n in range(2))
    assert len(first) == 7
    for name in first:
        times = 2 if name in ("list", "whole") else 1
        assert first[name][0] != first[name][1]
        for ours, theirs in zip(first[name], second[name], strict=True):
            assert list(map(len, ours)) == list(map(len, theirs)), name
            read = sorted(value for batch in ours + theirs for value in batch)
            assert read == sorted([*range(12)] * times), name
