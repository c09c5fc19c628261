"""`start: fork`: each run is still a process of its own, and a parent only imports."""

import json

import pytest

from imread_benchmark.core.errors import InputError
from imread_benchmark.measure import preflight
from imread_benchmark.plans.reader import read_plan
from tests import images

FORK = {"start": "fork"}


def traces(lab):
    return [json.loads(path.read_text()) for path in lab.path.glob("trace-*")]


@pytest.mark.fresh
def test_torch_is_imported_once_and_never_for_a_run_that_does_not_need_it(lab):
    lab.install("telling", "telling_with_torch")
    lab.variables["TRACE"] = str(lab.path / "trace")
    turns = {"schedule": "turns"}
    lab.plan(["telling", "telling_with_torch"], repetitions=3, measurement=turns, execution=FORK)
    assert lab.campaign().counts == (6, 0, 0)
    runs = {bundle["runtime"]["process"]["pid"]: bundle["run"] for bundle in lab.bundles()}
    assert {run["start"] for run in runs.values()} == {"fork"}
    assert sorted(runs) == sorted(trace["pid"] for trace in traces(lab))
    for decoder, has_torch, parents in (("telling", False, 3), ("telling_with_torch", True, 1)):
        seen = [t for t in traces(lab) if runs[t["pid"]]["config"]["decoder"] == decoder]
        assert {trace["has_torch"] for trace in seen} == {has_torch}
        assert len({trace["parent"] for trace in seen}) == parents
    assert not lab.survivors()


def test_a_plan_that_forks_is_another_plan_and_one_that_says_exec_is_the_old_one(lab):
    def plan_id(**top):
        lab.plan(**top)
        return read_plan(lab.path / "plan.yaml").identity.plan_id

    assert plan_id() == plan_id(execution={"start": "exec"}) != plan_id(execution=FORK)
    lab.campaign()
    lab.plan()
    assert lab.campaign().counts == (1, 0, 0)
    assert sorted(bundle["run"]["start"] for bundle in lab.bundles()) == ["exec", "fork"]


@pytest.mark.parametrize(
    ("adapter", "cause"),
    [("late_crash", "died of SIGSEGV"), ("late_hang", "timed out"), ("late_error", "not for me")],
)
def test_a_fork_that_fails_is_named_with_its_cause_and_the_others_go_on(lab, adapter, cause):
    lab.install(adapter)
    execution = FORK | {"run_timeout_seconds": 2 if adapter == "late_hang" else 60}
    lab.plan(["pillow", adapter], measurement={"schedule": "turns"}, execution=execution)
    output = lab.campaign(status=1)
    [failure] = output.json["failures"]
    assert (output.counts, failure["decoder"]) == ((1, 0, 1), adapter)
    assert cause in failure["cause"]
    assert not lab.survivors()


@pytest.mark.fresh
def test_an_import_that_kills_a_parent_sets_only_that_decoder_aside(lab):
    lab.install("telling_with_torch")
    (lab.path / "site/torch.py").write_text("import os; os.abort()")
    flags = ("--decoder=telling_with_torch", "--decode-only", "--blocks=1", "--json")
    answer = lab.cli("run", lab.folder(images.plain()), *flags, status=1).json
    assert "died of SIGABRT while it was imported" in answer["set_aside"][0]["reason"]
    assert answer["recommendation"]["decoder"] == "pillow"


def test_where_forks_are_unsafe_the_plan_is_refused(lab, monkeypatch):
    monkeypatch.setattr(preflight, "CAN_FORK", False)
    lab.plan(execution=FORK)
    with pytest.raises(InputError, match="start: fork needs Linux"):
        preflight.Preflight(*[None] * 5).check(read_plan(lab.path / "plan.yaml"))
