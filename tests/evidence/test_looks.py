"""Looks that are fixed beforehand: who is dropped, what the intervals are, and what is missing."""

import random
import shutil

import numpy as np
import pytest
from scipy import stats

from imread_benchmark.api import BenchmarkError, compare, load_runs
from imread_benchmark.evidence.looks import is_clear_loser
from tests.paper.desk import Desk
from tests.simulated_run import simulated_run

DROPPING = {"check_timed_pixels": True, "looks": [3], "drop_losers": True}


def by_block(*rates):
    return dict(enumerate(rates))


def test_a_loser_needs_two_rivals_that_are_each_clearly_faster_at_a_look():
    slow, fast, unsure = by_block(50, 51, 49), by_block(100, 100, 100), by_block(100, 60, 140)
    assert stats.ttest_rel(np.log([50, 51, 49]), np.log([100, 60, 140])).pvalue > 0.01
    assert is_clear_loser(slow, [fast, fast | {3: 1}], [3, 5])
    assert not is_clear_loser(slow, [fast, unsure], [3, 5])
    assert not is_clear_loser(slow, [fast, fast], [2, 5])
    assert not is_clear_loser(slow, [fast, {0: 100, 1: 100, 3: 100}], [3])
    assert not is_clear_loser({0: 50, 1: 51, 3: 49}, [fast | {3: 100}] * 2, [3])


@pytest.mark.parametrize("gain_of_workers", [1, 1.6])
def test_among_identical_decoders_a_change_is_seldom_advised(gain_of_workers):
    draw, speeds = random.Random(1), dict.fromkeys(["pillow", *"abcdef"], 100)
    advice = [simulated_run(draw, speeds, 0.03, gain_of_workers)[0] for _ in range(300)]
    assert sum(name != "pillow" for name in advice) <= 0.05 * 300


def test_a_real_gain_is_found_and_the_clear_losers_are_dropped():
    draw, speeds = random.Random(2), {"pillow": 100, "best": 135, "near": 128, "slow": 60}
    calls = [simulated_run(draw, speeds, 0.02) for _ in range(100)]
    assert sum(advice in ("best", "near") for advice, _ in calls) >= 95
    assert all("best" in kept and "slow" not in kept for _, kept in calls)


def test_a_dropped_run_is_not_a_missing_one(lab):
    lab.install("twin", "very_sleepy")
    lab.plan(["pillow", "twin", "very_sleepy"], repetitions=4, measurement=DROPPING)
    assert lab.campaign().counts == (11, 0, 0)
    assert lab.campaign().counts == (0, 11, 0)
    status = lab.cli("campaign", "status", lab.root, "--json").json
    assert (status["complete"], status["run_counts"]["dropped"]) == (True, 1)
    rows = {row["decoder"]: row for row in status["campaigns"][0]["results"]}
    assert [name for name, row in rows.items() if row["dropped"]] == ["very_sleepy"]
    assert "very_sleepy, dropped after 3" in lab.cli("campaign", "status", lab.root).stdout
    assert lab.cli("artifacts", "validate", lab.root).json["missing_run_count"] == 0

    runs = load_runs(lab.root)
    of = {name: [run for run in runs if run.decoder == name] for name in rows}
    assert {run.decoder for run in runs if run.dropped} == {"very_sleepy"}
    for name, blocks, level in (("very_sleepy", 3, 0.99), ("twin", 4, 0.96)):
        logs = ([np.log(run.images_per_second) for run in of[n][:blocks]] for n in (name, "pillow"))
        expected = np.exp(stats.ttest_rel(*logs).confidence_interval(level))
        assert rows[name]["interval"] == pytest.approx(expected)
        assert compare(of[name], of["pillow"]).interval == pytest.approx(expected)

    lab.cli("report", lab.root)
    page = (lab.root / "report.html").read_text()
    assert ("dropped after 3 blocks" in page, "Runs are missing" in page) == (True, False)
    table = Desk(lab, None).generate(claim_scope="decoder-capacity").text("table-main.md")
    assert ("Clear losers were dropped" in table, "runs are missing" in table) == (True, False)

    shutil.rmtree(lab.root / "runs" / of["twin"][3].run_key)
    with pytest.raises(BenchmarkError, match="1 planned run without a bundle"):
        load_runs(lab.root)


def test_losers_cannot_be_dropped_without_looks(lab):
    lab.plan(measurement={"drop_losers": True})
    assert "add looks: [3, 5]" in lab.campaign(status=2).stderr
