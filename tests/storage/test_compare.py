"""`storage compare`. Its choices are tested on invented rates, and one call is real."""

import html
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from imread_benchmark.cli.app import app
from imread_benchmark.core.errors import InputError
from imread_benchmark.environments.disk import Disk
from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.jobs import crop_sample, job
from imread_benchmark.measure import session
from imread_benchmark.measure.coordinator import Outcome
from imread_benchmark.measure.disks import why_not_cold
from imread_benchmark.storage import choice, design
from tests import images
from tests.bundles import invent
from tests.datasets.sharded import write_parquet, write_shard
from tests.lab import Output
from tests.layouts import shelf
from tests.layouts.shelf import noise, png
from tests.storage.test_trainer_file import BASICSR

RATES = {"files": 10, "lmdb": 10, "npy": 300, "lmdb-raw": 2000}
RATES |= {"tiles": 100, "tiles-lmdb": 100, "tiles-npy": 600, "tiles-lmdb-raw": 2020}
RATES |= {"shards": 10, "parquet": 10, "resized-jpeg": 50, "resized-webp": 20, "resized-npy": 3000}


@pytest.fixture(scope="module")
def environment():
    return session.capture_environment()


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys, environment):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(session, "capture_environment", lambda *_: environment)

    def call(*arguments, rates=RATES, as_json=True, faster_disk="", excluded=(), psnr=40, blocks=2):
        def campaign(plan, own_bench, *_):
            def rate(config, block):
                settings = config.settings
                gain = 2 if settings.get("mmap") or settings.get("disk") == faster_disk else 1
                return rates[config.settings["layout"]] * gain * (1 + block / 10) / 100

            def size(config):
                recipe = config.on_disk.stored_as
                return 2**20 * (3 if recipe.tiling else 1) * (1 + recipe.container.pre_decoded)

            record = invent(
                own_bench.root.path, plan, rate, size=size, excluded=excluded, psnr=psnr
            )
            return Outcome(load_root(own_bench.root), record, record, 0, [])

        monkeypatch.setattr(job, "run_campaign", campaign)
        capsys.readouterr()
        flags = [f"--blocks={blocks}", *["--json"] * as_json]
        app(["storage", "compare", *map(str, arguments), *flags], standalone_mode=False)
        return Output(*capsys.readouterr())

    return call


def large(folder="photos", count=8):
    flat = {f"{n}.png": png(np.full((600, 800, 3), n, np.uint8)) for n in range(count)}
    return images.write_folder(Path(folder), flat)


def apply(recommendation, convert):
    """Do what was printed, and return the first batch."""
    for command in recommendation["commands"]:
        convert(*shlex.split(command)[2:])
    exec(recommendation["python"], scope := {})
    return next(iter(scope["loader"]))


@pytest.mark.hurried
def test_a_real_call_with_a_trainers_file(lab):
    shelf.pairs(lab.path / "data", count=8, size=(96, 128))
    (lab.path / "train.yml").write_text(BASICSR.replace("worker_per_gpu: 3", "worker_per_gpu: 0"))
    before = {path: path.read_bytes() for path in lab.path.glob("data/*/*")}
    call = ("storage", "compare", "--options=train.yml", "--layout=lmdb-raw", "--blocks=1")
    output = lab.cli(*call, "--json")
    raw, files = sorted(output.json["results"], key=lambda row: row["is_baseline"])
    assert (files["layout"], files["percent_of_files"], raw["layout"]) == ("files", 100, "lmdb-raw")
    wanted = {"crop": 96, "scale": 4, "workers": 0, "batch_size": 16, "cache": "warm"}
    assert raw["settings"].items() >= wanted.items()
    loops = [row["loop_seconds"]["mean"] for row in (raw, files)]
    assert raw["percent_of_files"] == pytest.approx(100 * loops[0] / loops[1])
    assert raw["td_seconds"]["mean"] == pytest.approx(2 * loops[0], rel=0.5)  # 16 samples, not 8
    assert raw["projected_bytes_on_disk"] == raw["bytes_on_disk"] > 8 * 3 * 96 * 128
    assert output.json["recommendation"]["audience"] == "for BasicSR"
    assert before == {path: path.read_bytes() for path in lab.path.glob("data/*/*")}
    assert "Speed against the plain files" in Path(output.json["report"]).read_text()
    assert "2 from an earlier call" in lab.cli(*call).stdout


def test_of_a_tie_the_smaller_is_recommended_and_what_is_printed_works(compare, convert):
    output = compare(large("it's $(here)"), "--workers=0").json
    assert len(output["results"]) == 10
    best, theirs = output["recommendation"], output["alternative"]
    assert (best["name"], best["option_lines"]) == ("lmdb-raw", [])
    assert [each["settings"]["layout"] for each in best["tied_with"]] == ["tiles-lmdb-raw"]
    assert "200x (200 to 200) the rate of the plain files" in best["summary"]
    assert (theirs["name"], theirs["audience"]) == ("tiles-npy", "for traiNNer")  # it maps nothing
    assert apply(best, convert).shape == apply(theirs, convert).shape == (8, 128, 128, 3)
    assert len(os.listdir(yaml.safe_load(theirs["option_lines"][0])["dataroot_HR"])) == 8 * 6
    page = Path(output["report"]).read_text()
    assert "<h2>Use tiles-npy for traiNNer</h2>" in page
    assert "--encoding raw" in page


def test_basicsr_gets_a_layout_that_it_reads_under_its_own_keys(compare, convert):
    shelf.pairs(Path("data"), size=(600, 800))
    Path("train.yml").write_text(BASICSR)
    rates = RATES | {"tiles-lmdb": 150}
    best = compare("--options=train.yml", "--workers=0", rates=rates).json["recommendation"]
    assert yaml.safe_load("\n".join(best["option_lines"])) == {
        "dataroot_gt": os.path.abspath("data/hr_tiles.lmdb"),
        "dataroot_lq": os.path.abspath("data/lr_tiles.lmdb"),
        "io_backend": {"type": "lmdb"},
        "filename_tmpl": "{}",
    }
    batch = apply(best, convert)
    assert np.array_equal(batch["hr"][0], shelf.enlarged(batch["lr"][0], 4))


def test_a_trainer_is_told_that_the_figure_is_our_readers(compare):
    shelf.pairs(Path("data"), size=(128, 128))
    Path("train.yml").write_text(BASICSR)
    said = "That figure is our reader's. BasicSR's own may gain far less: `profile` measures it."
    output = compare("--options=train.yml").json
    assert said in output["recommendation"]["summary"]
    assert "our reader's" not in output["alternative"]["summary"]
    assert said in html.unescape(Path(output["report"]).read_text())
    assert said in " ".join(
        compare("--options=train.yml", "--output=b", as_json=False).stdout.split()
    )


def test_several_roots_are_one_dataset_and_never_a_list_of_lmdbs(compare, convert):
    roots = [str(large(name, 2)) for name in ("a/hr", "b/hr")]
    Path("t.json").write_text(json.dumps({"datasets": {"train": {"dataroot_HR": roots}}}))
    output = compare("--options=t.json", "--workers=0", rates=RATES | {"lmdb": 9000}).json
    assert (output["sample"]["found_files"], output["recommendation"]["name"]) == (4, "tiles-npy")
    [line] = output["recommendation"]["option_lines"]
    assert len(json.loads(f"{{{line[:-1]}}}")["dataroot_HR"]) == 2
    assert len(apply(output["alternative"], convert)) == 4


def test_no_conversion_is_recommended_for_a_gain_within_the_margin(compare):
    rates = dict.fromkeys(RATES, 104) | {"files": 100, "npy": 50, "tiles-npy": 50}
    output = compare(large(), rates=rates).json
    best = output["recommendation"]
    assert (best["layout"], best["commands"], output["alternative"]) == ("files", [], None)


def test_sizes_are_projected_and_what_will_not_fit_is_not_recommended(compare, monkeypatch):
    monkeypatch.setattr(choice, "free_bytes", lambda _: 7 * 2**20)
    output = compare(large(), "--sample=2", rates=RATES | {"lmdb": 20})
    [raw] = [row for row in output.json["results"] if row["name"] == "lmdb-raw"]
    assert (raw["projected_bytes_on_disk"], raw["projected_conversion_seconds"]) == (8 * 2**20, 8)
    assert output.json["recommendation"]["name"] == "lmdb"
    assert "lmdb-raw" in output.warnings["no-room"]


def test_data_beyond_the_memory_is_measured_cold_or_warned_of(compare, monkeypatch, tmp_path):
    small = replace(Resources.capture(), memory=3 * 2**20)
    monkeypatch.setattr(Resources, "capture", lambda: small)
    call = (large(), "--layout=lmdb-raw")
    assert (
        "will not see these warm rates"
        in compare(*call, "--cache=warm").warnings["outgrows-memory"]
    )
    output = compare(*call)
    assert "chose-cold" in output.warnings
    caches = {row["cache"] for row in output.json["results"]}
    assert caches == {"warm" if why_not_cold(tmp_path) else "cold"}


def test_two_disks_are_compared_and_memory_is_labelled_warm(compare, tmp_path):
    Path("disk").mkdir()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        call = (large(), "--disk=disk", "--disk", memory, "--layout=tiles", "--cache=cold")
        output, table = (
            compare(*call),
            compare(*call, "--output=b", "--verbose", as_json=False).stdout,
        )
    caches = {(row["disk"]["path"], row["cache"]) for row in output.json["results"]}
    here = "warm" if why_not_cold(tmp_path) else "cold"
    assert caches == {(memory, "warm"), (os.path.realpath("disk"), here)}
    assert "cannot be read cold" in output.warnings["not-cold"]
    assert [each["verdict"] for each in output.json["disk_comparisons"]] == ["equivalent"] * 2
    assert "Disk against disk" in table


def test_the_files_are_copied_to_a_faster_disk_but_not_to_an_equal_one(compare, tmp_path):
    Path("disk").mkdir()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        if os.stat(memory).st_dev == tmp_path.stat().st_dev:
            pytest.skip("the temporary folder is in memory too")
        call = (large(), "--disk=disk", "--disk", memory, "--layout=files", "--workers=0")
        assert compare(*call).json["recommendation"]["commands"] == []
        best = compare(*call, "--output=b", faster_disk=memory).json["recommendation"]
        subprocess.run(best["commands"][0], shell=True, check=True)
        assert best["option_lines"] == [f'dataroot_HR: "{memory}/photos"']
        assert len(os.listdir(f"{memory}/photos")) == 8


def test_a_real_disk_that_cannot_be_cold_is_not_held_against_a_cold_one(compare, monkeypatch):
    monkeypatch.setattr(design, "why_not_cold", lambda path: "it has a cache" * (path.name == "b"))
    monkeypatch.setattr(design, "describe_disk", lambda _: Disk(filesystem="zfs", kind="ssd"))
    output = compare(large("a"), "--disk", large("b"), "--disk", large("c"), "--layout=files")
    assert [row["cache"] for row in output.json["results"]] == ["warm", "warm"]


def test_a_cold_sample_grows_to_fill_the_batches_or_says_that_it_does_not(compare, monkeypatch):
    monkeypatch.setattr(design, "why_not_cold", lambda _: None)
    monkeypatch.setattr(crop_sample, "DEFAULT_PIXELS", 1)
    call = (large(count=20), "--cache=cold", "--layout=files", "--workers=2", "--batch-size=6")
    assert compare(*call).json["sample"]["sampled_files"] == 12
    assert (
        "smaller than the 6 asked for" in compare(*call, "--sample=8").warnings["partial-batches"]
    )


def test_an_archive_is_never_given_as_a_root(compare):
    archive = shutil.make_archive("photos", "zip", large())
    best = compare(archive, "--layout=files").json["recommendation"]
    assert (best["option_lines"], best["python"]) == ([], None)


def test_images_that_cannot_be_used_are_named_and_the_command_skips_them(compare, convert):
    hr, lr = shelf.pairs(Path(), count=3, size=(128, 128))
    (lr / "0002x4.png").unlink()
    images.write_folder(
        Path(), {"hr/s.png": png(noise(0, 8, 8)), "lr/sx4.png": png(noise(0, 2, 2))}
    )
    output = compare(hr, "--paired-with", lr)
    assert {path: each["reason"] for (path, _), each in output.excluded.items()} == {
        "hr/0002.png": "has no LR in lr",
        "hr/s.png": "8x8 is smaller than the crop of 128",
    }
    assert not any("tiles" in row["layout"] for row in output.json["results"])
    [command] = output.json["recommendation"]["commands"]
    assert convert(*shlex.split(command)[2:])["item_count"] == 3


def test_an_npy_folder_is_a_source_and_a_classifier_gets_no_tiles(compare, convert):
    convert("npy", large())
    output = compare("photos_npy", "--resized", "--workers=0")
    assert "pre-decoded-source" in output.warnings
    assert not any("tiles" in row["layout"] for row in output.json["results"])
    assert apply(output.json["recommendation"], convert).shape == (8, 224, 224, 3)


def test_with_no_path_it_is_the_fifty_pair_exercise(compare):
    [files] = [row for row in compare().json["results"] if row["is_baseline"]]
    wanted = {"crop": 128, "scale": 1, "workers": 0, "batch_size": 1}
    assert (files["item_count"], files["settings"].items() >= wanted.items()) == (50, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hr", "--crop=50"], "64x48 is smaller than the crop of 50"),
        (["hr", "--paired-with=lr", "--scale=2", "--crop=8"], "not a scale of exactly 2"),
        (["hr", "--paired-with=lr", "--crop=6"], "a multiple of the scale, 4"),
        (["hr", "--scale=4"], "are for pairs"),
        (["hr", "--crop=8", "--layout=resized-jpeg"], "give --resized"),
        (["hr", "--crop=8", "--layout=parquet"], "only for a PATH that is stored so"),
        (["hr", "--crop=8", "--paired-with=lr", "--layout=shards"], "holds no pairs"),
        (["hr", "--disk=unmounted"], "unmounted: no such directory"),
        (["hr", "--output=hr/results"], "lies inside the source"),
        (["hr", "--cache=hot"], "--cache hot: unknown"),
        (["--paired-with=lr"], "has no PATH"),
    ],
)
def test_a_call_that_cannot_be_measured_is_refused(compare, arguments, message):
    hr, _ = shelf.pairs(Path())
    with pytest.raises(InputError, match=message):
        compare(*arguments)
    assert len(os.listdir(hr)) == 3


def test_where_the_reader_gets_a_file_wrong_the_page_and_the_answer_warn_alike(compare):
    wrong = Exclusion(path="0.png", decoder="opencv", kind="wrong-pixels", reason="differs")
    output = compare(large(), excluded=[wrong])
    page = Path(output.json["report"]).read_text()
    assert output.json["recommendation"]
    assert "No answer" not in page
    assert page.count(output.warnings["reader-fails"]) == 3  # headline, study and warnings


@pytest.mark.parametrize("layout", ["files", "npy", "lmdb", "lmdb-raw"])
def test_the_module_gives_our_datasets_batches_with_nothing_of_ours(compare, convert, layout):
    hr, lr = shelf.pairs(Path(), size=(160, 160))
    rates = dict.fromkeys(RATES, 10) | {layout: 1000}
    call = (hr, f"--paired-with={lr}", "--workers=0")
    best = compare(*call, rates=rates).json["recommendation"]
    printed = compare(*call, "--output=again", rates=rates, as_json=False).stdout
    assert f"copy {os.path.abspath('again/layout_loader.py')}" in printed
    assert Path(best["module"]).read_text() == best["standalone_python"]
    assert not re.search(r"^\s*(from|import) imread_b", best["standalone_python"], re.MULTILINE)
    exec(best["standalone_python"], module := {})
    batches = []
    for first in (lambda: apply(best, convert), lambda: next(iter(module["make_loader"]()))):
        random.seed(0)
        torch.manual_seed(0)
        batches.append(first())
    assert all(torch.equal(batches[0][side], batches[1][side]) for side in ("hr", "lr"))


@pytest.mark.parametrize(("side", "crop", "tile"), [(700, 512, 1024), (300, 160, 512)])
def test_tiles_are_never_smaller_than_what_the_trainer_cuts_first(compare, side, crop, tile):
    images.write_folder(Path("hr"), {"a.png": png(np.zeros((side, side, 3), np.uint8))})
    lines = [
        "scale = 4",
        "[datasets.train]",
        'type = "otf"',
        'dataroot_gt = "hr"',
        "patch_size = 40",
    ]
    Path("t.toml").write_text("\n".join(lines))
    best = compare("--options=t.toml", "--layout=tiles").json["recommendation"]
    assert (best["settings"]["crop"], best["settings"]["tile_size"]) == (crop, tile)
    assert (best["audience"], best["option_lines"][0][:15]) == ("for neosr", 'dataroot_gt = "')


def test_no_folder_is_made_inside_the_dataset(compare, monkeypatch):
    monkeypatch.chdir(large())
    output = compare(".", "--layout=npy")
    assert output.json["artifact_root"] in output.stderr
    assert len(os.listdir()) == 8


def classes(folder="pets"):
    """Smooth pictures: dark cats, then bright dogs."""
    files = {
        f"{name}/{n}.jpg": images.encode(images.picture(n, (192, 128)).point(shade), quality=95)
        for name, shade in (("cat", lambda v: v // 4), ("dog", lambda v: 192 + v // 4))
        for n in range(4)
    }
    return images.write_folder(Path(folder), files)


@pytest.mark.hurried
def test_a_real_call_for_a_classifier(lab):
    column = [(file.read_bytes(), None) for file in sorted(classes(lab.path / "pets").glob("*/*"))]
    path = write_parquet(lab.path / "pets.parquet", [0] * 4 + [1] * 4, image=column)
    chosen = ("--layout=resized-npy", "--layout=shards", "--workers=2", "--blocks=1")
    output = lab.cli("storage", "compare", path, "--resized", "--crop=32", *chosen, "--json").json
    rows = {row["name"]: row for row in output["results"]}
    files, shards, raw = rows["files"], rows["shards"], rows["resized-npy 32 mmap"]
    assert rows["parquet"]["conversion_seconds"] is None
    assert all(row["settings"]["labelled"] for row in rows.values())
    assert (files["psnr_db"], shards["psnr_db"], shards["shuffle"]) == (None, None, "buffer")
    assert (raw["lossy"], 35 < raw["psnr_db"] < 60) == (True, True)
    assert 8 * 32 * 48 * 3 < raw["bytes_on_disk"] <= 8 * 8192
    assert output["recommendation"]["layout"] in ("parquet", "shards")
    assert f"[{raw['psnr_db']:.1f} dB]" in Path(output["report"]).read_text()


def test_a_lossy_layout_is_advised_beside_the_lossless_one_and_both_work(compare, convert):
    call = (classes(), "--resized", "--crop=32", "--workers=0")
    output = compare(*call).json
    best, lossy = output["recommendation"], output["lossy_alternative"]
    assert (best["name"], output["alternative"]["name"]) == ("lmdb-raw", "npy")
    assert lossy["name"] == "resized-npy 32 mmap"
    assert "PSNR of 40.0 dB" in lossy["summary"]
    for advice in (best, lossy):
        batch, labels = apply(advice, convert)
        assert batch.shape == (8, 32, 32, 3)
        assert labels.tolist() == [int(image.min() > 128) for image in batch]
    assert np.load("pets_32_npy/cat/0.npy").shape == (32, 48, 3)
    page = Path(output["report"]).read_text()
    assert 0 < page.index("Use lmdb-raw") < page.index("Use resized-npy 32 mmap if the pixels")
    printed = compare(*call, "--output=b", as_json=False).stdout
    assert printed.count("\n") <= 30
    assert re.search(r"resized-npy 32 mmap .* 40.0 dB .* 1 epoch", printed)
    assert "--shorter-side 32 && imread-benchmark dataset npy" in printed


def test_one_block_proves_no_gain_so_nothing_is_repaid_and_no_lossy_copy_is_offered(compare):
    output = compare(classes(), "--resized", "--crop=32", "--workers=0", blocks=1).json
    assert output["lossy_alternative"] is None
    assert {row["epochs_to_repay"] for row in output["results"]} == {None}


def test_shards_that_are_advised_are_built_by_their_command_and_keep_the_classes(compare, convert):
    call = (classes(), "--resized", "--layout=shards", "--workers=0")
    best = compare(*call, rates=RATES | {"shards": 20}).json["recommendation"]
    batch, labels = apply(best, convert)
    assert (best["layout"], sorted(labels.tolist())) == ("shards", [0] * 4 + [1] * 4)
    assert labels.tolist() == [int(image.min() > 128) for image in batch]


def test_a_build_is_repaid_by_the_time_that_each_epoch_saves(compare):
    rates = RATES | {"files": 1000, "npy": 1250, "shards": 900}
    call = ("--resized", "--layout=npy", "--layout=shards")
    rows = {row["name"]: row for row in compare(classes(), *call, rates=rates).json["results"]}
    saved = 8 / rows["files"]["images_per_second"] - 8 / rows["npy"]["images_per_second"]
    assert rows["npy"]["epochs_to_repay"] == pytest.approx(2 / saved)
    assert rows["shards"]["epochs_to_repay"] is rows["files"]["epochs_to_repay"] is None


@pytest.mark.parametrize(("psnr", "rate"), [(34.9, 3000), (40, 4)])
def test_a_copy_under_35_db_or_without_a_gain_is_not_advised(compare, psnr, rate):
    call = (classes(), "--resized", "--crop=32", "--layout=resized-npy")
    output = compare(*call, psnr=psnr, rates=RATES | {"resized-npy": rate}).json
    assert (output["recommendation"]["layout"], output["lossy_alternative"]) == ("files", None)
    assert ("No resized copy keeps 35 dB" in output["recommendation"]["summary"]) == (psnr < 35)
    assert "Use resized" not in Path(output["report"]).read_text()


def test_without_the_jobs_note_the_page_still_puts_the_lossless_layout_first(compare):
    output = compare(classes(), "--resized", "--crop=32", "--layout=resized-webp").json
    shutil.rmtree(Path(output["artifact_root"], "jobs"))
    app(["report", output["artifact_root"]], standalone_mode=False)
    headlines = re.findall("<h2>(Use .*?)</h2>", Path(output["report"]).read_text())
    assert headlines == ["Use files", "Use resized-webp 32 if the pixels may change"]


def test_images_that_are_no_larger_than_the_crop_get_no_resized_copy(compare):
    layouts = {row["layout"] for row in compare(classes(), "--resized").json["results"]}
    assert layouts == {"files", "npy", "lmdb", "lmdb-raw", "shards"}


def split_dataset(kind):
    """The same pets for training, in two files, beside a test split that must not be read."""
    files = sorted(classes().glob("*/*"))
    for name, part in (("train-0", files[::2]), ("train-1", files[1::2]), ("test-0", files[:1])):
        labels = [int(file.parent.name == "dog") for file in part]
        if kind == "parquet":
            column = [(file.read_bytes(), None) for file in part]
            write_parquet(Path(f"data/{name}.parquet"), labels, ["cat", "dog"], image=column)
        else:
            samples = [{"jpg": f.read_bytes(), "cls": n} for f, n in zip(part, labels, strict=True)]
            write_shard(Path(f"data/{name}.tar"), dict(enumerate(samples)))


@pytest.mark.parametrize(
    ("kind", "path"),
    [("parquet", ["data", "--split=train"]), ("shards", ["data/train-{0..1}.tar"])],
)
def test_shards_or_parquet_stay_unless_a_layout_beats_them(compare, convert, kind, path):
    split_dataset(kind)
    rates = dict.fromkeys(RATES, 40) | {"files": 200, kind: 100, "resized-jpeg": 300}
    output = compare(*path, "--resized", "--crop=32", "--workers=0", rates=rates).json
    best, lossy = output["recommendation"], output["lossy_alternative"]
    assert (best["layout"], best["commands"], lossy["layout"]) == (kind, [], "resized-jpeg")
    assert ("split='train'" if path[1:] else "train-{0..1}.tar") in best["python"]
    assert "a buffer of 1,000 images" in best["summary"]
    assert f"3.00x (3.00 to 3.00) that of {kind}" in lossy["summary"]
    rows = {row["layout"]: row for row in output["results"]}
    assert rows[kind]["conversion_seconds"] is None
    saved = 8 / rows[kind]["images_per_second"] - 8 / rows["resized-jpeg"]["images_per_second"]
    assert rows["resized-jpeg"]["epochs_to_repay"] == pytest.approx(2 / saved)
    exec(best["standalone_python"], module := {})
    for batch, labels in (apply(best, convert), apply(lossy, convert), *module["make_loader"]()):
        assert labels.tolist() == [int(image.min() > 128) for image in batch]
        assert sorted(labels.tolist()) == [0] * 4 + [1] * 4
