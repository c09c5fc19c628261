"""A gate's verdict is about the decoder: not about a signal, a pipe or an earlier gate."""

import json
import os
import signal
import time

import pytest

from tests import images
from tests.lab import wait_until

GATE = ("gate", "images", "--output=artifacts", "--blocks=2", "--decoder=mine:Plain")


def test_a_function_that_turns_black_after_its_validation_fails(project):
    [result] = project.cli(*GATE, "--decoder=mine:tiring", "--json", status=1).json["results"]
    assert result["verdict"] == "failed"
    assert "other pixels" in result["cause"]
    assert {each["run"]["config"]["decoder"] for each in project.bundles()} == {"mine:Plain"}


def stopped_for(project, seconds, words, role, call, whom):
    """Stop the coordinator, or the process that decodes, in the middle of a call."""
    (project.path / "stop-at").write_text(f"{role} {call}")
    with project.start(*words, "--decoder=mine:stopping", "--json") as process:
        try:
            wait_until((project.path / "pid").exists)
            pid = process.pid if whom == "coordinator" else int((project.path / "pid").read_text())
            os.kill(pid, signal.SIGSTOP)
            time.sleep(seconds)
            os.kill(pid, signal.SIGCONT)
            (project.path / "continued").touch()
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
    return json.loads(stdout), stderr


@pytest.mark.hurried
@pytest.mark.parametrize("whom", ["coordinator", "worker"])
def test_runs_that_a_stop_interrupted_are_taken_again(project, whom):
    answer, stderr = stopped_for(project, 0.2, GATE, "turn", 10, whom)
    assert answer["results"][0]["blocks"] == 2
    assert "taken again" in stderr
    interrupted = [each for each in project.attempts() if each["status"] == "interrupted"]
    assert [each["cause"][:8] for each in interrupted] == ["a signal"] * 2
    stopped = int((project.path / "pid").read_text())
    assert stopped not in {each["runtime"]["process"]["pid"] for each in project.bundles()}


@pytest.mark.hurried
def test_a_stop_of_a_loaders_worker_is_noticed_too(project):
    words = ("run", "images", "--output=artifacts", "--blocks=1", "--workers=1", "--batch-size=2")
    answer, stderr = stopped_for(project, 0.2, words, "child", 12, "worker")
    assert "taken again" in stderr
    assert answer["failures"] == []


@pytest.mark.parametrize("whom", ["coordinator", "worker"])
def test_a_stop_longer_than_the_timeout_is_no_hang(project, whom):
    words = ("dataset", "check", "images", "--timeout=2")
    assert stopped_for(project, 3, words, "auditor", 21, whom)[0]["findings"] == []


@pytest.mark.hurried
def test_the_status_is_the_verdicts_when_the_reader_has_left(project):
    flags = ("--decoder=mine:fourfold", "--margin=99")
    with project.start(*GATE, *flags) as process:
        process.stdout.close()
        process.stderr.close()
    outcome = (project.root / "summary.md").read_text().partition("\n")[0]
    assert (process.returncode, outcome) in ((0, "**No regression**"), (3, "**Inconclusive**"))


@pytest.mark.parametrize("mistake", ["--decoder=nope", "--margin=lots", "--blokcs=2"])
def test_a_gate_that_ends_in_an_error_leaves_no_earlier_verdict(project, mistake):
    project.cli(*GATE, "--decoder=mine:bgr", status=1)
    assert "Regression" in (summary := project.root / "summary.md").read_text()
    project.cli(*GATE, mistake, status=2)
    assert summary.read_text().startswith("**No verdict**")
    project.cli(*GATE, "--decoder=mine:bgr", status=1)


def test_a_summary_of_the_users_own_is_replaced_only_when_it_is_named(project):
    (own := project.path / "summary.md").write_text("**Notes**\n\nMine.")
    here = ("gate", "images", "--output=.", "--decoder=pillow", "--decoder=mine:bgr")
    assert "summary.md: was not written by this" in project.cli(*here, status=2).stderr
    project.cli(*here, "--margin=lots", status=2)
    project.cli(*here, "--summary=other.md", status=1)
    assert own.read_text() == "**Notes**\n\nMine."
    project.cli(*here, "--summary=summary.md", status=1)
    assert "Regression" in own.read_text()


@pytest.mark.hurried
def test_a_function_that_reads_only_webp_is_gated_on_webp(project):
    files = {f"{n}.webp": images.encode(images.picture(n), "WEBP") for n in range(3)}
    images.write_folder(project.path / "webp", files)
    flags = ("--decoder=pillow", "--decoder=mine:webp_only", "--blocks=2", "--json")
    [result] = project.cli("gate", "webp", *flags, status=None).json["results"]
    assert (result["item_count"], result["baseline_native_codec"]) == (3, None)
