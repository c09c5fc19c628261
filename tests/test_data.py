"""The public Datasets."""

import os
import pickle
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import imagecodecs
import lmdb
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from imread_benchmark.data import FileDataset, LayoutError, LmdbDataset, NpyDataset
from imread_benchmark.decode.snippets import python_for
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.layouts.pairs import match_pairs
from imread_benchmark.pipeline.transforms.resized_crop import random_region
from imread_benchmark.plans.configuration import Configuration
from tests import forked, images
from tests.layouts import shelf
from tests.layouts.shelf import noise, png
from tests.prepare.test_convert import Payload, npy

LAYOUTS = {
    "files": (FileDataset, "", ()),
    "npy": (NpyDataset, "_npy", ("npy",)),
    "mapped": (partial(NpyDataset, mmap=True), "_npy", ("npy",)),
    "lmdb": (LmdbDataset, ".lmdb", ("lmdb",)),
    "raw": (LmdbDataset, ".lmdb", ("lmdb", "--encoding=raw")),
}


@pytest.fixture(params=LAYOUTS)
def dataset(request, convert):
    """Converts each folder on its own, so that LR keeps its suffix."""
    kind, ending, words = LAYOUTS[request.param]

    def make(*folders, **options):
        for folder in folders:
            if words and not os.path.exists(f"{folder}{ending}"):
                convert(*words, folder)
        return kind(*(f"{folder}{ending}" for folder in folders), **options)

    return make


def foreign_lmdb(name, values, meta):
    with lmdb.open(name) as database, database.begin(write=True) as writing:
        for key, value in values.items():
            writing.put(key.encode(), value)
    if meta is not None:
        Path(name, "meta_info.txt").write_bytes(meta)
    return name


def test_every_kind_of_image_comes_as_rgb_or_unchanged(dataset):
    kinds = shelf.kinds()
    images.write_folder(Path("in"), {name: data for name, (data, _) in kinds.items()})
    plain, unchanged = dataset("in"), dataset("in", unchanged=True)
    for index, (name, (_, pixels)) in enumerate(sorted(kinds.items())):
        stored = np.atleast_3d(pixels)
        order = [0] if stored.shape[2] == 1 else [2, 1, 0, 3][: stored.shape[2]]
        assert np.array_equal(unchanged[index].numpy(), stored[..., order]), name
        rgb = stored[..., (order * 3)[:3]] >> 8 * (stored.itemsize - 1)
        assert plain[index].dtype == torch.uint8
        assert np.array_equal(plain[index].numpy(), rgb), name


def test_a_pairs_crops_cover_the_same_region_and_follow_the_seed(dataset):
    pairs = dataset(*shelf.pairs(Path()), crop=16)

    def epoch(seed):
        random.seed(seed)
        return next(iter(DataLoader(pairs, batch_size=3)))

    first = epoch(0)
    assert (pairs.scale, first["hr"].shape, first["lr"].shape) == (4, (3, 16, 16, 3), (3, 4, 4, 3))
    for high, low in zip(first["hr"], first["lr"], strict=True):
        assert np.array_equal(high, shelf.enlarged(low, 4))
    assert torch.equal(first["hr"], epoch(0)["hr"])
    assert not torch.equal(first["hr"], epoch(1)["hr"])


def test_workers_crop_anew_in_each_epoch_and_alike_under_torchs_seed(convert):
    patches = FileDataset(images.write_folder(Path("in"), {"a.png": png(noise(0))}), crop=2)

    def epochs():
        torch.manual_seed(0)
        loader = DataLoader(patches, sampler=[0, 0], num_workers=2, persistent_workers=True)
        return [batch.numpy().tobytes() for _ in range(2) for batch in loader]

    assert len(set(first := epochs())) == 4
    assert epochs() == first


def test_patches_reach_every_position_and_are_the_users_to_change(dataset):
    pixels = noise(0, 5, 6)
    patches = dataset(images.write_folder(Path("in"), {"a.png": png(pixels)}), crop=4)
    random.seed(0)
    patches[0].zero_()
    seen = {patches[0].numpy().tobytes() for _ in range(100)}
    assert seen == {pixels[y : y + 4, x : x + 4, ::-1].tobytes() for y in (0, 1) for x in (0, 1, 2)}


def test_a_classifier_gets_resized_crops_with_imagefolders_labels(dataset):
    files = {
        "zèbre/0.png": png(np.full((9, 70, 3), (1, 2, 3), np.uint8)),
        "ant/0.png": images.png(),
    }
    files["zz/0.png"] = images.png()
    labelled = dataset(
        images.write_folder(Path("in"), files), crop=20, crop_mode="resized", labelled=True
    )
    assert labelled.classes == ["ant", "zz", "zèbre"]
    by_label = {label: image for image, label in map(labelled.__getitem__, range(3))}
    assert torch.equal(by_label[2], torch.tensor([3, 2, 1], dtype=torch.uint8).expand(20, 20, 3))


def test_resized_regions_are_distributed_as_torchvisions():
    from torchvision.transforms import RandomResizedCrop

    random.seed(0)
    torch.manual_seed(0)
    image, limits = torch.empty(3, 375, 500), ((0.08, 1), (3 / 4, 4 / 3))
    regions = (random_region(375, 500) for _ in range(3000))
    ours = np.array([(y.start, x.start, y.stop - y.start, x.stop - x.start) for y, x in regions])
    theirs = np.array([RandomResizedCrop.get_params(image, *limits) for _ in range(3000)])
    quartiles = [np.percentile(each, [25, 50, 75], axis=0) for each in (ours, theirs)]
    assert np.abs(quartiles[0] - quartiles[1]).max() < 12


def test_what_cannot_be_paired_or_cropped_is_named(dataset):
    hr, lr = shelf.pairs(Path())
    (lr / "0002x4.png").write_bytes(png(noise(0, 13, 16)))
    with pytest.raises(LayoutError, match=r"hr.*/0002.*: HR is 64x48 and LR 16x13"):
        dataset(hr, lr)[1]
    with pytest.raises(LayoutError, match=r"hr.*/0001.*: 64x48 is smaller than the crop of 52"):
        dataset(hr, lr, crop=52)[0]
    with pytest.raises(LayoutError, match="not a multiple of the scale, 4"):
        dataset(hr, lr, crop=18)
    fewer = shelf.pairs(Path("fewer"), count=2)[1]
    with pytest.raises(LayoutError, match="has no LR for 0003"):
        dataset(hr, fewer)


@pytest.mark.parametrize(
    ("hr", "lr", "options", "partners"),
    [
        ("1 10 2", "10 2 20", {}, {"10": "10", "2": "2"}),
        ("1 2", "10 20", {}, {}),
        ("1 10", "10x4 1x4", {}, {"1": "1x4", "10": "10x4"}),
        ("a b", "ax2 ax4 bx2 bx4", {"scale": 4}, {"a": "ax4", "b": "bx4"}),
        ("d/a", "d/lr_a", {"template": "lr_{}"}, {"d/a": "d/lr_a"}),
        ("a ax4 b bx4", "a ax4 b bx4", {"one_root": True}, {"a": "ax4", "b": "bx4"}),
        ("a b", "a b", {"one_root": True}, {"a": "a", "b": "b"}),
    ],
)
def test_pairs_are_matched_by_name(hr, lr, options, partners):
    assert match_pairs(hr.split(), lr.split(), **options).partners == partners


def test_two_suffixes_that_fit_alike_are_not_guessed_between():
    with pytest.raises(LayoutError, match="with x4d or x4m after them"):
        match_pairs(["a"], ["ax4d", "ax4m"], scale=4)


_TRAINING = """
import torch
from imread_benchmark.data import LmdbDataset
if __name__ == "__main__":
    data = LmdbDataset("hr.lmdb", "lr.lmdb")
    whole = torch.stack([data[n]["hr"] for n in range(len(data))])  # so that it is open at a fork
    torch.multiprocessing.set_forkserver_preload(["imread_benchmark.data"])
    for method, workers in (("fork", 3), ("spawn", 1), ("forkserver", 2)):
        loader = torch.utils.data.DataLoader(
            data, num_workers=workers, multiprocessing_context=method, persistent_workers=True
        )
        print(*(torch.equal(torch.cat([b["hr"] for b in loader]), whole) for _ in range(2)))
    print(torch.equal(data[0]["hr"], whole[0]))
"""


def test_an_lmdb_works_with_workers_under_every_start_method(convert):
    hr, lr = shelf.pairs(Path(), count=6)
    convert("lmdb", hr, "--encoding=raw")
    convert("lmdb", lr)
    Path("train.py").write_text(_TRAINING)
    command = [sys.executable, os.path.abspath("train.py")]
    assert subprocess.check_output(command, env=forked.on("torch")).split() == [b"True"] * 7


def test_one_lmdb_is_built_read_twice_through_a_link_and_built_again_in_one_process(convert):
    convert("lmdb", images.write_folder(Path("in"), {"a.png": png(noise(0))}), "--encoding=raw")
    os.symlink("in.lmdb", "link.lmdb")
    first, second = LmdbDataset("in.lmdb"), LmdbDataset("link.lmdb", "in.lmdb")
    assert torch.equal(first[0], second[0]["lr"])
    convert("npy", "in.lmdb")
    assert torch.equal(first[0], pickle.loads(pickle.dumps(first))[0])
    first.close()
    second.close()
    assert list(shelf.read_plainly(Path("in.lmdb"))) == ["a"]
    Path("in.lmdb").rename("old.lmdb")
    convert("lmdb", images.write_folder(Path("in"), {"a.png": png(noise(1))}))
    assert np.array_equal(LmdbDataset("in.lmdb")[0], noise(1)[..., ::-1])


def test_hr_and_lr_may_lie_in_one_database(convert):
    hr, lr = shelf.pairs(Path())
    for path in lr.iterdir():
        path.rename(hr / path.name)
    convert("lmdb", hr, "--encoding=raw")
    pairs = LmdbDataset("hr.lmdb", "hr.lmdb", crop=8)
    assert pairs.keys == ["0001", "0002", "0003"]
    assert np.array_equal((item := pairs[2])["hr"], shelf.enlarged(item["lr"], 4))


def test_reading_writes_nothing_so_a_read_only_mount_will_do(convert):
    convert("lmdb", images.write_folder(Path("in"), {"a.png": png(noise(0))}))
    os.remove("in.lmdb/lock.mdb")
    reading = LmdbDataset("in.lmdb")
    assert reading[0].shape == (24, 36, 3)
    assert sorted(os.listdir("in.lmdb")) == ["data.mdb", "meta_info.txt"]
    held = [
        n for n in Path("/proc/self/fd").iterdir() if n.resolve() == Path.cwd() / "in.lmdb/data.mdb"
    ]
    assert [n.lstat().st_mode & 0o200 for n in held] == [0]  # one descriptor, not for writing


@pytest.mark.parametrize(
    "meta",
    [
        b"a b.png (24,36,3) 1\nz.png (24,36,1) 1\n",
        b"z.png (24,36,1)\na b.png (24,36,3)",
        b"\xef\xbb\xbfa b.png (24, 36, 3) 1 \r\n\r\nz.png (24,36) 3\r\n",
        b"a b.png\nz.png\n",
    ],
)
def test_another_tools_lmdb_is_read(convert, meta):
    values = {"a b": png(noise(0)), "z": png(noise(1, channels=1))}
    read = LmdbDataset(foreign_lmdb("theirs.lmdb", values, meta))
    assert np.array_equal(read[0], noise(0)[..., ::-1])
    assert np.array_equal(read[1][..., 2], noise(1, channels=1))


@pytest.mark.parametrize(
    ("meta", "message"),
    [
        (b"a.png (24,36,3) 1\na.png (24,36,3) 1", "meta_info.txt:2: lists a again"),
        (b"a.png,24,36,3", "meta_info.txt:1: not a line such as"),
        ("a.png (24,36,3) 1".encode("utf-16"), "save it as UTF-8"),
        (b"b.png (24,36,3) 1", "theirs.lmdb/b: is in meta_info.txt, but not in data.mdb"),
        (b"a.raw (24,36,3) raw uint8 BGR", "bytes, and meta_info.txt says 2,592"),
        (b"", "lists no image"),
        (None, "has no meta_info.txt"),
    ],
)
def test_an_lmdb_at_odds_with_its_list_is_named(convert, meta, message):
    with pytest.raises(LayoutError, match=message):
        LmdbDataset(foreign_lmdb("theirs.lmdb", {"a": png(noise(0))}, meta))[0]


def test_an_lmdb_that_was_cut_short_is_an_error_and_not_a_bus_error(convert):
    convert("lmdb", images.write_folder(Path("in"), {"a.png": png(noise(0, 200, 200))}))
    os.truncate("in.lmdb/data.mdb", 20_000)
    with pytest.raises(LayoutError, match=r"data\.mdb is cut short"):
        LmdbDataset("in.lmdb")[0]


@pytest.mark.parametrize("sidecar", ["meta_info.pkl", "_keys_cache.p"])
def test_an_old_lmdbs_pickle_is_never_executed(convert, lab, sidecar):
    foreign_lmdb("old.lmdb", {"a": noise(0).tobytes()}, None)
    Path("old.lmdb", sidecar).write_bytes(pickle.dumps(Payload()))
    with pytest.raises(LayoutError, match=r"the format before 2021.*\n.*build it again"):
        LmdbDataset("old.lmdb")
    assert "the format before 2021" in lab.cli("dataset", "npy", "old.lmdb", status=2).stderr
    assert not os.path.exists("executed")


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    "data", [npy(np.array([Payload()])), pickle.dumps(Payload())], ids=["npy", "bare"]
)
def test_an_npy_of_objects_is_never_executed(convert, mmap, data):
    with pytest.raises(LayoutError, match=r"in/a\.npy: .*never unpickled"):
        NpyDataset(images.write_folder(Path("in"), {"a.npy": data}), mmap=mmap)[0]
    assert not os.path.exists("executed")


def test_another_tools_npy_may_be_rgb_or_floats(convert):
    floats = noise(0).astype(">f4")
    folder = images.write_folder(
        Path("in"), {"a.npy": npy(np.asfortranarray(noise(0))), "b.npy": npy(floats)}
    )
    assert np.array_equal(NpyDataset(folder, channel_order="RGB")[0], noise(0))
    assert np.array_equal(NpyDataset(folder, unchanged=True)[1], floats[..., ::-1])
    with pytest.raises(LayoutError, match=r"b\.npy: .* no known range"):
        NpyDataset(folder)[1]


def test_a_split_by_keys_keeps_each_images_partner_and_label(tmp_path):
    files = {f"{n % 2}/{n}.png": png(noise(n)) for n in range(4)}
    root = images.write_folder(tmp_path / "in", files)
    whole, part = (FileDataset(root, root, labelled=True) for _ in range(2))
    part.keys = part.keys[3:]
    [(pair, label)], (expected, _) = [part[n] for n in range(len(part))], whole[3]
    assert label == 1
    assert all(torch.equal(pair[side], expected[side]) for side in ("hr", "lr"))


@pytest.mark.parametrize(
    "settings", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str
)
@pytest.mark.parametrize("missing", [slice(-400, -2), slice(-12, -2), slice(-400, None)], ids=str)
def test_a_jpeg_that_lacks_a_part_is_named_and_never_filled_in(tmp_path, settings, missing):
    data = bytearray(images.jpeg(0, (96, 64), quality=95, **settings))
    del data[missing]
    with pytest.raises(LayoutError, match=r"half\.jpg: a damaged JPEG"):
        FileDataset(images.write_folder(tmp_path, {"half.jpg": data}))[0]


def test_a_harmless_warning_does_not_hide_that_a_jpeg_is_half_grey(tmp_path):
    whole = images.jpeg(0, (96, 64)).replace(b"JFIF\0\1", b"JFIF\0\3")
    files = {"0.jpg": whole, "1.jpg": whole[:-400] + whole[-2:]}
    dataset = FileDataset(images.write_folder(tmp_path, files))
    assert dataset[0].shape == (64, 96, 3)
    with pytest.raises(LayoutError, match=r"1\.jpg: a damaged JPEG"):
        dataset[1]


def test_a_decode_function_may_not_fill_in_a_jpeg_either(tmp_path):
    whole, grey = images.jpeg(0, (96, 64)), images.encode(Image.new("L", (8, 8), 128), "JPEG")
    files = {"0.jpg": whole[:-400] + whole[-2:], "1.jpg": whole[:-12], "2.jpg": grey + b"more"}
    dataset = FileDataset(images.write_folder(tmp_path, files), decode=imagecodecs.jpeg8_decode)
    for index in range(2):
        with pytest.raises(LayoutError, match=rf"{index}\.jpg: a damaged JPEG"):
            dataset[index]
    assert (dataset[2] == 128).all()


def test_splits_that_are_taken_for_classes_are_a_warning(tmp_path):
    images.write_folder(tmp_path, {"train/a/1.png": images.png(), "val/a/1.png": images.png()})
    with pytest.warns(UserWarning, match="train, val are taken for classes"):
        FileDataset(tmp_path, labelled=True)


@pytest.mark.parametrize("decoder", ["pillow", "imagecodecs", "simplejpeg"])
def test_the_code_that_run_writes_does_not_fill_in_a_jpeg(tmp_path, decoder):
    settings = {"method_version": 1, "threads": None, "settings": {}}
    config = Configuration(protocol_id="decode-memory", decoder=decoder, **settings)
    recipes = (load_adapter(name).decoder.recipe() for name in (decoder, "pillow"))
    exec(python_for(config, *recipes), module := {})
    whole, grey = images.jpeg(0, (96, 64)), images.encode(Image.new("L", (8, 8), 128), "JPEG")
    for data in (grey, grey + b"more\xff\xda"):
        assert (module["load_image"](images.write_folder(tmp_path, {"a": data}) / "a") == 128).all()
    for data in (whole[:-400] + whole[-2:], whole[:-400]):
        with pytest.raises(ValueError, match=r"half\.jpg: .*(is missing|truncated)"):
            module["load_image"](images.write_folder(tmp_path, {"half.jpg": data}) / "half.jpg")
