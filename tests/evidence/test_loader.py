import hashlib
import json
import shutil

import pytest

from imread_benchmark.api import load_runs
from imread_benchmark.evidence.bundle import make_bundle_id
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.report.page.render import render_page
from tests.paper.desk import Desk


def directories(lab):
    return sorted(lab.root.glob("runs/*"))


def causes(lab):
    return [invalid.cause for invalid in load_root(ArtifactRoot(lab.root)).invalid]


def status(lab):
    return lab.cli("campaign", "status", lab.root, "--json").json


def forge(directory, name, location, change):
    """Edit one value, then redo the hashes."""
    value = content = json.loads((directory / name).read_text())
    *parents, last = (int(key) if key.isdecimal() else key for key in location.split("."))
    for key in parents:
        value = value[key]
    value[last] = change(value[last]) if callable(change) else change
    (directory / name).write_text(json.dumps(content))
    marker = json.loads((directory / "COMMITTED.json").read_text())
    marker["files"][name] = hashlib.sha256((directory / name).read_bytes()).hexdigest()
    marker["bundle_id"] = make_bundle_id(marker["files"])
    (directory / "COMMITTED.json").write_text(json.dumps(marker))


def test_every_bad_bundle_is_listed_and_resume_sets_it_aside_and_runs_it_again(finished):
    flipped, incomplete, unmarked, _ = directories(finished)
    data = bytearray((flipped / "samples.json").read_bytes())
    data[40] ^= 1
    (flipped / "samples.json").write_bytes(data)
    (incomplete / "runtime.json").unlink()
    (unmarked / "COMMITTED.json").unlink()
    report = finished.cli("artifacts", "validate", finished.root, status=1).json
    assert (report["status"], report["bundle_count"]) == ("invalid", 1)
    assert report["invalid"] == [
        {"path": str(flipped), "cause": "samples.json: does not match its hash"},
        {"path": str(incomplete), "cause": "runtime.json: No such file or directory"},
        {"path": str(unmarked), "cause": "COMMITTED.json: No such file or directory"},
    ]
    assert finished.campaign().counts == (3, 1, 0)
    [kept] = finished.root.glob(f"quarantine/{flipped.name}*/samples.json")
    assert kept.read_bytes() == data
    assert finished.cli("artifacts", "validate", finished.root).json["bundle_count"] == 4


def test_litter_is_ignored_and_a_copy_is_never_counted_twice(finished):
    first = directories(finished)[0]
    shutil.copytree(first, first.with_name(f"{first.name} copy"))
    for folder in (first, first.parent, finished.root / "campaigns"):
        (folder / ".DS_Store").write_text("x")
        (folder / "._x.json").write_text("x")
        (folder / ".ipynb_checkpoints").mkdir()
    report = finished.cli("artifacts", "validate", finished.root).json
    assert (report["status"], report["bundle_count"]) == ("valid", 4)
    assert status(finished)["run_counts"]["done"] == 4
    assert finished.campaign().counts == (0, 4, 0)
    assert len(load_runs(finished.root)) == 4
    assert b"from 4 validated bundles" in render_page(load_root(ArtifactRoot(finished.root)))
    tables = Desk(finished, None).generate(claim_scope="decoder-capacity")
    assert len(tables.json("provenance.json")["bundle_ids"]) == 4


def test_a_bundle_cannot_stand_in_for_another_run(finished):
    first, second, *_ = directories(finished)
    shutil.copytree(first, second, dirs_exist_ok=True)
    assert causes(finished) == [f"it holds the run {first.name}, and must have that name"]


@pytest.mark.parametrize(
    ("name", "location", "change", "said"),
    [
        ("summary.json", "images_per_second", lambda v: v * 1.001, "do not follow"),
        ("summary.json", "cpu_seconds_per_image", 1e-9, "do not follow"),
        ("summary.json", "peak_memory_bytes", 1, "do not follow"),
        ("samples.json", "passes.0.turn_nanoseconds.0", lambda v: v + 1000, "do not follow"),
        ("samples.json", "passes.0.turn_nanoseconds", lambda v: [1] * len(v), "shorter than"),
        ("samples.json", "passes.0.turn_nanoseconds.0", 10**12, "do not fit"),
        ("samples.json", "passes.0.turn_nanoseconds.0", 0, "greater than 0"),
        ("samples.json", "passes.0.turn_items.0", lambda v: v + 1, "whole number"),
        ("samples.json", "passes.0.user_seconds", float("nan"), "finite"),
        ("samples.json", "passes", lambda v: v * 2, "2 passes, not 1"),
        ("run.json", "config.decoder", "opencv", "run key"),
        ("run.json", "dataset.workload_id", "other", "run key"),
        ("run.json", "measurement.schedule", "sequential", "run key"),
        ("run.json", "block", 7, "run key"),
        ("run.json", "platform.cpu", "Z80", "platform_id"),
        ("run.json", "environment.distributions.pillow", "1.0", "environment_id"),
        ("run.json", "schema_version", "3.0", "newer schema 3.0"),
        ("run.json", "kind", "result", "another tool"),
    ],
)
def test_an_edit_with_the_hashes_redone_is_invalid(finished, name, location, change, said):
    forge(directories(finished)[0], name, location, change)
    [cause] = causes(finished)
    assert said in cause


def test_a_field_from_a_later_release_is_tolerated(finished):
    forge(directories(finished)[0], "run.json", "config.later", 1)
    forge(directories(finished)[0], "summary.json", "later", 1)
    assert causes(finished) == []


def test_a_newer_bundle_is_left_where_it_is(finished):
    marker = directories(finished)[0] / "COMMITTED.json"
    marker.write_text('{"schema_version": "3.0"}')
    assert "upgrade imread-benchmark" in finished.campaign(status=1).stderr
    assert marker.exists()


def test_another_tools_bundle_is_called_that(finished):
    (finished.root / "runs/theirs").mkdir()
    (finished.root / "runs/theirs/COMMITTED.json").write_text('{"schema_version": "2.0"}')
    [cause] = causes(finished)
    assert "another tool's" in cause


def test_a_deleted_bundle_shows_as_a_hole(finished):
    gone = directories(finished)[0]
    shutil.rmtree(gone)
    report = status(finished)
    assert (report["complete"], report["run_counts"]["missing"]) == (False, 1)
    assert [hole["run_key"] for hole in report["campaigns"][0]["unfinished"]] == [gone.name]
    assert "1 of 2 blocks" in finished.cli("campaign", "status", finished.root).stdout
    assert finished.cli("artifacts", "validate", finished.root).json["missing_run_count"] == 1


@pytest.mark.parametrize("damage", ["missing", "reordered"])
def test_bundles_are_invalid_without_their_support_set_until_resume_restores_it(finished, damage):
    [path] = finished.root.glob("support/sets/*.json")
    content = json.loads(path.read_text())
    assert content["item_ids"][0] not in json.dumps(finished.bundles())
    content["item_ids"].reverse()
    path.unlink() if damage == "missing" else path.write_text(json.dumps(content))
    assert ["support set is missing or damaged" in cause for cause in causes(finished)] == [
        True
    ] * 4
    assert finished.campaign().counts == (0, 4, 0)


def test_a_campaign_record_with_a_run_taken_out_is_invalid(finished):
    [path] = finished.root.glob("campaigns/*.json")
    content = json.loads(path.read_text())
    content["runs"].pop()
    path.write_text(json.dumps(content))
    assert not status(finished)["complete"]
    assert finished.campaign().counts == (0, 4, 0)
    assert status(finished)["complete"]


def test_a_folder_without_bundles_does_not_pass_as_valid(lab):
    assert lab.cli("artifacts", "validate", ".", status=1).json["status"] == "empty"
    assert (
        "absent: no such directory" in lab.cli("artifacts", "validate", "absent", status=2).stderr
    )


@pytest.mark.parametrize("keeps_checksum", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        {"first_repetitions": 1},
        {"exclusions": [{"path": "a.jpg", "decoder": "pillow", "kind": "refused", "reason": ""}]},
    ],
)
def test_an_edited_campaign_record_is_invalid(finished, change, keeps_checksum):
    [path] = finished.root.glob("campaigns/*.json")
    record = json.loads(path.read_text()) | change
    path.write_text(
        json.dumps({k: v for k, v in record.items() if keeps_checksum or k != "checksum"})
    )
    [invalid] = finished.cli("artifacts", "validate", finished.root, status=1).json["invalid"]
    assert "it was edited" in invalid["cause"]
