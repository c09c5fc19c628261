import itertools
import math
import os
import subprocess
import sys

import pytest

from imread_benchmark.cli.app import app
from imread_benchmark.measure import turns as turns_module
from imread_benchmark.measure.turns import LEAD_IN_SHARE, TURN_SECONDS
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.worker import cores, usage
from tests import images

TURNS = {"schedule": "turns"}


def test_one_process_works_at_a_time_on_the_same_items_in_a_changing_order(lab):
    lab.install("traced", "traced_too")
    lab.variables["TRACE"] = str(lab.path / "trace")
    measurement = TURNS | {"minimum_timed_seconds": 0.3}
    lab.plan(["traced", "traced_too"], images.plain(7), measurement=measurement)
    lab.campaign()
    one, other = lab.bundles()
    turns = one["samples"]["passes"][0]["turn_items"]
    assert turns == other["samples"]["passes"][0]["turn_items"]
    assert len(turns) > 10
    # Or work that recurs every few items could always fall off the clock.
    assert len(set(turns[:-1])) > 1
    assert one["run"]["turn_group"] == [one["run"]["run_key"], other["run"]["run_key"]]
    lines = [list(map(int, line.split())) for line in (lab.path / "trace").read_text().splitlines()]
    fastest = min(bundle["samples"]["calibration"]["seconds_per_item"] for bundle in (one, other))
    turns = [count + math.ceil(LEAD_IN_SHARE * TURN_SECONDS / fastest) for count in turns]
    again = {}  # how often a pause of this machine made a process repeat a turn
    for bundle in (one, other):
        for retake in bundle["samples"]["passes"][0]["retakes"]:
            again[retake["turn"], bundle["runtime"]["process"]["pid"]] = 1
    del lines[-2 * 7 :]  # each process checks the pixels again
    timed = lines[-2 * sum(turns) - sum(turns[turn] for turn, _ in again) :]
    assert all(before[3] <= after[2] for before, after in itertools.pairwise(timed))
    leaders = set()
    for turn, count in enumerate(turns):
        both = []
        for _ in range(2):
            timed = timed[count * again.get((turn, timed[0][0]), 0) :]
            both, timed = [*both, timed[:count]], timed[count:]
        first, second = both
        assert [size for _, size, *_ in first] == [size for _, size, *_ in second]
        assert len({pid for pid, *_ in first}) == len({pid for pid, *_ in second}) == 1
        leaders.add(first[0][0])
    assert len(leaders) == 2


@pytest.mark.parametrize(("schedule", "seconds"), [("turns", 1), ("frozen", 10)])
def test_a_turn_that_outlasts_the_pass_does_not_cut_it_and_makes_another_plan(
    lab, schedule, seconds
):
    def plan_id(**more):
        measurement = {"schedule": schedule, "minimum_timed_seconds": 0.1, **more}
        lab.plan(["pillow", "simplejpeg"], images.plain(7), measurement=measurement)
        return read_plan(lab.path / "plan.yaml").identity.plan_id

    assert plan_id() != plan_id(turn_seconds=seconds)
    assert lab.campaign().counts == (2, 0, 0)
    for bundle in lab.bundles():
        [timed] = bundle["samples"]["passes"]
        assert {count % 7 for count in timed["turn_items"]} == {0}
        assert timed.get("frozen_turns", 1) == 1


def test_a_turn_that_met_a_pause_of_the_machine_is_taken_again_once(lab, monkeypatch):
    # Read before and after each first try: 30 ms are stolen in the first, 100 in the third.
    readings = itertools.chain([0, 0.03, 0.03, 0.03, 0.03], itertools.repeat(0.13))
    monkeypatch.setattr(turns_module, "stolen_seconds", lambda: [0, next(readings)])
    measurement = TURNS | {"minimum_timed_seconds": 0.1}
    lab.plan(["pillow", "simplejpeg"], measurement=measurement, repeats=200)
    monkeypatch.chdir(lab.path)
    app(list(map(str, lab.campaign_arguments())), standalone_mode=False)
    one, other = (bundle["samples"]["passes"][0] for bundle in lab.bundles())
    assert [retake["turn"] for retake in one["retakes"] + other["retakes"]] == [1]
    assert one["turn_items"] == other["turn_items"]
    for bundle in lab.bundles():
        counted = sum(bundle["samples"]["passes"][0]["turn_nanoseconds"])
        assert bundle["summary"]["timed_seconds"] == pytest.approx(counted / 1e9)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="Linux alone has affinities")
def test_a_process_goes_to_the_last_turns_core_and_is_not_left_pinned(monkeypatch):
    def watched(pid, mask):
        restrict(pid, mask)
        visited.append(cores.current_core())

    allowed, restrict, visited = os.sched_getaffinity(0), os.sched_setaffinity, []
    monkeypatch.setattr(os, "sched_setaffinity", watched)
    for core in allowed:
        cores.move_to(core)
    assert visited[::2] == list(allowed)
    assert os.sched_getaffinity(0) == allowed


def test_with_workers_a_turn_is_a_whole_pass_and_nothing_is_fetched_off_the_clock(lab):
    lab.install("traced", "traced_too")
    lab.variables["TRACE"] = str(lab.path / "trace")
    loader = {"worker_profiles": [{"workers": 1, "batch_size": 2}]}
    measurement = TURNS | {"timed_passes_per_run": 3}
    lab.plan(["traced", "traced_too"], loader=loader, measurement=measurement)
    lab.campaign()
    turns = {
        bundle["runtime"]["workers"][0]["pid"]: [
            count for each in bundle["samples"]["passes"] for count in each["turn_items"]
        ]
        for bundle in lab.bundles()
    }
    assert [{count % 4 for count in counts} for counts in turns.values()] == [{0}, {0}]
    pids = [int(line.split()[0]) for line in (lab.path / "trace").read_text().splitlines()]
    del pids[-2 * 4 :]  # each process checks the pixels again
    while any(turns.values()):  # from the end: each turn's decodes, unbroken and no more
        count = turns[pids[-1]].pop()
        assert len(set(pids[-count:])) == 1
        del pids[-count:]


def test_a_process_that_spins_while_it_waits_is_measured_alone(lab):
    lab.install("spinning")
    lab.plan(["pillow", "simplejpeg", "spinning"], measurement=TURNS)
    assert "no-turns" in lab.campaign().warnings
    sizes = {b["run"]["config"]["decoder"]: len(b["run"]["turn_group"]) for b in lab.bundles()}
    assert sizes == {"pillow": 2, "simplejpeg": 2, "spinning": 1}
    assert "deferred" in {attempt["status"] for attempt in lab.attempts()}


_STARVED = """
import hashlib, threading
from imread_benchmark.worker import usage

usage._LONGEST_SPIN_SECONDS, frozen = 0.2, usage.tree_usage()
usage.tree_usage = lambda: frozen
assert usage.settle()
threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha1", b"", b"", 10**9), daemon=True).start()
assert not usage.settle()
"""


@pytest.mark.skipif(not usage.SEES_WHOLE_TREE, reason="it reads /proc")
def test_a_spinning_thread_that_gets_no_cpu_time_is_not_taken_for_idle():
    assert subprocess.run([sys.executable, "-c", _STARVED], check=False).returncode == 0
