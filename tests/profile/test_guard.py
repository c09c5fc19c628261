"""The guard undoes what a command did to the disk, and nothing that another program did."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.profile.guard import calls
from imread_benchmark.profile.guard.keeping import LARGEST_COPY, unfinished
from tests.lab import PROJECT, program, wait_until
from tests.profile.disk import snapshot
from tests.profile.guarded import finish, guarded, random_changes_are_undone, started


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The script's folder, with one old file."""
    (home := tmp_path / "home").mkdir()
    (home / "old").write_text("old\n")
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def another_disk():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def shell(text):
    return "sh", "-ec", text


def test_random_changes_are_undone(tmp_path, output):
    random_changes_are_undone(tmp_path, output, range(6))


def test_random_changes_are_undone_from_another_disk(tmp_path, another_disk):
    random_changes_are_undone(tmp_path, another_disk, range(6, 10), "--no-hard-links")


def test_random_changes_are_undone_where_permissions_hold(tmp_path, output):
    """Without its capabilities, root is held to them as any user is."""
    limited = [program("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    command = [sys.executable, "-m", "tests.profile.guarded", tmp_path, output, "10", "16"]
    subprocess.run([*limited, *command], cwd=PROJECT, check=True)


def texts(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("first", "other", "then", "in_place", "conflicts"),
    [
        ("echo s > new", "echo o > theirs", "", {"old": "old\n", "theirs": "o\n"}, {}),
        ("mkdir d; echo s > d/s", "echo o > d/o", "", {"old": "old\n", "d/o": "o\n"}, {"d": None}),
        ("echo s > new", "echo o >> new", "", {"old": "old\n", "new": "s\no\n"}, {"new": None}),
        ("echo s > new", "rm new; echo o > new", "", {"old": "old\n", "new": "o\n"}, {"new": None}),
        ("echo s > new", "echo o > new", "rm new", {"old": "old\n", "new": "o\n"}, {"new": None}),
        ("echo s >> old", "echo o >> old", "", {"old": "old\ns\no\n"}, {"old": "old\n"}),
        ("exec 3>> old", "echo o >> old", "echo s >&3", {"old": "old\no\ns\n"}, {"old": "old\n"}),
        ("echo s > old", "echo o > old", "echo t > old", {"old": "o\n"}, {"old": "old\n"}),
        ("echo s > old", "echo o > o; mv o old", "", {"old": "o\n"}, {"old": "old\n"}),
        ("echo s > old", "rm old", "", {}, {"old": "old\n"}),
        ("rm old", "echo o > old", "", {"old": "o\n"}, {"old": "old\n"}),
        ("mv old away", "echo o > old", "", {"old": "o\n", "away": "old\n"}, {"old": None}),
        ("mv old away", "echo o >> away", "", {"old": "old\no\n"}, {}),
        ("chmod 600 old", "echo o >> old", "", {"old": "old\no\n"}, {}),
        ("true", "echo o > theirs", "rm theirs", {"old": "old\n", "theirs": "o\n"}, {}),
    ],
)
def test_another_programs_work_stays(home, output, first, other, then, in_place, conflicts):
    os.mkfifo(turn := home.parent / "turn")
    with started(shell(f"{first}; read _ < {turn}; {then}"), output) as script:
        with turn.open("w") as file:
            subprocess.run(shell(other), check=True)
            file.write("\n")
        finish(script)
    assert texts(home) == in_place
    kept = {one["path"]: one["original"] for one in script.files.conflicts}
    assert {path: where and Path(where).read_text() for path, where in kept.items()} == conflicts


def test_a_log_that_another_program_holds_open_keeps_its_rows(home, output):
    holder = subprocess.Popen(shell("exec cat >> old"), stdin=subprocess.PIPE)
    with holder:
        wait_until(lambda: os.path.realpath(f"/proc/{holder.pid}/fd/1") == str(home / "old"))
        script = guarded(shell("echo s >> old"), output)
        holder.communicate(b"o\n")
    assert texts(home) == {"old": "old\ns\no\n"}
    assert Path(script.files.conflicts[0]["original"]).read_text() == "old\n"


def test_only_new_files_in_real_caches_stay(home, output, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(home.parent))  # the project lies in it
    (home / "hub").mkdir()
    (home / "hub/refs").write_text("old")
    download = "mkdir part; echo 1 > part/blob; mv part hub/model; echo 2 > r; mv r hub/refs"
    others = "mkdir __pycache__ cache; echo 3 > __pycache__/a.pyc; echo 4 > cache/last.pt"
    guarded(shell(f"HF_HOME=hub {sys.executable} -c pass; {download}; {others}"), output)
    stayed = {"hub/model/blob": "1\n", "__pycache__/a.pyc": "3\n"}
    assert texts(home) == {"old": "old\n", "hub/refs": "old", **stayed}


@pytest.fixture
def large(home):
    os.truncate(home / "old", LARGEST_COPY + 1)

    def state():
        with open(home / "old", "rb") as file:
            found = os.stat(file.fileno())
            return file.read(9), found.st_ino, found.st_size, found.st_mtime_ns

    return state


@pytest.mark.parametrize("change", ["echo s >> old", "echo s > old", "rm old", "mv old new"])
def test_a_large_file_is_put_back_without_a_copy(home, output, large, change):
    before = large()
    guarded(shell(change), output)
    assert (large(), os.listdir(home)) == (before, ["old"])


@pytest.mark.parametrize(
    "change", ["echo s 1<> old", "truncate -s 1 old", "dd of=old oflag=append seek=1 < /dev/null"]
)
def test_the_script_is_stopped_before_it_writes_within_a_large_file(home, output, large, change):
    before = large()
    with pytest.raises(BenchmarkError, match=r"^old: the script was about to write to .*1\.0 GiB"):
        guarded(shell(f"touch new; {change}"), output)
    assert (large(), os.listdir(home)) == (before, ["old"])


def test_a_large_file_on_another_disk_than_the_output_is_not_deleted(large, another_disk):
    before = large()
    with pytest.raises(BenchmarkError, match=r"^old: the script was about to delete"):
        guarded(shell("rm old"), another_disk)
    assert large() == before


def test_a_new_file_that_would_fill_the_outputs_disk_stays_and_is_named(home, another_disk):
    script = guarded(shell("echo s > old; truncate -s 8T new"), another_disk)
    assert [one["path"] for one in script.files.conflicts] == ["new"]
    assert (home / "old").read_text() == "old\n"


def test_a_name_for_the_scripts_own_stream_leads_to_its_file(home, output):
    assert guarded(shell("exec 0< old; echo s > /dev/stdin"), output).files.restored == ["old"]
    assert texts(home) == {"old": "old\n"}


@pytest.mark.parametrize("change", ["rm -r old results", "rm old; mv results away"])
def test_the_script_cannot_take_away_the_originals(home, change):
    with pytest.raises(BenchmarkError, match="give --output a folder that the script leaves alone"):
        guarded(shell(change), home / "results")
    assert (home / "old").read_text() == "old\n"


def test_a_launcher_that_leaves_the_guards_reach_is_not_started(home, output):
    (home / "srun").write_text("#!/bin/sh\necho started")
    (home / "srun").chmod(0o755)
    before = snapshot(home)
    with pytest.raises(BenchmarkError, match=r"(?s)runs `srun`.*--allow-overwrite"):
        guarded(shell("rm old; ./srun python train.py"), output)
    assert (snapshot(home), (output / "log").read_text()) == (before, "")


def test_a_guard_that_is_killed_leaves_the_originals_and_a_list_of_them(home, output):
    def kill_it():
        with started(shell("echo s > old; touch done; sleep 99"), output) as script:
            wait_until((home / "done").exists)
            assert unfinished(output / "profile-files") == []
            script.guard.kill()

    with pytest.raises(BenchmarkError, match="guard has died"):
        kill_it()
    (journal,) = unfinished(output / "profile-files")
    assert str(journal.parent / "originals/old") in journal.read_text()
    assert (journal.parent / "originals/old").read_text() == "old\n"


def test_reading_and_files_without_a_name_do_not_wait_for_the_guard(home, output):
    os.mkfifo(turn := home.parent / "turn")
    code = (
        f"import os; open('{turn}').read(); os.listdir(); open('old').read(); os.memfd_create('m');"
        "os.posix_fallocate(os.open('.', os.O_TMPFILE | os.O_RDWR), 0, 9);"
        "print('read', flush=True); open('new', 'w'); print('wrote')"
    )
    with started([sys.executable, "-IS", "-c", code], output) as script:
        with turn.open("w"):
            script.guard.send_signal(signal.SIGSTOP)
        try:
            wait_until(script.log.read_text, 20)
            time.sleep(0.1)
            assert script.log.read_text() == "read\n"
        finally:
            script.guard.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(
    ("machine", "header"),
    [("x86_64", "x86_64-linux-gnu/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")],
)
def test_the_call_numbers_are_those_of_the_kernels_headers(machine, header):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip(f"{path} is not installed")
    known = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", path.read_text()))
    ours = {row[0]: row[1 if machine == "x86_64" else 2] for row in calls._CALLS}
    shared = {name: int(known[name]) for name in ours if name in known}
    assert len(shared) > 20
    assert {name: ours[name] for name in shared} == shared
