"""Their files are safe, no process is left, and a script that goes wrong gets a clear message."""

import signal
import sys
import time

import pytest

from tests.lab import wait_until
from tests.script.scripts import profile


def python(code, *flags):
    return sys.executable, *flags, "-c", f"import os, pathlib, shutil, sys, time; {code}"


@pytest.fixture
def theirs(lab):
    (lab.path / "old").mkdir()
    (path := lab.path / "old/best.pt").write_text("weights")
    time.sleep(0.02)  # a file's time is that coarse
    return path


@pytest.mark.parametrize(
    ("code", "verb"),
    [
        ("open('old/best.pt', 'w')", "replace"),
        (
            "open('old/best.pt', 'a').close(); os.utime('old/best.pt'); open('old/best.pt', 'w')",
            "replace",
        ),
        ("pathlib.Path('new').write_text('x'); os.replace('new', 'old/best.pt')", "replace"),
        ("shutil.copy(sys.executable, 'old/best.pt')", "replace"),
        ("os.truncate('old/best.pt', 0)", "replace"),
        ("os.rename('old', 'archived')", "rename"),
        ("os.remove('old/best.pt')", "delete"),
        ("shutil.rmtree('old')", "delete"),
        ("import torch; torch.save({}, pathlib.Path('old/best.pt'))", "replace"),
    ],
)
def test_a_script_is_killed_before_it_harms_a_file_that_was_there(lab, theirs, code, verb):
    error = profile(lab, command=python(code), status=1).stderr
    assert f"{theirs}: the script was about to {verb} this file" in error
    assert theirs.read_text() == "weights"


def test_its_own_files_caches_and_logs_are_its_to_change_and_so_is_all_if_allowed(lab, theirs):
    (lab.path / "labels.cache").write_text("old")
    opened = [("labels.cache", "w"), ("old/best.pt", "a"), ("new", "w"), ("new", "w")]
    code = f"[open(*how).write('x') for how in {opened}]; os.remove('new')"
    assert "without making a DataLoader" in profile(lab, command=python(code), status=1).stderr
    profile(lab, "--allow-overwrite", command=python("os.remove('old/best.pt')"), status=1)
    assert not theirs.exists()


@pytest.mark.parametrize(
    ("command", "flags", "status", "said"),
    [
        (
            python("print('loading'); 1 / 0"),
            [],
            1,
            ["status 1", "| loading", "| ZeroDivisionError"],
        ),
        (python("print('asleep'); time.sleep(99)"), ["--timeout=2"], 1, ["--timeout", "| asleep"]),
        (python("", "-uI"), [], 2, ["-uI ignores PYTHONPATH"]),
        (("env", "PYTHONPATH=.", *python("import torch; time.sleep(99)")), [], 1, ["replaces"]),
        (("true",), [], 1, ["started no Python"]),
        (("train.py",), [], 2, ["train.py: no such program"]),
    ],
)
def test_a_script_that_cannot_be_profiled_gets_its_last_lines(lab, command, flags, status, said):
    error = profile(lab, *flags, command=command, status=status).stderr
    assert [text for text in said if text not in error] == []
    wait_until(lambda: not lab.survivors(), 10)


def test_the_environments_own_sitecustomize_still_runs(lab):
    (lab.path / "site").mkdir()
    (lab.path / "site/sitecustomize.py").write_text("MINE = 'it ran'")
    lab.variables["PYTHONPATH"] = str(lab.path / "site")
    code = "import sitecustomize; print(sitecustomize.MINE)"
    assert "| it ran" in profile(lab, command=python(code), status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_even_a_rank_in_a_session_of_its_own_and_no_handler_runs(lab, number):
    (lab.path / "rank.py").write_text(
        "import signal, time\n"
        "for number in (1, 2, 15): signal.signal(number, lambda *_: open('saved', 'w'))\n"
        "open('began', 'w'); time.sleep(99)"
    )
    code = "import subprocess; subprocess.run([sys.executable, 'rank.py'], start_new_session=True)"
    with lab.start("profile", "--", *python(code)) as process:
        wait_until((lab.path / "began").exists)
        process.send_signal(number)
        process.communicate(timeout=60)
    wait_until(lambda: not lab.survivors(), 10)
    assert not (lab.path / "saved").exists()
