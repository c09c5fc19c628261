"""Real uv, on this project's source with a lock cut down to what a decoding run needs."""

import hashlib
import json
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from imread_benchmark.environments.project import Project
from imread_benchmark.stores.commits import Commits
from imread_benchmark.stores.uri import open_store
from tests.cloud.project import locked_wheel
from tests.environments.test_archive import FILE, archive_of
from tests.lab import PROJECT, Lab, wait_until

WORKER = ("numpy", "pillow")
PROGRAM = (*WORKER, "filelock", "psutil", "pydantic", "pyyaml", "rich", "typer", "zstandard")
SMALL_LOCK = """\
version = 1
requires-python = ">=3.11"

[[package]]
name = "imread-benchmark"
version = "0.1.0"
source = { editable = "." }
dependencies = [{ name = "lent" }]
optional-dependencies = { mainstream = [], tensorflow = [] }

"""
PYPROJECT = """\
[project]
name = "imread-benchmark"
version = "0.1.0"
requires-python = ">=3.11"
optional-dependencies = {mainstream = [], tensorflow = []}
entry-points."imread_benchmark.decoders".pillow = "imread_benchmark.decoders.pillow:DECODER"
scripts.imread-benchmark = "imread_benchmark.cli:main"

[build-system]
requires = ["uv_build"]
build-backend = "uv_build"

[tool.uv.build-backend]
module-root = ""
"""


def copy_source(folder, part):
    shutil.copytree(PROJECT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "pyproject.toml").write_text(PYPROJECT)


def write_project(folder):
    """The wheels are those that the tests run on."""
    copy_source(folder, "imread_benchmark")
    tables = (PROJECT / "uv.lock").read_text().split("[[package]]\n")
    for number, table in enumerate(tables):
        if table.startswith('name = "imread-benchmark"'):
            lines = table.partition("\n\n")[0].splitlines()
            named = [(line, re.match(r'    { name = "(.+?)"', line)) for line in lines]
            kept = [line for line, name in named if not name or name[1] in PROGRAM]
            extras = "[package.optional-dependencies]\nmainstream = []\ntensorflow = []"
            tables[number] = "\n".join([*kept, "", extras, "", ""])
    (folder / "uv.lock").write_text("[[package]]\n".join(tables))


def arguments(*flags, cache=".cache/environments", group="mainstream"):
    places = ("--project-root=.", f"--cache-root={cache}", "--runner-revision=abc123")
    return ("environment", "provision", f"--group={group}", *places, *flags)


def provision(lab, *flags, status=0, **keys):
    return lab.cli(*arguments(*flags, **keys), status=status)


def environments(lab, cache=".cache/environments"):
    return list((lab.path / cache).glob("[0-9a-f]" * 64))


@pytest.fixture(autouse=True)
def _one_uv_cache(tmp_path_factory, monkeypatch):
    """A lab has a cache folder of its own, into which uv would fetch every wheel again."""
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv-cache"))


@pytest.fixture
def small(lab, cloud):
    """Quick to build: of the source only the worker, and a wheel that lends NumPy and Pillow."""
    copy_source(lab.path, "imread_benchmark/worker")
    shutil.copy(PROJECT / "imread_benchmark/__init__.py", lab.path / "imread_benchmark")
    (lender := lab.path / "lender").mkdir()
    for name in ("PIL", *WORKER):
        for part in Path(sysconfig.get_path("purelib")).glob(f"{name}*"):
            (lender / part.name).symlink_to(part)
    files = {"lent.pth": str(lender), "numpy/.keep": "", "PIL/.keep": ""}
    (lab.path / "uv.lock").write_text(SMALL_LOCK + locked_wheel(cloud, "lent", files, ["any"]))
    return lab


def test_it_is_restored_elsewhere_and_runs_a_campaign_on_its_own_frozen_code(tmp_path):
    lab = Lab(tmp_path / "the project")
    write_project(lab.path)
    built = provision(lab, "--remote-store=store").json
    shutil.rmtree(lab.path / ".cache")
    restored = provision(lab, "--remote-store=store", cache="else where").json
    assert [(e["cache_hit"], e["origin"]) for e in (built, restored)] == [
        (False, "built"),
        (True, "store"),
    ]
    assert restored["environment_id"] == built["environment_id"]
    lab.plan()
    lab.cli("platform", "capture", "--output=artifacts/platform.json")
    (lab.path / "imread_benchmark/cli/app.py").write_text("raise SystemExit('the checkout ran')")
    command = [restored["python"], "-m", "imread_benchmark.cli", *lab.campaign_arguments()]
    command += [f"--package-descriptor={lab.package().path}", "--attempts-root=attempts"]
    command += [f"--environment-descriptor={restored['descriptor']}", "--remote-store=results"]
    command += ["--platform-descriptor=artifacts/platform.json"]
    done = subprocess.run(command, cwd=lab.path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    [run] = (bundle["run"] for bundle in lab.bundles())
    lock_hash = hashlib.sha256((lab.path / "uv.lock").read_bytes()).hexdigest()
    assert (run["environment"]["lock_hash"], run["runner"]["revision"]) == (lock_hash, "abc123")
    assert run["environment"]["environment_id"] == built["environment_id"]
    script = Path(restored["python"]).with_name("imread-benchmark")
    assert subprocess.run([script, "--version"], capture_output=True, check=False).returncode == 0


def test_two_builders_make_one_environment_and_only_its_inputs_make_another(small):
    builders = [small.start(*arguments()) for _ in range(2)]
    first, second = (json.loads(builder.communicate()[0]) for builder in builders)
    assert sorted((first.pop("cache_hit"), second.pop("cache_hit"))) == [False, True]
    assert (first["python"], first["descriptor"]) == (second["python"], second["descriptor"])
    (small.path / "README.md").write_text("other docs")
    assert provision(small, "--runner-revision=def456").json["cache_hit"]

    (small.path / "imread_benchmark/added.py").write_text("VALUE = 42")
    third = provision(small).json
    assert (third["cache_hit"], third["environment_id"]) == (False, first["environment_id"])
    code = ["-I", "-c", "from imread_benchmark.added import VALUE"]
    for each, status in ((first, 1), (third, 0)):
        done = subprocess.run([each["python"], *code], capture_output=True, check=False)
        assert done.returncode == status


def test_a_killed_build_leaves_nothing_and_one_that_was_changed_is_built_again(small):
    with small.start(*arguments()) as builder:
        wait_until(lambda: list(small.path.glob(".cache/environments/.staging/*/pyvenv.cfg")))
        builder.kill()
    wait_until(lambda: not small.survivors())
    assert not environments(small)
    built = provision(small).json
    assert not built["cache_hit"]
    assert not list(small.path.glob(".cache/environments/.staging/*"))

    [site] = Path(built["python"]).parents[1].glob("lib/*/site-packages")
    # The coordinator's own worker code runs there, not the environment's copy.
    harness = site / "imread_benchmark/worker/harness.py"
    harness.unlink()  # a hard link into uv's cache
    harness.write_text("raise SystemExit")
    small.plan()
    flags = ("--worker-python", built["python"], "--environment-descriptor", built["descriptor"])
    assert small.campaign(*flags).counts == (1, 0, 0)
    (site / "extra-1.dist-info").mkdir()
    (site / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    assert "lock is None here" in small.campaign(*flags, status=2).stderr
    again = provision(small)
    assert "has been edited" in again.stderr
    assert again.json == built


def test_a_damaged_archive_is_superseded_and_a_hostile_one_refused(small):
    key = provision(small, "--remote-store=store").json["cache_key"]
    [payload] = small.path.glob("store/payloads/*")
    payload.write_bytes(b"damaged")
    output = provision(small, "--remote-store=store", cache="second")
    assert (output.json["origin"], "damaged copy" in output.stderr) == ("built", True)
    assert provision(small, "--remote-store=store", cache="third").json["origin"] == "store"

    hostile = archive_of(small.path / "hostile", ("../../../escaped", FILE, ""))
    commits = Commits(open_store(str(small.path / "other")))
    commits.add(f"environments/{key}", 1, {"environment.tar.zst": hostile})
    error = provision(small, "--remote-store=other", cache="fourth", status=1).stderr
    assert "'../../../escaped' would land outside" in error
    assert not environments(small, "fourth")
    assert not (small.path / "escaped").exists()


def test_bad_input_is_named(small):
    assert "did you mean 'mainstream'" in provision(small, group="mainstrem", status=2).stderr
    assert "no such program" in provision(small, "--python=python0", status=2).stderr
    (small.path / "uv.lock").write_text("version = ")
    assert "not a lock file" in provision(small, status=2).stderr
    (small.path / "uv.lock").write_text("version = 99")
    assert "uv could not build" in provision(small, status=1).stderr
    assert not environments(small)
    (small.path / "uv.lock").unlink()
    assert "uv.lock: no such file" in provision(small, status=2).stderr


def test_the_source_of_a_local_dependency_is_part_of_the_key(small):
    with open(small.path / "uv.lock", "a") as lock:
        lock.write('\n[[package]]\nname = "mine"\nsource = { editable = "plugins/mine" }\n')
    (small.path / "plugins/mine").mkdir(parents=True)
    digests = set()
    for name, text in (("adapter.py", "a = 1"), ("README.md", "words"), ("adapter.py", "a = 2")):
        (small.path / "plugins/mine" / name).write_text(text)
        project = Project.read(small.path, ["mainstream"])
        digests.add(project.source_digest)
    assert (len(digests), project.local_packages) == (2, ("imread-benchmark", "mine"))
