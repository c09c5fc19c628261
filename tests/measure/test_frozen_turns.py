"""`schedule: frozen`: loaders flow without end, and signals hand out the turns."""

import itertools
import json
import os
import signal
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil
import pytest

from imread_benchmark.environments.resources import Resources
from imread_benchmark.jobs.plan_parts import quickest
from imread_benchmark.plans.reader import read_plan
from tests import images
from tests.lab import wait_until

FROZEN = {"schedule": "frozen", "minimum_timed_seconds": 0.3}
LOADER = {"worker_profiles": [{"workers": [0, 2], "batch_size": 2}]}


def test_the_runs_work_in_turn_and_each_clock_holds_only_its_own_time(lab):
    lab.install("stamped", "stamped_too")
    lab.variables["TRACE"] = str(lab.path / "trace")
    lab.plan(["stamped", "stamped_too"], images.plain(7), loader=LOADER, measurement=FROZEN)
    assert lab.campaign().counts == (4, 0, 0)
    stamps = [line.split() for line in (lab.path / "trace").read_text().splitlines()]
    groups = [group for group, _ in itertools.groupby(group for group, _ in stamps)]
    assert len(groups) > 4 * 10
    for bundle in lab.bundles():
        [timed] = bundle["samples"]["passes"]
        [count], [nanoseconds] = timed["turn_items"], timed["turn_nanoseconds"]
        assert (count % 7, bundle["run"]["config"]["method_version"]) == (0, 2)
        [phase] = [each for each in bundle["events"]["phases"] if each["name"] == "timed"]
        # Its clock ran for its own turns, of 20 ms or more, and not for those of the other three.
        assert 0.3e9 <= nanoseconds < 0.6 * (phase["end_nanoseconds"] - phase["start_nanoseconds"])
        assert timed["frozen_turns"] > 1
        # Each decode keeps a core busy for 2 ms, so no clock may show more than this.
        workers = max(bundle["run"]["config"]["settings"]["workers"], 1)
        assert count - 4 * 2 * workers <= workers * nanoseconds / 2e6
    assert not lab.survivors()


def test_what_would_go_on_while_stopped_keeps_whole_passes_and_its_old_method(lab):
    profiles = [{"workers": 1, "persistent_workers": persists} for persists in (True, False)]
    measurement = FROZEN | {"minimum_timed_seconds": 0.02}
    lab.plan(loader={"worker_profiles": profiles}, measurement=measurement)
    lab.campaign()
    seen = {
        config["settings"]["persistent_workers"]: (config["method_version"], "frozen_turns" in one)
        for bundle in lab.bundles()
        for config, [one] in [(bundle["run"]["config"], bundle["samples"]["passes"])]
    }
    assert seen == {True: (2, True), False: (1, False)}


@pytest.mark.parametrize(
    ("decoder", "workers", "schedule"),
    [("pillow", 2, "frozen"), ("pillow", 3, "turns"), ("json:loads", 2, "turns")],
)
def test_a_job_freezes_only_its_own_decoders_and_within_the_quota(lab, decoder, workers, schedule):
    loader = {"worker_profiles": [{"workers": workers}]}
    lab.plan([decoder], loader=loader, measurement={"schedule": "turns"})
    resources = replace(Resources.capture(), cpus=tuple(range(8)), cpu_quota=2)
    file = read_plan(lab.path / "plan.yaml").file
    assert quickest(file, resources, forks=True, frozen_seconds=1).measurement.schedule == schedule


@pytest.mark.parametrize(
    ("adapter", "cause"), [("late_crash", "SIGSEGV"), ("late_hang", "timed out")]
)
def test_a_run_that_dies_or_hangs_in_its_turn_fails_alone(lab, adapter, cause):
    lab.install(adapter)
    loader, execution = {"worker_profiles": [{"workers": 0}]}, {"run_timeout_seconds": 4}
    lab.plan(
        ["pillow", adapter],
        loader=loader,
        measurement=FROZEN,
        execution=execution | {"start": "fork"},
    )
    output = lab.campaign(status=1)
    assert output.counts == (1, 0, 1)
    assert cause in output.json["failures"][0]["cause"]
    assert not lab.survivors()


def count_in(lab, status):
    count = 0
    for process in lab.survivors():
        with suppress(psutil.NoSuchProcess):
            count += process.status() == status
    return count


@contextmanager
def frozen_campaign(lab, start):
    """Yields the coordinator, while a loader and its workers are stopped."""
    measurement, loader = FROZEN | {"minimum_timed_seconds": 1}, {"worker_profiles": {"workers": 2}}
    lab.plan(
        ["pillow", "simplejpeg"], loader=loader, measurement=measurement, execution={"start": start}
    )
    with lab.start(*lab.campaign_arguments(), process_group=0) as coordinator:
        try:
            wait_until(lambda: count_in(lab, psutil.STATUS_STOPPED) >= 3)
            yield coordinator
        finally:
            coordinator.kill()


@pytest.mark.parametrize("start", ["exec", "fork"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_leaves_no_process_stopped_or_running_and_the_campaign_resumes(lab, start, number):
    """An executed run's parent is the tests' server here, so the kernel wakes no group for us."""
    with frozen_campaign(lab, start) as coordinator:
        os.killpg(coordinator.pid, number)
        coordinator.communicate(timeout=60)
    assert coordinator.returncode == {signal.SIGKILL: -9, signal.SIGINT: 130}[number]
    wait_until(lambda: not lab.survivors(), 10)
    assert lab.campaign().counts == (2, 0, 0)


@pytest.mark.fresh
def test_after_ctrl_z_everything_comes_to_rest_and_fg_takes_the_runs_again(lab):
    with frozen_campaign(lab, "fork") as coordinator:
        os.killpg(coordinator.pid, signal.SIGTSTP)
        calm = (not count_in(lab, psutil.STATUS_RUNNING) for _ in itertools.count())
        wait_until(lambda: all(itertools.islice(calm, 10)))
        os.killpg(coordinator.pid, signal.SIGCONT)
        stdout, stderr = coordinator.communicate(timeout=120)
    assert json.loads(stdout)["complete"]
    assert "taken again" in stderr
