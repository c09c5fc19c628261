"""Someone who has a clone and a few images, and types what a page says."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests import images
from tests.lab import PROJECT
from tests.layouts import shelf

# A job gets flags that cut down its work, or the pages would take hours. Two blocks seldom decide.
_PROGRAM = f"""\
#!/bin/bash
case "$1 $2" in
    run\\ *) less="--blocks=2 --sample=8 --workers=0 --decoder=simplejpeg" ;;
    profile\\ *) set -- profile --no-search "${{@:2}}" ;;
    gate\\ *) less="--blocks=2" ;;
    "storage compare") less="--blocks=2 --sample=2 --layout=npy --workers=0" ;;
    "train compare") less="--blocks=2 --sample=4 --workers=0 --crop=32" ;;
esac
"{sys.executable}" -P -m imread_benchmark.cli "$@" $less
status=$?
[[ $status = 3 && $1 =~ gate|compare ]] || exit $status
"""


class Reader:
    def __init__(self, lab):
        self.lab, self.home = lab, lab.path
        tracked = subprocess.check_output(["git", "ls-files"], cwd=PROJECT, text=True)
        for name in tracked.splitlines():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, self.home / name)
        lab.commit(self.home)
        self.program("bin/imread-benchmark", _PROGRAM)
        self.program("dev", '#!/bin/sh\nexec "$@"\n')  # its environment is the one that we are in
        files = {f"{n % 2}/{n}.jpg": images.jpeg(n, (320, 240)) for n in range(16)}
        for name in ("my-images", "IMAGES", "tests/images"):
            images.write_folder(self.home / name, files)
        for side in shelf.pairs(self.home, count=2, size=(480, 720)):
            side.rename(self.home / side.name.upper())

    def program(self, name, text):
        images.write_folder(self.home, {name: text.encode()})
        (self.home / name).chmod(0o755)

    def start(self, script, meanings=(), **options):
        """`meanings` gives what stands for the page's own hosts and paths here."""
        for theirs, ours in dict(meanings).items():
            script = script.replace(theirs, str(ours))
        path = f"{self.home / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables = os.environ | self.lab.variables | {"PATH": path}
        command = ["bash", "-exo", "pipefail", "-c", script.replace("~/", f"{self.home}/")]
        return subprocess.Popen(command, cwd=self.home, env=variables, text=True, **options)

    def types(self, script, meanings=()):
        with self.start(script, meanings, stdout=subprocess.PIPE) as shell:
            printed = shell.communicate()[0]
        assert shell.returncode == 0, printed
        return printed
