"""What `profile`, `train compare` and plans with `fix:` stored while a fix rewrote a Compose."""

import json
import tarfile

import pytest

from imread_benchmark.api import load_runs
from imread_benchmark.plans.reader import read_plan
from tests.lab import PROJECT

FROZEN = PROJECT / "tests/frozen/fixes"
HEADLINES = {
    "profile": ["waits for data 99% of the time", "1.45x (1.06 to 2.00) as fast", "(1.63x)"],
    "train": ["input pipeline 96% (88 to 99) of the time", "decode + buffers + resize + fuse"],
}


@pytest.mark.parametrize("command", HEADLINES)
def test_a_stored_root_opens_whole_and_gives_its_answer_again(lab, command):
    with tarfile.open(FROZEN / f"{command}.tar.xz") as archive:
        archive.extractall(lab.root, filter="data")
    runs = load_runs(lab.root)
    assert lab.cli("artifacts", "validate", lab.root).json["bundle_count"] == len(runs) > 30
    campaigns = lab.cli("campaign", "status", lab.root, "--json").json["campaigns"]
    rates = [row["images_per_second"] for one in campaigns for row in one["results"]]
    stored = json.loads((FROZEN / "results.json").read_text())[command]
    assert sorted(rates) == pytest.approx(sorted(row["images_per_second"] for row in stored))
    plans = {read_plan(path).identity.plan_id for path in lab.root.glob("plans/*")}
    assert plans == {run.plan_id for run in runs}
    lab.cli("report", lab.root)
    page = (lab.root / "report.html").read_text()
    assert [said for said in HEADLINES[command] if said not in page] == []


def test_a_plan_with_a_fix_keeps_its_ids():
    plan, stored = read_plan(FROZEN / "plan.yaml"), (FROZEN / "expanded.json").read_text()
    assert plan.identity.plan_id == json.loads(stored)["plan_id"]
    ids = [run["config_id"] for run in json.loads(stored)["runs"]]
    assert [slot.config.config_id for slot in plan.expand()] == ids
