"""`storage-supply`: its plans, its trial and its bundles."""

import mmap
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.datasets.conversion.campaign_layouts import LayoutBuilder, Side
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.layouts.layout import Resizing, Tiling, layouts
from imread_benchmark.measure.disks import bind_disks, why_not_cold
from imread_benchmark.plans.expansion import configurations, matrix_of
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.worker import page_cache
from imread_benchmark.worker.items import ContractError, Item, joined
from imread_benchmark.worker.pipeline_trial import PipelineTrial
from imread_benchmark.worker.under_test import DecoderUnderTest
from tests import images
from tests.bundles import invent
from tests.layouts import shelf
from tests.layouts.shelf import noise, png

_OF_JPEGS = {"workers": 0, "decoder": "simplejpeg"}


@pytest.fixture
def coolable(tmp_path):
    if cause := why_not_cold(tmp_path):
        pytest.skip(cause)


def plan(lab, decoders=("opencv",), workloads=None, **section):
    workloads = workloads or {"main": images.plain(), "lr": images.plain()}
    items = {key: [NewItem(n, None, d) for n, d in own.items()] for key, own in workloads.items()}
    package = build_package("test", items, lab.path / "data", {})
    content = {
        "repetitions": 1,
        "dataset": {"descriptor": str(package.path), "workload_id": "main"},
        "matrix": {"decoders": list(decoders), "protocols": {"storage-supply": section}},
        "measurement": {"minimum_timed_seconds": 0.02, "warmup_passes": 0, "schedule": "turns"},
    }
    (lab.path / "plan.yaml").write_text(yaml.safe_dump(content))
    return read_plan(lab.path / "plan.yaml")


def test_each_layout_meets_only_the_decoders_and_the_factors_that_apply(lab):
    both = [False, True]
    layouts = ["files", "npy", "lmdb", "Tiles-LMDB-raw"]
    read = plan(lab, ["simplejpeg", "opencv"], layouts=layouts, mmap=both, readahead=both)
    assert sorted(str(config).partition(", 0 workers")[0] for config in read.configurations) == [
        "storage-supply, npy",
        "storage-supply, npy mmap",
        "storage-supply, opencv, files",
        "storage-supply, opencv, lmdb",
        "storage-supply, opencv, lmdb readahead",
        "storage-supply, simplejpeg, files",
        "storage-supply, tiles-lmdb-raw",
        "storage-supply, tiles-lmdb-raw readahead",
    ]


def test_a_plan_comes_back_from_its_configurations(lab):
    read = plan(
        lab,
        ["pillow", "opencv"],
        layouts=["files", "tiles-npy", "lmdb"],
        tiles={"size": 64, "step": 32},
        mmap=True,
        crop=16,
        paired={"lr_workload": "lr", "scale": 2},
        cache=["cold", "warm"],
        disks=[None, "a, b", {"path": "/dev/shm", "cache": "warm"}],
        worker_profiles=[{"workers": [0, 2], "batch_size": 4}, {"workers": 1}],
    )
    assert len(read.configurations) == 5 * 5 * 3
    again = configurations(matrix_of(read.configurations))
    assert {each.choice for each in again} == {each.choice for each in read.configurations}


def test_a_plan_for_a_classifier_comes_back_from_its_configurations(lab):
    section = {"crop_mode": "resized", "shorter_side": [512, 800], "labelled": True}
    read = plan(lab, layouts=["files", "shards", "resized-jpeg"], **section)
    names = sorted(config.pipeline.name for config in read.configurations)
    assert names == ["files", "resized-jpeg 512", "resized-jpeg 800", "shards"]
    again = configurations(matrix_of(read.configurations))
    assert {each.choice for each in again} == {each.choice for each in read.configurations}


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"layouts": "lmbd"}, "did you mean 'lmdb'"),
        ({"layouts": "tiles", "crop_mode": "resized"}, "a resized crop is of a whole, single"),
        ({"layouts": "tiles", "crop": 500}, "does not fit in a tile"),
        ({"paired": {"lr_workload": "lr", "scale": 3}}, "multiples of 3"),
        ({"layouts": "npy", "paired": {"lr_workload": "lrs", "scale": 2}}, "did you mean 'lr'"),
        ({"layouts": "resized-jpeg"}, "write crop_mode: resized"),
        ({"layouts": "resized-webp", "crop_mode": "resized"}, "holds WebPs, which none"),
        ({"layouts": "shards", "paired": {"lr_workload": "lr", "scale": 2}}, "gives single images"),
        ({"layouts": "lmdb"}, "holds PNGs, which none of the decoders reads"),
        ({"layouts": "lmdb", "worker_profiles": _OF_JPEGS}, "the plan has no run"),
    ],
)
def test_a_plan_that_cannot_be_measured_is_refused_with_its_line(lab, section, message):
    with pytest.raises(InputError, match=rf"(?s)plan\.yaml:\d+: .*{message}"):
        plan(lab, ["simplejpeg"], **section)


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ({"layouts": ["files", "tiles-npy", "lmdb"], "mmap": True, "tiles": {"size": 256}}, []),
        ({"layouts": "lmdb"}, ["simplejpeg is never measured"]),
        ({"layouts": "files", "tiles": {"size": 256}}, ["tiles applies to none"]),
        ({"layouts": "files", "mmap": True, "readahead": True}, ["mmap app", "readahead app"]),
        (
            {"layouts": ["files", "lmdb"], "worker_profiles": _OF_JPEGS},
            ["pillow is never measured", "the layout lmdb is never measured"],
        ),
    ],
)
def test_what_a_plan_names_and_never_measures_is_said(lab, section, said):
    warnings = plan(lab, ["pillow", "simplejpeg"], **section).warnings
    assert all(words in warning for words, warning in zip(said, warnings, strict=True))


def test_the_kind_of_disk_is_in_the_configurations_id_and_not_in_the_plans(lab):
    read = plan(lab, layouts="files")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        bound = bind_disks(read, ArtifactRoot(Path(memory)))
    assert bound.configurations[0].medium == "tmpfs/memory"
    assert bound.configurations[0].config_id != read.configurations[0].config_id
    assert bound.identity.plan_id == read.identity.plan_id


def test_cold_on_tmpfs_is_refused_before_anything_runs(lab):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        plan(lab, cache="cold", disks=memory)
        error = lab.campaign(status=2).stderr
        assert not os.listdir(memory)
    assert "(tmpfs in memory) cannot be read cold: 100% of the data stays" in error
    assert not lab.bundles()


@pytest.mark.usefixtures("coolable")
def test_a_campaign_of_pairs_cold_and_warm(lab):
    low = {name: noise(n, 40, 50) for n, name in enumerate(["a", "b", "c", "lone", "odd"])}
    low["small"] = noise(9, 4, 50)
    hr = {f"{name}.png": png(shelf.enlarged(pixels, 2)) for name, pixels in low.items()}
    lr = {f"{name}x2.png": png(pixels) for name, pixels in low.items() if name != "lone"}
    (lab.path / "disk").mkdir()
    plan(
        lab,
        workloads={"main": hr, "lr": lr | {"oddx2.png": png(noise(0, 41, 50))}},
        layouts="tiles-lmdb-raw",
        tiles={"size": 60, "step": 40},
        readahead=[False, True],
        crop=16,
        paired={"lr_workload": "lr", "scale": 2},
        cache=["cold", "warm"],
        disks="disk",
        worker_profiles={"workers": 2},
    )
    output = lab.campaign()
    assert output.counts == (4, 0, 0)
    assert {path: each["reason"] for (path, _), each in output.excluded.items()} == {
        "lone.png": "has no LR in the workload lr",
        "odd.png": "HR is 100x80 and LR 50x41, which is not a scale of exactly 2",
        "small.png": "100x8 is smaller than the crop of 16",
    }
    assert not os.listdir(lab.path / "disk")
    assert len({bundle["run"]["layout"]["layout_id"] for bundle in lab.bundles()}) == 1
    for bundle in lab.bundles():
        run, [timed] = bundle["run"], bundle["samples"]["passes"]
        reading, samples = timed["reading"], sum(timed["turn_items"])
        assert (run["item_count"], run["layout"]["entry_count"]) == (3, 3 * 4)
        assert run["layout"]["bytes_on_disk"] > 12 * 3 * (60**2 + 30**2)
        assert len(run["turn_group"]) == 2
        assert len(reading["batch_wait_nanoseconds"]) == samples
        if run["config"]["settings"]["cache"] == "cold":
            assert (set(timed["turn_items"]), set(reading["resident_shares"])) == ({3}, {0})
            assert reading["read_bytes"] >= samples * 3 * 16 * 60  # the rows of each HR crop
        else:
            assert set(reading["resident_shares"]) == {1}
    again = lab.campaign()
    assert again.counts == (0, 4, 0)
    assert "building" not in again.stderr
    assert "% of files" in lab.cli("campaign", "status", lab.root).stdout


def builder(lab):
    workload = lab.package({"a.png": png(noise(0)), "b.jpg": images.jpeg()}).workload("main")
    return LayoutBuilder(
        [[Side(workload, entry, 0)] for entry in workload.entries], 1, 2, 2**30, Progress()
    )


def derived(lab, name, folder="built"):
    making = builder(lab)
    layout = layouts(Tiling(16, 16, keep_small=True))[name]
    if layout.resizing:
        layout = replace(layout, resizing=Resizing(16, layout.resizing.format, crop=8))
    made = making.build(layout, lab.path / folder)
    making.verify([made])
    return made


def trial(made, cache="warm", **settings):
    usual = {"layout": made.layout.name, "crop": 8, "crop_mode": "patch", "cache": cache}
    return PipelineTrial(
        DecoderUnderTest(load_adapter("pillow").target, None),
        [Item(c.key, b"", c.height, c.width, joined(c.checksums)) for *_, c in made.checks],
        0,
        settings=usual | {"workers": 0, "batch_size": 2} | settings,
        roots=[str(root) for root in made.roots],
    )


def turn(measured, count=2):
    measured.prepare(0, count)
    measured.begin_turn()
    measured.run()
    return measured.end_turn()["reading"]


@pytest.mark.parametrize("name", layouts(Tiling()))
def test_every_layout_is_verified_and_read_and_has_an_id_of_its_contents(lab, name):
    made = derived(lab, name)
    assert made.layout_id == derived(lab, name, "again").layout_id
    assert made.layout_id != derived(lab, "npy" if name == "files" else "files", "other").layout_id
    measured = trial(made)
    measured.validate()
    assert len(turn(measured, 7)["batch_wait_nanoseconds"]) == 3  # the last batch is not full


def test_a_layout_with_one_wrong_value_is_caught_when_built_and_in_the_run(lab):
    made = derived(lab, "tiles-npy")
    last = max(made.roots[0].iterdir())
    last.write_bytes((data := last.read_bytes())[:-1] + bytes([data[-1] ^ 1]))
    with pytest.raises(BenchmarkError, match=f"{last.name}: does not hold its source's pixels"):
        builder(lab).verify([made])
    with pytest.raises(ContractError, match="other pixels than its source's"):
        trial(made).validate()


@pytest.mark.usefixtures("coolable")
def test_a_turn_is_not_called_cold_while_its_pages_are_mapped_or_nothing_is_read(lab):
    made = derived(lab, "lmdb-raw")
    measured = trial(made, "cold", crop_mode="resized")
    assert turn(measured)["read_bytes"] >= 3 * (24 * 36 + 56 * 80)
    with pytest.raises(ContractError, match="stays in the page cache, so it is not cold"):
        turn(measured)  # it has not let go of the database
    measured.rest()
    assert turn(measured)["resident_shares"] == [0]
    with pytest.raises(ContractError, match="only 0 bytes came from the disk"):
        page_cache.check_was_read([], page_cache.Residency(0, 1), 0)


@pytest.mark.usefixtures("coolable")
def test_a_cold_turn_of_shards_reads_them_anew_and_not_from_its_shuffle_buffer(lab):
    made = derived(lab, "shards")
    measured = trial(made, "cold")
    for _ in range(2):
        assert turn(measured, 1)["read_bytes"] >= made.bytes_on_disk / 2
        measured.rest()


def test_another_picture_in_place_of_a_resized_copy_is_caught_in_the_run(lab):
    made = derived(lab, "resized-jpeg")
    last = max(made.roots[0].iterdir())
    last.write_bytes(images.jpeg(5, (made.checks[-1][0].width, 16)))
    with pytest.raises(ContractError, match="other pixels than its source's"):
        trial(made).validate()


@pytest.mark.usefixtures("coolable")
def test_residency_counts_the_pages_that_were_read(tmp_path):
    (path := tmp_path / "file").write_bytes(os.urandom(64 * mmap.PAGESIZE))
    assert page_cache.make_cold([path]).share == 0
    with path.open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        file.read(16 * mmap.PAGESIZE)
    assert page_cache.residency([path]).share == 0.25
    assert page_cache.make_warm([path]).share == 1


@pytest.mark.parametrize(
    ("cache", "change", "message"),
    [
        ("cold", {"read_bytes": 0}, "labelled cold, but a turn was not"),
        ("cold", {"resident_shares": [0] * 99 + [0.5]}, "labelled cold, but a turn was not"),
        ("warm", {"resident_shares": [0.5] * 100}, "labelled warm, but a turn was not"),
        ("warm", {"resident_shares": [1]}, "does not record the state of the page cache"),
        ("warm", {"batch_wait_nanoseconds": [10**15]}, "do not fit in the turns"),
    ],
)
def test_a_bundle_whose_label_its_samples_deny_is_invalid(lab, cache, change, message):
    invent(lab.root, plan(lab, layouts="files", cache=cache), lambda *_: 100)
    [bundle] = load_root(ArtifactRoot(lab.root)).bundles.values()
    [timed] = bundle.samples.passes
    timed = timed.model_copy(update={"reading": timed.reading.model_copy(update=change)})
    edited = replace(bundle, samples=bundle.samples.model_copy(update={"passes": [timed]}))
    assert message in next(edited.contradictions())


def test_layouts_are_published_against_the_plain_files_and_under_their_own_claim(lab):
    read = plan(lab, layouts=["files", "npy", "tiles"], cache=["warm", "cold"])
    read = replace(read, file=read.file.model_copy(update={"repetitions": 3}))
    rates = {"files": 100, "npy": 400, "tiles": 200}
    invent(lab.root, read, lambda config, block: rates[config.settings["layout"]] * (1 + block))
    spec = {"claim_scope": "storage-supply", "outputs": ["main", "appendix", "storage"]}
    spec["filters"] = {"config.settings.cache": "cold"}
    (lab.path / "spec.yaml").write_text(yaml.safe_dump(spec))
    publish = ("publish", "spec.yaml", "--artifact-root", lab.root, "--output-dir=out")
    lab.cli(*publish)
    main, storage = ((lab.path / f"out/table-{n}.md").read_text() for n in ("main", "storage"))
    assert "Speed relative to the plain files" in main
    assert "| npy | 4.00 (4.00 to 4.00) faster |" in main
    # Four samples at 400, 800 and 1,200 a second: 10, 5 and 3.33 ms.
    assert "| npy | 727 | 6.11 ± 3.47 | 25.0 (25.0 to 25.0) | 0.0505 | 0.0505 | 0.0950 |" in storage
    assert "cold cache" in storage
    assert "ext4 on an SSD" in main
    (lab.path / "spec.yaml").write_text(yaml.safe_dump(spec | {"claim_scope": "training"}))
    assert "supports only 'storage-supply'" in lab.cli(*publish, status=2).stderr
    page = Path(lab.cli("report", lab.root).stdout.strip()).read_text()
    assert page.count("<h2>Use npy</h2>") == 2  # one answer for each state of the cache
