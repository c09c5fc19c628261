"""The measured process stays small, and runs where nothing of ours is installed."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import PIL
import pytest


@pytest.mark.fresh
def test_it_imports_only_the_standard_library_numpy_the_worker_and_its_decoder(lab):
    lab.install("listing")
    lab.variables["TRACE"] = str(lab.path / "modules")
    lab.plan(["listing"])
    lab.campaign()
    at_start = subprocess.check_output([sys.executable, "-c", "import sys; print(*sys.modules)"])
    modules = set((lab.path / "modules").read_text().split()) - set(at_start.decode().split())
    roots = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    assert {r for r in roots if r[0] != "_"} == {"imread_benchmark", "numpy", "PIL", "misbehaving"}
    ours = {name.split(".")[1] for name in modules if name.startswith("imread_benchmark.")}
    assert ours == {"worker", "decoders"}


def bare_environment(path, *modules):
    venv.create(path, symlinks=True)
    [site] = path.glob("lib/*/site-packages")
    for module in modules:
        folder = Path(module.__file__).parent
        name = "pillow" if module is PIL else folder.name
        for part in {folder, *folder.parent.glob(f"{name}[.-]*")}:
            (site / part.name).symlink_to(part)
    return path / "bin/python"


def test_worker_python_measures_that_environment_and_sees_nothing_of_ours(lab):
    python = bare_environment(lab.path / "theirs", np, PIL)
    output = lab.cli("run", lab.folder(), "--worker-python", python, "--blocks=1", "--json")
    assert output.json["recommendation"]["decoder"] == "pillow"
    aside = {each["decoder"]: each["reason"] for each in output.json["set_aside"]}
    assert "No module named 'cv2'" in aside["opencv"]
    assert "no torch" in output.warnings["loader-skipped"]
    [run] = lab.path.glob("imread-results/runs/*/run.json")
    assert set(json.loads(run.read_text())["environment"]["distributions"]) == {"numpy", "pillow"}


def test_a_descriptor_of_another_interpreter_is_refused(finished):
    [descriptor] = finished.root.glob("environments/*.json")
    python = bare_environment(finished.path / "theirs", np, PIL)
    flags = ("--environment-descriptor", descriptor, "--worker-python", python)
    assert f"does not describe {python}" in finished.campaign(*flags, status=2).stderr


def test_a_python_in_the_working_directory_is_not_looked_up_on_the_path(lab):
    lab.plan()
    (lab.path / "python").symlink_to("/bin/false")
    error = lab.campaign("--worker-python=./python", status=2).stderr
    assert f"error: {lab.path}/python: " in error


def test_an_environment_without_the_reference_is_told_what_to_install(lab):
    python = bare_environment(lab.path / "theirs", np)
    output = lab.cli("run", lab.folder(), "--worker-python", python, status=2)
    assert f"{python} -m pip install pillow" in output.stderr


@pytest.mark.parametrize("python", ["/no/such/python", "/bin/false"])
def test_a_worker_python_that_is_none_stops_at_once(lab, python):
    lab.plan()
    assert f"error: {python}: " in lab.campaign("--worker-python", python, status=2).stderr
    assert not lab.root.exists()
