"""The cache gives what the decoder would, keeps within its budget, and lets go."""

import os
import random
import shutil
import stat
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageFile
from torchvision import io as tv

from imread_benchmark.speedups import cached, space
from imread_benchmark.speedups.interceptor import loading
from imread_benchmark.speedups.space import Space
from imread_benchmark.speedups.speedup import job
from imread_benchmark.speedups.system.cgroups import Cgroups
from tests.images import encode
from tests.speedups.outcomes import assert_same, count, noisy, opened, seen

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
IMAGE_BYTES = 320 * 240 * 3
READERS = {
    "pillow": lambda path: Image.open(path).convert("RGB"),
    "pillow-bytes": lambda path: opened(path.read_bytes()).convert("RGB"),
    "imread": lambda path: cv2.imread(str(path)),
    "imread-grey": lambda path: cv2.imread(str(path), flags=cv2.IMREAD_GRAYSCALE),
    "imdecode": lambda path: cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED),
    "decode_image": lambda path: tv.decode_image(str(path), mode=tv.ImageReadMode.RGB),
    "read_image": lambda path: tv.read_image(str(path)),
    "decode_jpeg": lambda path: tv.decode_jpeg(tv.read_file(str(path))),
}


@pytest.fixture
def photo(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(encode(noisy()))
    return path


def test_each_call_has_entries_of_its_own_and_later_gets_them(start, photo):
    start("cache")
    for reader in READERS.values():
        assert_same(partial(reader, photo), times=3)
    assert count("cache", why="miss") == len(READERS)
    assert count("cache", why="hit") == 2 * len(READERS)


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
@pytest.mark.parametrize("is_settled", [False, True])
def test_a_rewritten_file_is_decoded_again(start, photo, monkeypatch, reader, is_settled):
    """With the same size and time. A recent one has the same ctime too, as within one tick."""
    start("cache")
    before = os.stat(photo)
    if is_settled:
        monkeypatch.setattr(cached, "_RECENT_NANOSECONDS", -1)
    else:
        make = cached.Cached.__init__
        monkeypatch.setattr(
            cached.Cached,
            "__init__",
            lambda self, *given: make(self, *given[:2], given[2] and before),
        )
    first = assert_same(partial(reader, photo), times=2)
    data = bytearray(photo.read_bytes())
    data[len(data) // 3] ^= 85  # where a key takes no sample of the bytes
    while os.stat(photo).st_ctime_ns == before.st_ctime_ns:
        photo.write_bytes(data)
        os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert assert_same(partial(reader, photo), times=2) != first


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_write_into_an_image_does_not_reach_the_cache(start, photo, reader):
    start("cache")

    def spoil():
        before = seen(image := reader(photo))
        image.paste("red", (0, 0, 99, 99)) if isinstance(image, Image.Image) else image.__imul__(0)
        return before

    assert_same(spoil, times=3)
    assert count("cache", why="hit") == 2


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_missing_empty_and_cut_files_fail_as_they_did(start, photo, reader):
    start("cache", "png", "region")
    for data in (photo.read_bytes()[:9000], b"", b"no image" * 999):
        photo.write_bytes(data)
        assert_same(partial(reader, photo), times=2)
    assert_same(partial(reader, photo.with_name("absent.png")))
    assert_same(partial(reader, photo.parent))


def test_a_cut_file_that_was_allowed_once_is_refused_when_it_no_longer_is(
    start, photo, monkeypatch
):
    start("cache")
    photo.write_bytes(photo.read_bytes()[:9000])
    for allows in (True, False):
        monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", allows)
        found = assert_same(partial(READERS["pillow"], photo), times=2)
        assert (found[0] is OSError) != allows


def epochs(load, count=3, images=12):
    files = [encode(noisy(seed)) for seed in range(images)]
    hits = []
    for epoch in range(count):
        job.counts.clear()
        for number, data in enumerate(files):
            seed = 100 * epoch + number
            assert_same(lambda d=data, s=seed: load(opened(d).convert("RGB"), random.Random(s)))
        hits.append(job.counts["cache", "used", "hit"])
    return hits


def test_what_follows_a_fixed_resize_is_kept_in_place_of_the_whole(start):
    cache = start("cache")

    def load(image, draws):
        left = draws.randrange(20)
        return image.resize((160, 120), 4).resize((80, 60), 3).crop((left, 0, left + 60, 60))

    assert epochs(load) == [0, 12, 12]
    assert cache.used == pytest.approx(12 * 80 * 60 * 3, rel=0.03)


def test_a_crop_is_resized_straight_from_the_cache_with_any_filter_and_shape(start):
    start("cache", "resample")
    data, draws = encode(noisy()), random.Random(0)
    assert_same(lambda: opened(data).copy())
    for _ in range(300):
        (left, right), (top, bottom) = (sorted(draws.sample(range(n), 2)) for n in (321, 241))
        size = [
            draws.choice([old, 1, *draws.sample(range(1, 400), 5)])
            for old in (right - left, bottom - top)
        ]
        steps = (left, top, right, bottom), size, draws.choice([None, *range(6)])
        assert_same(lambda s=steps: opened(data).crop(s[0]).resize(*s[1:]))
    assert count("cache", why="hit") == 300
    assert count("resample") > 200


def test_a_random_resize_is_soon_noticed_and_the_whole_is_kept(start):
    start("cache")
    hits = epochs(lambda image, draws: image.resize((draws.randint(99, 300), 200)))
    assert hits[1] >= 11
    assert hits[2] == 12


def test_a_dataset_that_does_not_fit_gains_in_proportion(start):
    cache = start("cache", "region", cache_gb=4.5 * IMAGE_BYTES / 1e9)
    assert epochs(lambda image, _: image.crop((1, 1, 99, 99))) == [0, 4, 4]
    on_disk = sum(os.fstat(descriptor).st_size for descriptor in cache.descriptors[1:])
    assert on_disk == cache.used < 4.5 * IMAGE_BYTES


def test_filling_spends_no_more_than_has_been_saved(start, photo, monkeypatch):
    monkeypatch.setattr(cached, "FREE_BYTES", 0)
    cache = start("cache")
    job.saved_seconds = -1e6
    for reader in READERS.values():
        assert_same(partial(reader, photo))
    assert cache.used == 0


def test_it_may_let_go_between_the_load_and_the_use_of_an_image(start, photo):
    cache = start("cache")
    expected = assert_same(partial(READERS["pillow"], photo), times=2)
    with loading():
        image = READERS["pillow"](photo)
        photo.unlink()
        while cache.let_go():
            pass
        assert seen(image) == expected
    assert [os.fstat(descriptor).st_size for descriptor in cache.descriptors[1:]] == [0] * 8


def test_its_files_have_no_name_and_are_the_users_alone(start):
    files = [os.fstat(descriptor) for descriptor in start("cache").descriptors]
    assert {(file.st_nlink, stat.S_IMODE(file.st_mode)) for file in files} == {(0, 0o600)}


def test_a_file_of_the_scripts_that_got_one_of_its_descriptors_is_left_alone(
    start, photo, tmp_path
):
    cache = start("cache")
    (theirs := tmp_path / "weights").write_bytes(b"precious")
    with theirs.open("r+b") as file:
        for descriptor in cache.descriptors[1:]:
            os.dup2(file.fileno(), descriptor)
    assert_same(partial(READERS["imread"], photo), times=2)
    cache.let_go()
    assert theirs.read_bytes() == b"precious"


def test_a_write_that_fails_empties_it(start, photo):
    cache = start("cache")
    assert_same(partial(READERS["pillow"], photo))
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(os, "pwritev", lambda *_: 5)  # as on a disk that has just become full
        assert_same(partial(READERS["imread"], photo), times=2)
    assert (cache.used, count("cache", why="hit")) == (0, 0)


def test_tensors_keep_their_layout(start, photo):
    start("cache")
    with loading():
        first, second = (READERS["decode_image"](photo) for _ in range(2))
    assert first.stride() == second.stride() == (1, 960, 3)
    assert torch.equal(first, second)


@pytest.mark.parametrize(
    ("folder", "memory", "disk", "asked", "budget"),
    [
        ("/d", 80, 900, None, 20),
        ("/d", 80, 100, None, 10),
        (None, 80, 80, None, 20),
        ("/d", 80, 900, 300, 300),
        ("/d", 80, 100, 300, 50),
        ("/d", 80, 900, 0, 0),
    ],
)
def test_its_budget(folder, memory, disk, asked, budget):
    assert Space(folder, memory, disk, asked).budget == budget


@pytest.mark.parametrize(
    ("asked", "memory", "disk", "short"),
    [
        (None, 80, 900, None),
        (None, 29, 900, "memory"),
        (None, 80, 59, "the disk"),
        (20, 29, 59, None),
        (20, 7, 900, "memory"),
        (20, 80, 9, "the disk"),
    ],
)
def test_when_it_lets_go(monkeypatch, asked, memory, disk, short):
    monkeypatch.setattr(space, "available_memory", lambda: memory)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk))
    assert Space("/d", 80, 900, asked).shortage(used=20) == short


def test_a_temporary_folder_that_is_memory_is_not_taken(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/dev/shm")
    assert Space.find().folder != "/dev/shm"


@pytest.mark.parametrize(
    ("kind", "line", "limit", "usage", "prefix"),
    [
        ("cgroup2 cgroup2 rw", "0::/job", "memory.max", "memory.current", ""),
        (
            "cgroup c rw,memory",
            "4:memory:/job",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_",
        ),
    ],
)
def test_a_containers_memory_is_its_limit_less_what_cannot_be_reclaimed(
    tmp_path, kind, line, limit, usage, prefix
):
    (group := tmp_path / "groups/job").mkdir(parents=True)
    (tmp_path / "cgroup").write_text(f"{line}\n")
    (tmp_path / "mountinfo").write_text(f"1 2 0:3 / {group.parent} rw - {kind}\n")
    (group / limit).write_text("1000\n")
    (group / usage).write_text("700\n")
    (group / "memory.stat").write_text(
        f"shmem 90\n{prefix}active_file 100\n{prefix}inactive_file 50\n"
    )
    assert Cgroups(tmp_path).available_memory() == 450
