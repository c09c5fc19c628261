"""`gate`, `doctor` and named environments, in real processes. Only a fourfold cost is asserted."""

import json
import math
import shutil

import numpy as np
import pytest
from scipy import stats

from imread_benchmark.api import load_runs
from imread_benchmark.cli.app import app
from imread_benchmark.core.errors import InputError
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.fleet.assignment import travelling_plan
from imread_benchmark.jobs import job
from imread_benchmark.measure.coordinator import Outcome
from imread_benchmark.plans.reader import read_plan
from tests.bundles import invent

_BLIND_PILLOW = """
from PIL import Image, ImageOps
real = Image.open
Image.open = lambda f, *a, **k: (
    ImageOps.invert(real(f)) if f.getvalue().endswith(b"marked") else real(f, *a, **k)
)
"""


@pytest.mark.hurried
def test_two_interpreters_take_turns_and_every_gate_starts_afresh(project):
    flags = ("images", "--decoder=mine:by_environment", "--output=artifacts", "--json")
    flags += ("--candidate-python=slow python", "--blocks=3", "--margin=5%")
    output = project.cli("gate", *flags, status=1)
    [result] = output.json["results"]
    assert (result["verdict"], result["paired"], result["blocks"]) == ("slower", True, 3)
    assert output.json["differences"] == ["distribution ballast: none to 2"]
    assert "| mine:by\\_environment | slower |" in (project.root / "summary.md").read_text()
    for run in (bundle["run"] for bundle in project.bundles()):
        is_candidate = run["config"]["decoder"].endswith("@candidate")
        assert ("ballast" in run["environment"]["distributions"]) == is_candidate
        assert len(run["turn_group"]) == 2
    assert len({run.environment_id for run in load_runs(project.root)}) == 2

    again = project.cli("gate", *flags, status=1)
    assert "auditing 3 decoders" in again.stderr
    assert "from the same file" in again.warnings["same-file"]
    assert len(project.bundles()) == 6 + 6


def test_fewer_files_other_pixels_and_a_broken_contract_fail_before_any_timing(project):
    names = [f"--decoder=mine:{name}" for name in ("Plain", "picky", "nudged", "bgr")]
    output = project.cli("gate", "images", *names, "--summary=pr.md", "--json", status=1)
    verdicts = [each["verdict"] for each in output.json["results"]]
    assert verdicts == ["fewer-files", "other-pixels", "failed"]
    assert "not &lt;b&gt;this&lt;/b&gt; \\| one" in (project.path / "pr.md").read_text()
    assert not list(project.path.rglob("COMMITTED.json"))


def test_wrong_pixels_in_place_of_a_refusal_fail(project):
    names = ("--decoder=mine:picky", "--decoder=mine:wrong_where_picky")
    [result] = project.cli("gate", "images", *names, "--json", status=1).json["results"]
    assert (result["verdict"], "baseline refuses" in result["cause"]) == ("other-pixels", True)


@pytest.mark.hurried
def test_no_pair_loses_a_file_to_anothers_refusal_and_what_was_not_timed_is_said(project):
    flags = ("--decoder=mine:Plain", "--decoder=mine:picky", "--candidate-python=slow python")
    output = project.cli("gate", "images", *flags, "--blocks=2", "--json", status=None)
    count = len(list((project.path / "images").rglob("*.jpg")))
    assert [each["item_count"] for each in output.json["results"]] == [count, count - 1]
    assert f"For mine:picky, 1 of {count} sampled files" in output.warnings["untimed-files"]


@pytest.mark.hurried
def test_sides_that_could_not_take_turns_are_said(project):
    project.install("twin", "spinning")
    flags = ("--decoder=twin", "--decoder=spinning", "--blocks=2", "--json")
    assert "no-turns" in project.cli("gate", "images", *flags, status=None).warnings


@pytest.mark.hurried
def test_pixels_may_be_allowed_to_differ_a_little(project):
    names = ("--decoder=mine:fourfold", "--decoder=mine:nudged")
    output = project.cli("gate", "images", *names, "--blocks=3", "--accept-other-pixels")
    assert "No regression" in output.stdout
    assert "faster" in output.stdout.splitlines()[4]


def test_another_environments_pillow_is_not_its_own_judge(project):
    (project.path / "extra/sitecustomize.py").write_text(_BLIND_PILLOW)
    flags = ("--candidate-python=slow python", "--accept-other-pixels", "--json")
    output = project.cli("gate", "images", *flags, status=1)
    [result] = output.json["results"]
    assert (result["verdict"], "fails on 1 file" in result["cause"]) == ("other-pixels", True)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--decoder=absent:decode", "run this in its folder, or install it into"),
        ("--decoder=mine.py:Plain", "as you would import it"),
        ("--candidate-python=/no/python", "give --candidate-python the interpreter itself"),
        ("--summary=images", "images: cannot hold the summary"),
        ("--margin=nan", "give a percentage"),
    ],
)
def test_bad_input_is_no_verdict(project, flag, message):
    assert message in project.cli("gate", "images", flag, status=2).stderr


@pytest.mark.hurried
def test_run_sets_pillow_against_another_environments(project):
    flags = ("--environment", "SIMD=slow python", "--decode-only", "--blocks=1", "--json")
    output = project.cli("run", "images", *flags, "--output=artifacts")
    assert {row["decoder"] for row in output.json["results"]} == {"pillow", "pillow@simd"}
    assert "Python of @simd" in (project.root / "report.html").read_text()
    [plan] = project.root.glob("plans/*.yaml")
    assert project.cli("campaign", "run", plan, "--artifact-root=artifacts").counts == (0, 2, 0)
    with pytest.raises(InputError, match="pillow@simd exists only on this machine"):
        travelling_plan(read_plan(plan))


def test_a_plan_must_give_each_environment_a_python(lab):
    lab.plan(["Pillow@Other"])
    with pytest.raises(InputError, match=r"pillow@other has no Python\n.*environments: "):
        read_plan(lab.path / "plan.yaml")
    lab.plan(["Pillow@Other"], environments={"OTHER": "env/bin/python"})
    found = read_plan(lab.path / "plan.yaml").file.environments
    assert found == {"other": str(lab.path / "env/bin/python")}
    with pytest.raises(InputError, match="cannot name an environment"):
        load_adapter("pillow@a b")


@pytest.mark.hurried
def test_the_doctor_names_what_is_set_and_measures_the_noise(project):
    project.variables |= {"OMP_NUM_THREADS": "3", "JSIMD_FORCENONE": "1"}
    found = project.cli("doctor", "images", "--blocks=2", "--json").json
    warned = {each["name"]: each["seen"] for each in found["checks"] if not each["ok"]}
    assert "OMP_NUM_THREADS=3" in warned["thread-variables"]
    assert warned["codec-simd"] == "JSIMD_FORCENONE limits libjpeg-turbo"
    noise = found["noise"]
    assert noise["caught_percent"] == pytest.approx(5 + 0.95 * noise["detectable_percent"])
    assert 0 < noise["detectable_percent"] <= noise["block_percent"]  # 0.995 of it, at ten blocks


@pytest.mark.parametrize(("noise", "blocks", "level"), [(0.001, 5, 0.99), (0.1, 10, 0.96)])
def test_a_default_gate_goes_on_from_its_look_only_without_a_verdict(
    lab, monkeypatch, capsys, noise, blocks, level
):
    def rate(config, block):
        return 100 * math.exp(noise * (-1) ** block * bool(config.environment))

    def campaign(plan, session, label, _):
        shutil.rmtree(session.root.runs, ignore_errors=True)
        record = invent(session.root.path, plan, rate, label=label)
        return Outcome(load_root(session.root), record, record, 0, [])

    monkeypatch.setattr(job, "run_campaign", campaign)
    app(["gate", str(lab.folder()), f"--output={lab.root}", "--json"], standalone_mode=False)
    [result] = json.loads(capsys.readouterr().out)["results"]
    logs = [noise * (-1) ** block for block in range(blocks)]
    expected = np.exp(stats.ttest_1samp(logs, 0).confidence_interval(level))
    assert (result["blocks"], result["interval"]) == (blocks, pytest.approx(expected, rel=1e-6))
