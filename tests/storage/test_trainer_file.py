"""The trainers' options files."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from imread_benchmark.core.errors import InputError
from imread_benchmark.jobs.crop_sample import Request, sample_crops
from imread_benchmark.storage.steps import Instructions
from imread_benchmark.storage.trainer_file import read_trainer_file
from tests.layouts import shelf
from tests.worker import gym

TRAINNER = """\
name: 001
scale: 4
gpu_ids: [0]
datasets:
  train:
    mode: aligned
    dataroot_HR: ['data/hr', 'data/more'] # a list
    dataroot_LR: data/lr
    subset_file: null
    n_workers: 3
    batch_size: 16
    crop_size: 96
  val:
    dataroot_B: nowhere
    batch_size: 1
    batch_size: 2
train: {lr: 1e-4, lr: 2e-4}
"""
JSON = """\
{
\t"name":"http://\\ud83d\\ude00" // "scale": 2
\t, "scale":4 /* a
\t block */
\t, "datasets": {"train": {
\t\t"dataroot_B": ["data\\/hr", "data/more",], "dataroot_A": "data//lr"
\t\t// , "n_workers": 9
\t\t, "n_workers": 3, "batch_size": 16, "HR_size": 96.0
\t}}
}"""
BASICSR = """\
scale: 4
num_gpu: 1
datasets:
  train:
    type: PairedImageDataset
    dataroot_gt: data/hr
    dataroot_lq: data/lr
    meta_info_file: ~
    filename_tmpl: '{}x4'
    io_backend:
      type: disk
    gt_size: 96
    num_worker_per_gpu: 3
    batch_size_per_gpu: 16
train:
  optim_g: {lr: !!float 1e-4}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The file lies elsewhere: its roots are relative to the working directory."""
    monkeypatch.chdir(tmp_path)
    for name in ("data/hr", "data/more", "data/lr", "options"):
        Path(name).mkdir(parents=True)

    def call(text, name="train.yml", encoding="utf-8"):
        Path("options", name).write_bytes(text.encode(encoding))
        return read_trainer_file(Path("options", name), roots_are_given=False)

    return call


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "name", "trainer", "key"),
    [
        (TRAINNER, "a.yml", "traiNNer", "dataroot_HR"),
        (JSON, "a.JSON", "traiNNer", "dataroot_B"),
        (BASICSR, "a.yml", "BasicSR", "dataroot_gt"),
    ],
    ids=["yml", "json", "basicsr"],
)
def test_each_trainers_spelling_gives_the_same_settings(read, text, name, trainer, key, encoding):
    found = read(text.replace("\n", "\r\n"), name, encoding)
    assert (found.scale, found.crop, found.workers, found.batch_size) == (4, 96, 3, 16)
    assert found.roots == [(Path("data/hr"), Path("data/lr"))]
    assert (found.trainer, found.hr_key) == (trainer, key)
    assert found.lr_name == ("{}x4" if trainer == "BasicSR" else None)
    assert found.notes == ["Left out, with no LR root: data/more."] * (trainer == "traiNNer")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("data/lr", "../lr", r":8: dataroot_LR: there is no .*\n.*where the trainer is run"),
        (
            "crop_size: 96",
            "crop_size: 96\n    HR_size: 64",
            ":13: crop_size and HR_size mean the same",
        ),
        ("crop_size: 96", "crop_size: 96\n    crop_size: 64", ":13: duplicate key 'crop_size'"),
        ("n_workers: 3", "n_workers: auto", ":10: n_workers is not a number"),
        ("batch_size: 16", "batch_size: 016", ":11: batch_size is not a number"),
        ("scale: 4", "scale: 1.5", ":2: scale is not a number"),
        ("  train:\n", "  test_1:\n", ":4: has no datasets.train"),
        ("dataroot_HR", "dataroot_hr", ":5: datasets.train has no dataroot_HR"),
        ("data/lr", "[data/lr, data/lr, data/lr]", "more roots than dataroot_HR"),
        (TRAINNER, "", "has no datasets section"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_line(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TRAINNER.replace(old, new))


REAL_ESRGAN = """\
scale: 4
gt_size: 256
datasets:
  train:
    type: RealESRGANDataset
    dataroot_gt: data
    meta_info: options/list.txt
    io_backend: {type: disk}
    num_worker_per_gpu: 3
    batch_size_per_gpu: 16
"""
REDUX = """\
scale: 4
datasets:
  train:
    type: pairedimagedataset
    dataroot_gt: [data/hr, data/more]
    dataroot_lq: [data/lr, data/lr]
    lq_size: 40
    num_worker_per_gpu: 3
    batch_size_per_gpu: 16
"""
NEOSR = """\
scale = 4  # a comment

[datasets.train]
type = "paired"
dataroot_gt = 'data/hr'
dataroot_lq = "data/lr"
patch_size = 40
batch_size = 16
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "name", "trainer", "roots"),
    [(REDUX, "a.yml", "traiNNer-redux", 2), (NEOSR, "a.toml", "neosr", 1)],
    ids=["redux", "neosr"],
)
def test_a_crop_in_lr_pixels_is_multiplied_by_the_scale(read, text, name, trainer, roots, encoding):
    found = read(text.replace("\n", "\r\n"), name, encoding)
    assert (found.trainer, found.scale, found.crop, found.batch_size) == (trainer, 4, 160, 16)
    assert (len(found.roots), found.roots[0]) == (roots, (Path("data/hr"), Path("data/lr")))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (NEOSR.replace("= 40", "40"), "a.toml", r"a\.toml: not valid TOML: .*line 7"),
        (NEOSR.replace("scale = 4", ""), "a.toml", r"a\.toml: patch_size is in LR pixels"),
        (
            REDUX + "    gt_size: 128\n",
            "a.yml",
            r"a\.yml:7: lq_size times the scale is 160, not 128",
        ),
        (JSON.replace('"scale":4', '"scale" 4'), "a.json", r"a\.json: not valid JSON: line 3"),
        ("[" * 5000, "a.json", "nested too deeply"),
        ("a = " + "[" * 5000, "a.toml", "nested too deeply"),
    ],
    ids=range(6),
)
def test_each_syntax_is_refused_in_its_parsers_words(read, text, name, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def application(lab, trainer, layout):
    paired = {"lr_workload": "lr", "scale": 4} if trainer.roots[0].lr else None
    section = {"layouts": [layout], "paired": paired, "crop": 16, "tiles": {"size": 32, "step": 32}}
    [config] = gym.plan(lab, "storage-supply", ["opencv"], **section).configurations
    return Instructions(config, trainer.roots, None, trainer, False, True)


@pytest.mark.parametrize(
    ("text", "name", "readable"),
    [
        (TRAINNER.replace(", 'data/more'", ""), "a.yml", {"files", "npy", "lmdb"}),
        (TRAINNER.replace(", 'data/more'", "").replace("data/lr", "~"), "a.yml", {"files", "npy"}),
        (BASICSR, "a.yml", {"files", "lmdb"}),
        (REAL_ESRGAN, "a.yml", {"files", "lmdb"}),
        (REDUX.replace(", data/more", "").replace(", data/lr", ""), "a.yml", {"files"}),
        (NEOSR, "a.toml", {"files", "lmdb"}),
    ],
    ids=["trainner", "trainner-hr-only", "basicsr", "real-esrgan", "redux", "neosr"],
)
def test_only_a_layout_that_the_trainer_reads_has_option_lines(read, lab, text, name, readable):
    Path("options/list.txt").write_text("hr/0.png\n")
    trainer = read(text, name)
    for layout in ("files", "npy", "lmdb", "lmdb-raw"):
        for each in (layout, "tiles" if layout == "files" else f"tiles-{layout}"):
            assert bool(application(lab, trainer, each).option_lines) == (layout in readable), each


def test_option_lines_are_in_the_files_own_syntax(read, lab):
    lines = application(lab, read(NEOSR, "a.toml"), "lmdb").option_lines
    assert tomllib.loads("\n".join(lines)) == {
        "dataroot_gt": str(lab.path / "data/hr.lmdb"),
        "dataroot_lq": str(lab.path / "data/lr.lmdb"),
        "io_backend": {"type": "lmdb"},
    }


@pytest.mark.parametrize("is_paired", [False, True])
def test_real_esrgans_list_picks_the_images_and_gets_the_new_names(read, lab, is_paired):
    shelf.pairs(Path("data"))
    text = REAL_ESRGAN.replace("GANDataset", "GANPairedDataset\n    dataroot_lq: data")
    lines = [f"hr/000{n}.png" + f", lr/000{n}x4.png" * is_paired for n in (1, 3)]
    Path("options/list.txt").write_text("\n".join(lines))
    trainer = read(text if is_paired else REAL_ESRGAN)
    assert (trainer.trainer, trainer.window) == ("Real-ESRGAN", None if is_paired else 400)
    request = Request(trainer.roots, None, trainer.scale, 1, None, 0, listing=trainer.listing)
    assert sample_crops(request, Path("out"), "sample", 2**30).found == 2
    tiles = application(lab, trainer, "tiles")
    options, script = yaml.safe_load("\n".join(tiles.option_lines)), " && ".join(tiles.commands)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(["sh", "-c", script], env=os.environ | {"PATH": path}, check=True)
    listed = [line.split(", ") for line in Path(options["meta_info"]).read_text().splitlines()]
    assert [names[0][:7] for names in listed] == ["hr/0001"] * 4 + ["hr/0003"] * 4
    roots = [options[key] for key in ("dataroot_gt", "dataroot_lq") if key in options]
    for names in listed:
        assert all(Path(root, name).is_file() for root, name in zip(roots, names, strict=True))
