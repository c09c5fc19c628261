import shutil
from pathlib import Path

import pytest

from imread_benchmark.plans.reader import read_plan
from tests.bundles import invent

SWEEP = {"worker_profiles": [{"workers": [0, 2, 4, 8], "prefetch_factor": 1, "batch_size": 2}]}
DECODERS = {"pillow": {}, "opencv": {"threads": ["default", 1]}, "simplejpeg": {}, "skimage": {}}


def follow_up(lab, *flags, plan="plan.yaml", **options):
    places = ("--artifact-root", lab.root, "--output-dir=next")
    return lab.cli("plan", "follow-up", plan, *places, *flags, **options)


def peaking(**peaks):
    """A cell is named like `opencv` or `opencv1`. By default it peaks at 4 workers."""

    def rate(config, _block):
        peak = peaks.get(f"{config.decoder}{config.threads or ''}", 4)
        return 1000 - 10 * abs(config.workers - peak)

    return rate


def matrix(entry):
    plan = read_plan(Path(entry["path"]))
    return {(c.decoder, c.threads, c.workers) for c in plan.configurations}


def cells(workers, *names):
    return {(decoder, threads, count) for decoder, threads in names for count in workers}


@pytest.fixture
def first(lab):
    lab.plan(DECODERS, loader=SWEEP, repetitions=3)
    return read_plan(lab.path / "plan.yaml")


def test_a_cell_that_peaks_at_8_gets_12_beside_8_and_pillow_on_the_same_set(lab, first):
    rate = peaking(opencv1=8, simplejpeg=8, skimage=0)
    record = invent(lab.root, first, rate, items=lambda _: 3)
    [entry] = follow_up(lab).json["plans"]
    assert matrix(entry) == cells((8, 12), ("pillow", None), ("opencv", 1), ("simplejpeg", None))
    stage = read_plan(Path(entry["path"]))
    assert stage.file.measurement.support_set_id == record.runs[0].support_set_id
    assert {c.config_id for c in stage.configurations if c.workers == 8} <= {
        c.config_id for c in first.configurations
    }
    assert (entry["run_count"], entry["complete"]) == (3 * 2 * 3, False)


def test_16_needs_five_percent_in_the_mean_and_no_lost_block(lab, first):
    invent(lab.root, first, peaking(opencv=8, opencv1=8, simplejpeg=8, skimage=8))
    [twelve] = follow_up(lab).json["plans"]
    at_12 = {
        "pillow": (90, 90, 90),
        "opencv": (104.9, 104.9, 104.9),
        "opencv1": (105.1, 105.1, 105.1),
        "simplejpeg": (150, 150, 99.9),
        "skimage": (120, 100, 100),
    }

    def rate(config, block):
        return (
            at_12[f"{config.decoder}{config.threads or ''}"][block] if config.workers > 8 else 100
        )

    invent(lab.root, read_plan(Path(twelve["path"])), rate)
    again, sixteen = follow_up(lab).json["plans"]
    assert again == twelve | {"complete": True}
    assert matrix(sixteen) == cells((12, 16), ("pillow", None), ("opencv", 1), ("skimage", None))
    assert follow_up(lab, plan=twelve["path"]).json["plans"] == [sixteen]
    invent(lab.root, read_plan(Path(sixteen["path"])), lambda config, _: 10 * config.workers)
    output = follow_up(lab)
    assert [entry["complete"] for entry in output.json["plans"]] == [True, True]
    assert "nothing more to run" in output.stderr


def test_platforms_are_never_pooled(lab, first):
    invent(lab.root, first, peaking(opencv=8), machine="a")
    invent(lab.root, first, peaking(skimage=8), machine="b")
    invent(lab.root, first, peaking(), machine="c")
    found = {e["machine_type"]: e["cells"] for e in follow_up(lab).json["plans"]}
    assert found == {
        "a": [{"decoder": "opencv", "threads": "default"}],
        "b": [{"decoder": "skimage", "threads": "default"}],
    }


def test_operational_sets_give_a_plan_each(lab):
    lab.plan(DECODERS, loader=SWEEP, measurement={"support_policy": "operational"})
    plan, rate = read_plan(lab.path / "plan.yaml"), peaking(simplejpeg=8, skimage=8)
    invent(lab.root, plan, rate, items=lambda config: 2 if config.decoder == "skimage" else 4)
    assert sorted(e["cells"][0]["decoder"] for e in follow_up(lab).json["plans"]) == [
        "simplejpeg",
        "skimage",
    ]


def test_nothing_is_derived_from_a_sweep_with_a_hole(lab, first):
    lab.root.mkdir()
    assert "records no campaign" in follow_up(lab, status=2).stderr
    rate = peaking(opencv=8, skimage=8)
    hole = ("skimage", 2, 1)
    invent(lab.root, first, lambda c, b: (c.decoder, c.workers, b) != hole and rate(c, b))
    assert "lacks 1 loader run" in follow_up(lab, status=1).stderr
    output = follow_up(lab, "--allow-incomplete")
    assert output.json["plans"][0]["cells"] == [{"decoder": "opencv", "threads": "default"}]
    assert "skimage" in output.json["warnings"][0]


def test_a_plan_without_a_sweep_is_refused(finished):
    assert "has no worker sweep" in follow_up(finished, status=2).stderr


def test_a_stage_runs_on_another_machine_with_the_set_from_the_store(lab):
    lab.plan(loader={"worker_profiles": [{"workers": [4, 8]}]})
    record = invent(
        lab.root, read_plan(lab.path / "plan.yaml"), peaking(pillow=8), items=lambda _: 3
    )
    [entry] = follow_up(lab).json["plans"]
    lab.plan(measurement={"support_set_id": record.runs[0].support_set_id})
    lab.campaign("--remote-store=store")
    shutil.rmtree(lab.root)
    flags = ("--artifact-root", lab.root, "--remote-store=store")
    assert lab.cli("campaign", "run", entry["path"], *flags).counts == (2, 0, 0)
    assert {(len(b["runtime"]["workers"]), b["run"]["item_count"]) for b in lab.bundles()} == {
        (8, 3),
        (12, 3),
    }


def test_pillow_does_not_go_on_just_because_it_was_there_as_the_baseline(lab, first):
    invent(lab.root, first, peaking(opencv=8))
    [twelve] = follow_up(lab).json["plans"]
    gains = {"pillow": 2, "opencv": 1}
    invent(lab.root, read_plan(Path(twelve["path"])), lambda c, _: gains[c.decoder] ** c.workers)
    assert len(follow_up(lab).json["plans"]) == 1
