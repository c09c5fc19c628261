import os
import shutil
import subprocess
import sys

from imread_benchmark.evidence.bundle import commit_bundle
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from tests import forked

KILLED_COMMIT = """
import itertools, os, sys
from pathlib import Path
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.bundle import commit_bundle
from imread_benchmark.evidence.root import ArtifactRoot

source, target, fatal = sys.argv[1:]
bundle = next(iter(load_root(ArtifactRoot(Path(source))).bundles.values()))
steps, fsync = itertools.count(), os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if next(steps) == int(fatal) else fsync(file)
commit_bundle(ArtifactRoot(Path(target)), bundle)
"""


def empty_root(finished, name):
    shutil.copytree(finished.root / "support", finished.path / name / "support")
    return ArtifactRoot(finished.path / name)


def test_a_kill_at_any_step_of_a_commit_shows_all_or_nothing_and_its_debris_is_swept(finished):
    visible = []
    for step in range(30):
        root = empty_root(finished, f"root{step}")
        command = [sys.executable, "-c", KILLED_COMMIT, finished.root, root.path, str(step)]
        status = subprocess.run(command, env=forked.on("program"), check=False).returncode
        evidence = load_root(root)
        assert (evidence.invalid, evidence.ignored) == ([], [])
        visible.append(len(evidence.bundles))
        with root.locked():
            assert not list(root.path.glob(".staging/*"))
        if status == 0:
            break
        assert status == -9
    assert visible == [0] * (len(visible) - 2) + [1, 1]
    assert len(visible) > 8


def test_files_and_directories_are_synced_around_the_rename(finished, monkeypatch):
    bundle = next(iter(load_root(ArtifactRoot(finished.root)).bundles.values()))
    root, synced, fsync = empty_root(finished, "new"), [], os.fsync

    def spy(descriptor):
        synced.append((os.fstat(descriptor).st_ino, any(root.path.glob("runs/*"))))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", spy)
    commit_bundle(root, bundle)
    [directory] = root.runs.iterdir()
    names = {path.stat().st_ino: path.name for path in (directory, *directory.iterdir())}
    before = [names[inode] for inode, visible in synced if inode in names and not visible]
    assert (len(before), before[-2:]) == (7, ["COMMITTED.json", directory.name])
    assert synced[-1] == (root.runs.stat().st_ino, True)
