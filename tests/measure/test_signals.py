import signal

import pytest

from tests import images
from tests.lab import wait_until

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]


def stop_when_hung(lab, number, words=None, advice="run the same command again to resume"):
    lab.variables["HANG_FLAG"] = str(lab.path / "flag")
    (lab.path / "flag").unlink(missing_ok=True)
    with lab.start(*words or lab.campaign_arguments()) as coordinator:
        try:
            wait_until((lab.path / "flag").exists)
            children = len(lab.survivors()) - 1
            coordinator.send_signal(number)
            _, stderr = coordinator.communicate(timeout=60)
        finally:
            coordinator.kill()
    wait_until(lambda: not lab.survivors(), 10)
    assert "Traceback" not in stderr
    if number != signal.SIGKILL:
        assert coordinator.returncode == 130, number
        assert advice in stderr
        assert "running" not in {attempt["status"] for attempt in lab.attempts()}
    return children, stderr


def test_a_signal_during_an_audit_ends_the_whole_tree(lab):
    lab.install("hanging")
    lab.plan(["hanging"], images.plain() | {"bad.jpg": images.poisoned()})
    for number in SIGNALS:
        assert stop_when_hung(lab, number)[0] >= 1, number
    lab.plan(["pillow"])
    lab.campaign()
    tries = [each["status"] for each in lab.attempts() if each["subject"] == "audit of hanging"]
    assert tries == ["interrupted"] * len(SIGNALS)


def test_a_signal_during_a_run_ends_hung_loader_workers_too(lab):
    """Each start resumes what the signal before it has stopped."""
    lab.install("late_hang")
    lab.plan(["late_hang"], loader={"worker_profiles": [{"workers": 2}]})
    for number in SIGNALS:
        children, stderr = stop_when_hung(lab, number)
        assert children >= 3, number
        assert number == signal.SIGKILL or "0 of 1 runs" in stderr
    lab.variables["CURED"] = "yes"
    assert lab.campaign().counts == (1, 0, 0)
    tries = [each["status"] for each in lab.attempts() if "loader" in each["subject"]]
    assert sorted(tries) == ["completed", *["interrupted"] * len(SIGNALS)]


@pytest.mark.parametrize(
    ("adapter", "words", "advice"),
    [
        pytest.param(
            "late_hang",
            ["run", "--decode-only", "--fresh"],
            "without --fresh to resume",
            marks=pytest.mark.fresh,
        ),
        ("hanging", ["gate"], "a new gate starts afresh"),
        ("misbehaving:hanging_function", ["run"], "the next call starts again"),
    ],
)
def test_an_interrupted_job_says_what_the_next_call_will_do(lab, adapter, words, advice):
    lab.install(adapter if ":" not in adapter else "picky")
    folder = lab.folder(images.plain() | {"bad.jpg": images.poisoned()})
    stop_when_hung(lab, signal.SIGTERM, [*words, folder, f"--decoder={adapter}"], advice)
