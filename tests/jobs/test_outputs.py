"""Copies of the user's images stay out of git, and the user's own files stay in."""

import subprocess

import pytest

from tests import images
from tests.lab import program


@pytest.mark.hurried
@pytest.mark.parametrize("output", [None, "results", "."])
def test_git_ignores_the_sampled_images_and_nothing_of_the_users(lab, output):
    mine = {"packages/web/index.js", "results/notes.txt"}
    images.write_folder(lab.path, dict.fromkeys(mine, b"mine"))
    flags = ["--output", output] * bool(output)
    lab.cli("gate", lab.folder(), "--decoder=pillow", "--blocks=2", *flags, status=None)
    subprocess.run([program("git"), "init", "-q"], cwd=lab.path, check=True)
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    seen = subprocess.check_output(command, cwd=lab.path, text=True).splitlines()
    assert list(lab.path.rglob("items.tar"))
    assert [path for path in seen if "items.tar" in path or "imread-results" in path] == []
    assert mine <= set(seen)
    assert any("COMMITTED.json" in path for path in seen) == bool(output)
