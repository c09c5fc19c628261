"""A scratch directory in which the real program is run, as a user would run it."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import yaml

from imread_benchmark.datasets.builder import NewItem, build_package
from tests import images, interface
from tests.forked import PROGRAM

PROJECT = Path(__file__).parent.parent
_LONGEST_SECONDS = 600


class Lab:
    def __init__(self, path):
        self.path = path
        self.root = path / "artifacts"
        # The mark is inherited by every descendant, which is how survivors are found.
        self.variables = {"XDG_CACHE_HOME": str(path / "cache"), "LAB_MARK": str(path)}

    def install(self, *adapters):
        """Register misbehaving adapters through a distribution's entry points."""
        site = self.path / "site"
        info = site / "misbehaving-1.0.dist-info"
        info.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / "tests/plugin/misbehaving.py", site)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: misbehaving\nVersion: 1.0\n")
        lines = [f"{name} = misbehaving:{name}\n" for name in adapters]
        (info / "entry_points.txt").write_text("[imread_benchmark.decoders]\n" + "".join(lines))
        self.variables["PYTHONPATH"] = str(site)

    def folder(self, files=None):
        return images.write_folder(self.path / "images", files or images.plain())

    def package(self, files=None):
        items = [NewItem(name, None, data) for name, data in (files or images.plain()).items()]
        return build_package("test", {"main": items}, self.path / "data", {})

    def plan(
        self, decoders=("pillow",), files=None, *, loader=None, measurement=(), repeats=1, **top
    ):
        descriptor = self.package(files).path.relative_to(self.path)
        content = {
            "repetitions": 1,
            "dataset": {"descriptor": str(descriptor), "logical_repeat_factor": repeats},
            "matrix": {
                "decoders": decoders if isinstance(decoders, dict) else list(decoders),
                "protocols": {"loader-supply": loader} if loader else ["decode-memory"],
            },
            "measurement": {"minimum_timed_seconds": 0.02, "warmup_passes": 0, **dict(measurement)},
        }
        (self.path / "plan.yaml").write_text(yaml.safe_dump(content | top))

    def start(self, *arguments, prefix=(), **options):
        return subprocess.Popen(
            [*prefix, *PROGRAM, *map(str, arguments)],
            cwd=self.path,
            env=os.environ | self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def cli(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=_LONGEST_SECONDS)
            finally:
                process.kill()
        assert "Traceback" not in stderr, stderr
        assert status in (None, process.returncode), stderr + stdout
        return Output(stdout, stderr, arguments)

    def campaign_arguments(self):
        return ("campaign", "run", "plan.yaml", "--artifact-root", self.root)

    def campaign(self, *arguments, **options):
        return self.cli(*self.campaign_arguments(), *arguments, **options)

    def commit(self, folder):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "A commit"]):
            subprocess.run(["git", *words], cwd=folder, check=True)

    def bundles(self):
        """Each bundle's files, parsed with no help from the code under test."""
        return [
            {file.stem: json.loads(file.read_text()) for file in directory.glob("*.json")}
            for directory in sorted(self.root.glob("runs/*"))
        ]

    def attempts(self):
        return [json.loads(file.read_text()) for file in self.root.glob("attempts/*/*/*.json")]

    def survivors(self):
        found = []
        for process in psutil.process_iter(["environ", "cwd", "status"]):
            # A fork shows its server's variables, so its folder is its mark.
            marks = ((process.info["environ"] or {}).get("LAB_MARK"), process.info["cwd"])
            is_alive = process.info["status"] != psutil.STATUS_ZOMBIE
            if str(self.path) in marks and is_alive and process.pid != os.getpid():
                found.append(process)
        return found


class Output:
    def __init__(self, stdout, stderr, arguments=()):
        self.stdout, self.stderr, self.arguments = stdout, stderr, arguments

    @property
    def json(self):
        content = json.loads(self.stdout)
        interface.check_output(self.arguments, content)
        return content

    @property
    def counts(self):
        return tuple(self.json["run_counts"][key] for key in ("completed", "skipped", "failed"))

    @property
    def warnings(self):
        return {warning["kind"]: warning["message"] for warning in self.json["warnings"]}

    @property
    def excluded(self):
        return {(each["path"], each["decoder"]): each for each in self.json["excluded"]}


def program(*names):
    """A program that pip does not bring. Without it a test is skipped, except in CI."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not found and not os.environ.get("PROGRAMS_ARE_REQUIRED"):
        pytest.skip(f"{names[0]} is not installed")
    assert found, f"{names[0]} is not installed"
    return found


def wait_until(condition, seconds=120):
    """A look at every process is costly, so it rests three times as long as it has worked."""
    deadline, began = time.monotonic() + seconds, time.thread_time()
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(max(0.01, 3 * (time.thread_time() - began)))
        began = time.thread_time()
