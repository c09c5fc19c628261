"""Shards and Parquet, read in order: what an epoch holds, and how far it is shuffled."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import DataLoader

from imread_benchmark.data import LayoutError, ParquetDataset, ShardDataset
from imread_benchmark.layouts import streams
from imread_benchmark.layouts.containers.shards import ShardStream
from tests.datasets.sharded import write_shard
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
    return ParquetDataset(folder / "*.parquet", crop=4, labelled=True)


@pytest.mark.parametrize("make", [shards, parquet])
@pytest.mark.parametrize(("workers", "persist"), [(0, False), (2, False), (2, True)])
def test_every_epoch_has_each_image_once_with_its_class_in_a_new_order(
    tmp_path, make, workers, persist
):
    dataset = make(tmp_path)
    torch.manual_seed(0)
    loader = DataLoader(dataset, batch_size=None, num_workers=workers, persistent_workers=persist)
    epochs = [[(int(image[0, 0, 0]), label) for image, label in loader] for _ in range(2)]
    assert epochs[0] != epochs[1]
    assert sorted(epochs[0]) == sorted(epochs[1]) == [(n, n % 3) for n in range(12)]
    assert dataset.classes == ["a", "b", "c"]


@pytest.mark.parametrize("workers", [3, 4, 7])
def test_no_worker_is_idle_and_none_repeats_another_however_few_the_shards(tmp_path, workers):
    shards(tmp_path)
    stream = ShardStream([str(tmp_path)])
    shares = [list(streams.shuffled_share(stream, 5, n, workers)) for n in range(workers)]
    assert all(shares)
    assert sorted(i.data for share in shares for i in share) == sorted(map(flat, range(12)))


@pytest.mark.parametrize("limit", [("BUFFER_IMAGES", 5), ("BUFFER_BYTES", 4 * len(flat(9)))])
def test_an_image_comes_no_earlier_than_the_buffer_allows(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(streams, *limit)
    order = [int(image[0, 0, 0]) for image, _ in shards(tmp_path, 1, 60)]
    assert order != sorted(order) == list(range(60))
    assert max(value - place for place, value in enumerate(order)) <= 5


def test_one_of_several_images_is_chosen_by_its_field(tmp_path):
    samples = {"README": {"md": ""}, 0: {"left.png": flat(1), "right.png": flat(2)}}
    path = write_shard(tmp_path / "s.tar", samples)
    assert [int(image[0, 0, 0]) for image in ShardDataset(path, field="right")] == [2]
    with pytest.raises(LayoutError, match=r"s\.tar: 0: has the images left\.png and right\.png"):
        list(ShardDataset(path))
    with pytest.raises(LayoutError, match=r"s\.tar: has no image in the field 'up'"):
        list(ShardDataset(path, field="up"))


def test_what_is_wrong_is_named_by_its_file_and_key(tmp_path):
    path = write_shard(tmp_path / "s.tar", {"k": {"png": flat(1)}})
    with pytest.raises(LayoutError, match=r"s\.tar: k: has no class number"):
        list(ShardDataset(path, labelled=True))
    with pytest.raises(LayoutError, match=r"s\.tar: k: 8x8 is smaller than the crop of 9"):
        list(ShardDataset(path, crop=9))
    with pytest.raises(LayoutError, match=r"t\.tar: k: not an image"):
        list(ShardDataset(write_shard(tmp_path / "t.tar", {"k": {"png": b"<html>"}})))
    path.write_bytes(path.read_bytes()[:1550])
    with pytest.raises(LayoutError, match=r"s\.tar: it is cut short"):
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
