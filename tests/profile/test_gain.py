"""`profile` measures what `apply` gives, for the share of the dataset that the cache will hold."""

import json
import random
import runpy
import subprocess
import sys
import tarfile

import pytest
import torch
from torch.utils.data import DataLoader, Subset
from torchvision import transforms as T  # noqa: N812
from torchvision.datasets import FakeData

from imread_benchmark.api import load_runs
from imread_benchmark.profile.module import module_text
from imread_benchmark.profile.note import PixelChange
from imread_benchmark.profile.script import advised
from imread_benchmark.profile.stopped import Tried
from tests import forked, images
from tests.lab import PROJECT, wait_until
from tests.profile.scripts import write

TRAIN = (sys.executable, "train.py")
IMAGE_BYTES = 600 * 400 * 3
SCRIPT = """
import atexit
from torchvision import datasets, transforms as T

atexit.register(lambda: open("saved", "w").close())
torch.manual_seed(0)
steps = [T.RandomResizedCrop(32), T.ToTensor(), T.Normalize([0.5] * 3, [0.2] * 3)]
images = datasets.ImageFolder("images", T.Compose(steps))
loader = DataLoader(images, 2, shuffle=True, num_workers=2)
if sys.argv[1:]:
    sys.path.append(sys.argv[1])
    from faster import speed_up
    loader = speed_up(loader)
print([float(inputs.sum()) for epoch in range(2) for inputs, _ in loader])
"""


def large_images(lab, count):
    lab.folder({f"{n % 2}/{n}.jpg": images.jpeg(n, (600, 400)) for n in range(count)})


def measured(lab, *flags, command=TRAIN):
    return lab.cli("profile", "--json", "--step-ms=0.1", "--loader=1", *flags, "--", *command).json


@pytest.mark.hurried
def test_only_the_share_that_fits_is_counted_and_the_module_gives_the_same_batches(lab):
    large_images(lab, 12)
    write(lab, SCRIPT, loop="")
    answer = measured(lab, f"--cache-gb={4.1 * IMAGE_BYTES / 1e9}")
    wait_until(lambda: not lab.survivors(), 10)
    fix, root = answer["fix"], answer["artifact_root"]
    assert not [*lab.path.rglob("saved")]
    assert fix["dataset_bytes"] == pytest.approx(12 * IMAGE_BYTES, rel=0.01)
    assert (fix["workers"], fix["pixel_levels"], fix["psnr_db"]) == (2, 0, None)
    assert {"cache", "resample", "fuse"} <= {change["name"] for change in fix["changes"]}
    rates = {
        tuple(map(row["settings"].get, ("fix", "hit_percent", "fill_percent"))): row
        for row in answer["results"]
        if row["stage"] == "confirm"
    }
    present, first, later = (
        rates[key]["images_per_second"]
        for key in ((None, None, None), ("apply", None, 34), ("apply", 34, None))
    )
    assert fix["ratio_to_present"] == pytest.approx(later / present)
    assert fix["first_epoch_ratio"] == pytest.approx(first / present)
    runs = load_runs(root)
    assert {(run.item_count, run.settings["persistent_workers"]) for run in runs} == {(12, False)}
    assert {run.decoder for run in runs} == {"your-script"}
    page = (lab.path / answer["report"]).read_text()
    assert ("Speed against your pipeline" in page, "Use pillow" in page) == (True, False)
    assert f"{fix['ratio_to_present']:.2f}x" in page
    assert "no time to try: a resized copy, uint8" in page  # a hurried test leaves none
    plan = next(lab.path.glob("imread-results/profile/plans/*"))
    error = lab.cli("campaign", "run", plan, "--artifact-root=other", status=2).stderr
    assert "forks of a script" in error

    options = {"cwd": lab.path, "capture_output": True, "text": True}
    plain = subprocess.run(TRAIN, env=forked.on("torch"), check=True, **options)
    faster = subprocess.run([*TRAIN, "imread-results"], check=True, **options)
    assert faster.stdout == plain.stdout
    assert "images came from it" in faster.stderr


def test_the_module_warns_and_changes_nothing_once_we_are_uninstalled(tmp_path):
    (path := tmp_path / "faster.py").write_text(module_text().replace("start.py", "gone.py"))
    with pytest.warns(UserWarning, match=r"gone\.py is missing"):
        assert runpy.run_path(path)["speed_up"](loader := object()) is loader


def test_advice_to_deliver_uint8_is_measured_on_the_pixels_and_only_where_it_suits():
    tail = [T.ToTensor(), T.Normalize([0.5] * 3, [0.2] * 3)]
    dataset = FakeData(1, (3, 8, 8), transform=T.Compose([T.Resize(4), *tail]))
    loader = DataLoader(Subset(dataset, [0]))
    with advised.following(["uint8"], loader):
        pixels = dataset[0][0]
    assert torch.equal(tail[1](pixels / 255), dataset[0][0])
    endings = tail, [*tail, T.RandomErasing()], [T.PILToTensor()], []
    assert [advised.ends_in_floats(T.Compose(steps)) for steps in endings] == [True, *[False] * 3]


REHEARSAL = """
import cv2, json
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.profile.script.parent import ScriptParent
from imread_benchmark.profile.script.samples import ScriptSamples
from imread_benchmark.speedups import interceptor
from imread_benchmark.speedups.speedup import job

class Files(Plain):
    def __getitems__(self, keys):
        return [cv2.imread(f"images/{key}.jpg").shape for key in keys]

ScriptParent.loader, ScriptParent.keys, ScriptParent.cache_gb = DataLoader(Files()), [0, 1], None
settings = dict(script="", fix="apply", workers=0, batch_size=5, hit_percent=30, fill_percent=20)
samples = ScriptSamples(Pipeline.parse(settings), None, [], 0)
with interceptor.loading():
    samples.stack([samples.verified(n) for n in range(2)])
    warm = job.cache.used
    samples.stack([0])
    job.counts.clear()
    job.saved_seconds, before = 1e9, job.cache.used
    for _ in range(20):
        samples.stack([0, 1, 0, 1, 0])
print(json.dumps([job.counts["cache", "used", "hit"], 2 * (job.cache.used - before) / warm]))
"""


def test_two_images_hit_and_fill_the_cache_as_often_as_a_whole_dataset_would(lab):
    lab.folder({f"{n}.jpg": images.jpeg(n, (320, 240), progressive=True) for n in range(2)})
    write(lab, REHEARSAL, loop="")
    printed = subprocess.check_output(TRAIN, cwd=lab.path, env=forked.on("torch"))
    assert json.loads(printed) == pytest.approx([30, 20], abs=1.5)


@pytest.mark.parametrize(("distinct", "length"), [(120, 12000), (500, 1000), (10**6, 10**6)])
def test_a_dataset_that_repeats_its_images_is_counted_by_its_images(distinct, length):
    seen = {index % distinct for index in random.Random(0).sample(range(length), 256)}
    others = {"cached_bytes": 0, "budget_bytes": 0, "speedups": {}, "turned_off": []}
    pixels = PixelChange(levels=0, psnr_db=None)
    tried = Tried(
        count=256, repeats=256 - len(seen), dataset_length=length, pixels=pixels, **others
    )
    assert tried.image_count == pytest.approx(distinct, rel=0.15)


def test_the_workers_start_is_added_to_both_sides_of_a_long_epochs_ratio(lab):
    with tarfile.open(PROJECT / "tests/frozen/fixes/profile.tar.xz") as archive:
        archive.extractall(lab.root, filter="data")
    [path] = lab.root.glob("jobs/*")
    note = json.loads(path.read_text())
    note["search"]["restart_share"] = 1
    path.write_text(json.dumps(note))
    lab.cli("report", lab.root)
    # The runs gave 1.45x (1.06 to 2.00), and (1 + 1) / (1 / 1.45 + 1) is 1.18.
    assert "it ran at 1.18x (1.04 to 1.35)" in (lab.root / "report.html").read_text()


@pytest.mark.hurried
def test_a_dataset_that_keeps_a_file_open_is_not_forked_and_an_earlier_module_stays(lab):
    body = """
    class Rows(Plain):
        file = open(sys.executable, "rb", buffering=0)

        def __getitem__(self, index):
            return time.sleep(0.01) or self.file.seek(index)

    loader = DataLoader(Rows(), 10, shuffle=True)
    """
    write(lab, body)
    images.write_folder(lab.path, {"imread-results/faster.py": module_text().encode()})
    answer = measured(lab)
    assert (answer["fix"], "keeps open" in answer["not_searched"]) == (None, True)
    assert (lab.path / "imread-results/faster.py").exists()


@pytest.mark.large
@pytest.mark.fresh
def test_other_pixels_count_only_when_they_are_accepted_and_their_error_is_stated(lab):
    large_images(lab, 4)
    write(lab, SCRIPT, loop="")
    answer = measured(lab, "--accept-other-pixels", "--cache-gb=0")
    fix, tried = answer["fix"], {row["settings"].get("fix") for row in answer["results"]}
    assert {"apply+reduce+uint8", "apply+reduce+copy"} <= tried
    names = {change["name"] for change in fix["changes"]}
    assert ("reduce" in names, "cache" in names, fix["cached_share"]) == (True, False, 0)
    assert fix["pixel_levels"] >= 1
    assert 20 < fix["psnr_db"] < 70


@pytest.mark.large
@pytest.mark.fresh
def test_another_worker_count_is_advised_and_never_applied(lab):
    write(
        lab,
        """
        class Batches(IterableDataset):
            def __iter__(self):
                info = get_worker_info()
                for number in range(info.id, 4000, info.num_workers) if info else range(4000):
                    time.sleep(0.04)
                    yield torch.full((8, 3, 4, 4), float(number))

        loader = DataLoader(Batches(), None, num_workers=1)
        """,
    )
    answer = measured(lab)
    assert [one["name"] for one in answer["advice"]] == ["workers"]
    assert (answer["fix"]["workers"], answer["fix"]["proven"]) == (1, False)
    alone = [row["images_per_second"] for row in answer["results"] if row["workers"] == 1]
    assert max(alone) < 1.1 * 8 / 0.04


@pytest.mark.large
@pytest.mark.fresh
def test_under_torchrun_the_fix_is_measured_and_no_rank_is_left(lab):
    large_images(lab, 4)
    write(lab, "torch.distributed.init_process_group('gloo')" + SCRIPT, loop="")
    command = (sys.executable, "-m", "torch.distributed.run", "--standalone")
    command += ("--local-addr=127.0.0.1", "--nproc-per-node=2", "train.py")
    answer = measured(lab, command=command)
    assert (answer["ranks"], answer["fix"]["cached_share"]) == (2, 1)
    wait_until(lambda: not lab.survivors(), 10)
