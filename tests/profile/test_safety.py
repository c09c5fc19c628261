"""Their files are safe, no process is left, and a script that goes wrong gets a clear message."""

import contextlib
import os
import signal
import sqlite3
import sys
import tempfile
import uuid
import zipfile
from pathlib import Path

import pytest

from tests.forked import PROGRAM
from tests.lab import wait_until
from tests.profile.disk import snapshot
from tests.profile.scripts import profile, write

pytestmark = pytest.mark.hurried


def python(code, *flags):
    return sys.executable, *flags, "-c", f"import os, pathlib, shutil, sys, time; {code}"


SAVING = """
import cv2, sqlite3, zipfile
from safetensors.torch import save_file

table = np.memmap("runs/table", mode="r+")
database = sqlite3.connect("runs/log.db", isolation_level=None)
database.execute("pragma journal_mode=wal")
with zipfile.ZipFile("runs/samples.zip", "a") as archive, open("runs/log.csv", "a") as log:
    for number, (batch, _) in enumerate(DataLoader(Plain(), 200, num_workers=1)):
        step(batch)
        archive.writestr(f"{number}.bin", os.urandom(20_000))
        print(number, file=log, flush=True)
        table[:] = 7
        database.execute(f"create table t{number} (x)")
        save_file({"batch": batch}, "runs/model.safetensors")
        torch.save(batch, "runs/no_cache/last.pt")
        cv2.imwrite("runs/sample.png", np.zeros((4, 4), np.uint8))
        os.system(f"rm -rf runs/step-*; mkdir runs/step-{number}; date > runs/step-{number}/state")
"""


@pytest.fixture
def runs(lab):
    old = (
        "table",
        "log.csv",
        "model.safetensors",
        "no_cache/last.pt",
        "sample.png",
        "step-9/state",
    )
    for path in (lab.path / "runs" / name for name in old):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"the old {path.name}")
    with zipfile.ZipFile(lab.path / "runs/samples.zip", "w") as archive:
        archive.writestr("old", "sample")
    with contextlib.closing(sqlite3.connect(lab.path / "runs/log.db")) as database:
        database.execute("create table old (x)")
    lab.variables["TMPDIR"] = temporary = tempfile.mkdtemp()  # short enough for a socket
    yield lab.path / "runs"
    os.rmdir(temporary)  # so nothing may be left in it


def test_whatever_writes_them_the_files_are_as_before_and_the_new_ones_are_named(lab, runs):
    write(lab, SAVING, "")
    before = snapshot(runs)
    command = "sh", "-c", f"{sys.executable} train.py | tee runs/log.txt"
    files = profile(lab, command=command).json["script_files"]
    assert snapshot(runs) == before
    assert {"runs/table", "runs/model.safetensors", "runs/step-9/state"} <= {*files["restored"]}
    assert "runs/log.txt" in files["moved"]
    assert files["conflicts"] == []
    written = lab.path / files["folder"] / "runs"
    assert set((written / "table").read_bytes()) == {7}
    assert (written / "log.csv").read_text().startswith("the old log.csv0\n1\n")


def test_a_script_that_crashes_is_undone_too_unless_its_changes_are_allowed(lab, runs):
    crash = python("os.rename('runs', 'archived'); os.mkdir('runs'); open('runs/new', 'w'); 1 / 0")
    before = snapshot(runs)
    error = profile(lab, command=crash, status=1).stderr
    assert snapshot(runs) == before
    assert "What the script wrote is now in imread-results/profile-files/" in error
    profile(lab, "--allow-overwrite", command=crash, status=1)
    assert os.listdir(runs) == ["new"]


def test_where_it_cannot_guard_it_runs_nothing_and_asks(lab):
    """A process can have one listener only, so the inner `profile` gets none."""
    inner = *PROGRAM, "profile", "--output", "inner", "--", "sh", "-c", "echo ran$?"
    error = profile(lab, command=inner, status=1).stderr
    assert "cannot be guarded on this system" in error
    assert "add --allow-overwrite" in error
    assert not [log for log in lab.path.rglob("profile-log.txt") if "ran0" in log.read_text()]


def test_a_token_in_the_command_is_neither_stored_nor_printed(lab):
    write(lab, "print(sys.argv[2], os.environ['WANDB_MODE']); loader = DataLoader(Plain(), 200)")
    output = profile(lab, command=(sys.executable, "train.py", "--hub-token", "open-sesame"))
    stored = {p.name: p.read_text() for p in lab.path.glob("imread-results/**/*.*") if p.is_file()}
    assert [name for name, text in stored.items() if "sesame" in text] == []
    assert "sesame" not in output.stdout + output.stderr
    assert "--hub-token" in stored["report.html"]
    assert "*** offline" in stored["profile-log.txt"]
    assert "*" in stored[".gitignore"].split()


def test_a_helper_that_loses_our_path_is_no_fault_once_the_script_is_watched(lab):
    """As the workers of torch.compile do."""
    body = """
    import subprocess
    library = f"{torch.__path__[0]}/lib/libtorch_global_deps.so"
    helper = f"import ctypes, time; ctypes.CDLL({library!r}); time.sleep(1)"
    subprocess.run([sys.executable, "-c", helper], env={}, check=True)
    """
    write(lab, body, "")
    assert "without making a DataLoader" in profile(lab, status=1).stderr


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
def test_a_signal_ends_even_a_daemon_without_its_handlers_and_leaves_nothing(lab, runs, number):
    memory = Path(f"/dev/shm/test-{uuid.uuid4().hex}")
    (lab.path / "rank.py").write_text(
        "import os, shutil, signal, tempfile, time\n"
        "for number in (1, 2, 15): signal.signal(number, lambda *_: print('saved'))\n"
        "if os.fork(): os._exit(0)\n"
        f"open(tempfile.mkdtemp() + '/part', 'w'); open('{memory}', 'w'); shutil.rmtree('runs')\n"
        "open('began', 'w'); time.sleep(99)"
    )
    code = "import subprocess; subprocess.run([sys.executable, 'rank.py'], start_new_session=True)"
    before = snapshot(runs)
    with lab.start("profile", "--", *python(f"{code}; time.sleep(99)")) as process:
        wait_until((lab.path / "began").exists)
        process.send_signal(number)
        assert "Put back as before" in process.communicate(timeout=60)[1]
    wait_until(lambda: not lab.survivors(), 10)
    assert snapshot(runs) == before
    assert not memory.exists()
    assert not (lab.path / "began").exists()
    assert "saved" not in (lab.path / "imread-results/profile-log.txt").read_text()
