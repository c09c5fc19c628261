import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.functional import center_crop

from imread_benchmark.decoders.pillow import DECODER
from imread_benchmark.pipeline.transforms.central_crop import central_crop
from imread_benchmark.worker.balance import balanced_repeats, batch_sizes
from imread_benchmark.worker.items import Item
from imread_benchmark.worker.pipeline_trial import PipelineTrial
from imread_benchmark.worker.under_test import DecoderUnderTest
from tests import images


def in_memory(items, **settings):
    under_test = DecoderUnderTest("imread_benchmark.decoders.pillow:DECODER", None)
    return PipelineTrial(under_test, items, 1, settings={"workers": 0, **settings})


@pytest.mark.parametrize("size", [(80, 56), (20, 56), (80, 12), (2, 2), (32, 32)])
def test_the_crop_is_central_and_padded_with_zeros_as_torchvision_does(size):
    picture = images.picture(size=size)
    assert np.array_equal(
        central_crop([np.array(picture)], 32)[0], np.array(center_crop(picture, 32))
    )


@given(st.integers(1, 50), st.integers(1, 300), st.integers(1, 64), st.integers(1, 32))
def test_every_worker_gets_four_full_batches_and_an_even_share(asked, items, batch_size, workers):
    repeats = balanced_repeats(asked, items, batch_size, workers)
    sizes = batch_sizes(repeats * items, batch_size, workers)
    loads = [sum(sizes[worker::workers]) for worker in range(workers)]
    assert repeats >= asked
    assert sum(sizes) == repeats * items
    assert max(sizes) == batch_size
    assert min(loads) >= 4 * batch_size
    assert max(loads) <= 1.03 * np.mean(loads) + 1e-9


@pytest.mark.parametrize(("delivery", "kind"), [("array", np.ndarray), ("tensor", torch.Tensor)])
@pytest.mark.parametrize("crop", [None, 32])
def test_a_pass_delivers_every_image_as_often_as_it_is_repeated(delivery, kind, crop):
    pixels = {data: DECODER.open(None)(data) for data in images.plain(3).values()}
    items = [Item("x", data, 56, 80, zlib.crc32(each)) for data, each in pixels.items()]
    trial = in_memory(items, batch_size=4, delivery=delivery, crop=crop)
    trial.prepare(0, 6)
    batches = list(trial.loader.loader)
    assert [len(batch) for batch in batches] == [4, 2]
    assert isinstance(batches[0] if crop else batches[0][0], kind)
    expected = [each[12:44, 24:56] if crop else each for each in pixels.values()] * 2
    delivered = [np.asarray(image).tobytes() for batch in batches for image in batch]
    assert sorted(delivered) == sorted(each.tobytes() for each in expected)


@given(st.lists(st.integers(1, 20), min_size=1, max_size=8))
def test_however_a_pass_is_cut_into_turns_each_traversal_has_every_image_once(lengths):
    trial = in_memory([None] * 7, batch_size=4, delivery="array")
    lengths, keys = [*lengths, 14 + -sum(lengths) % 7], []
    for length in lengths:
        trial.prepare(len(keys), length)
        keys += [key for batch in trial.loader.batches for key in batch]
    laps = [keys[start : start + 7] for start in range(0, len(keys), 7)]
    assert all(sorted(lap) == list(range(7)) for lap in laps)
    assert laps[0] != laps[1]


def test_without_workers_all_turns_come_from_one_epoch(monkeypatch):
    pixels = {data: DECODER.open(None)(data) for data in images.plain(3).values()}
    items = [Item("x", data, 56, 80, zlib.crc32(each)) for data, each in pixels.items()]
    trial = in_memory(items, batch_size=2, delivery="array")
    trial.validate()
    monkeypatch.setattr(torch.utils.data.DataLoader, "__iter__", None)
    decoded, decode = [], trial.samples.decode
    trial.samples.decode = lambda data: decoded.append(data) or decode(data)
    for start, count in ((0, 2), (2, 0), (2, 3), (5, 1)):
        trial.prepare(start, count)
        trial.run()
        assert len(decoded) == start + count
    assert sorted(decoded) == sorted([*pixels] * 2)
