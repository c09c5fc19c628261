"""Outside the checkout, with nothing of the lock. Each installs torch."""

import json
import os
import subprocess
import sys

import pytest

from tests.lab import PROJECT, program
from tests.profile.scripts import classes

pytestmark = pytest.mark.large


def run_answers(lab, environment):
    command = [environment / "bin/imread-benchmark", "run", classes(lab), "--json", "--blocks=2"]
    flags = ["--decoder=simplejpeg", "--workers=1"]
    answer = json.loads(subprocess.check_output([*command, *flags], cwd=lab.path))
    assert answer["recommendation"]["protocol"] == "loader-supply"
    assert answer["worker_python"].startswith(str(environment))
    assert (lab.path / "imread-results/report.html").exists()
    script = ["--", sys.executable, PROJECT / "examples/train.py", classes(lab), "--epochs=1"]
    options = {"cwd": lab.path, "capture_output": True, "text": True}
    assert (
        "Pillow's resize"
        in subprocess.run([command[0], "apply", *script], check=True, **options).stderr
    )
    profiled = subprocess.run(
        [command[0], "profile", "--json", "--step-ms=1", *script], check=True, **options
    )
    assert json.loads(profiled.stdout)["fix"]["cached_share"] == 1


def test_a_wheel_installed_with_uv_on_python_3_13(lab):
    uv, environment = program("uv"), lab.path / "env"
    subprocess.run([uv, "build", "--wheel", "--out-dir", lab.path, PROJECT], check=True)
    subprocess.run([uv, "venv", "--python=3.13", environment], cwd=lab.path, check=True)
    [wheel] = lab.path.glob("*.whl")
    subprocess.run([uv, "pip", "install", "--python", environment, wheel], cwd=lab.path, check=True)
    run_answers(lab, environment)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="it takes this Python")
def test_a_git_url_installed_with_pip_on_python_3_11(lab):
    environment = lab.path / "env"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [environment / "bin/pip", "install", "--quiet", f"git+{PROJECT.as_uri()}"]
    subprocess.run(pip, cwd=lab.path, check=True)
    run_answers(lab, environment)


def test_the_lowest_declared_versions_pass_the_tests_that_use_each_library(lab):
    uv, environment = program("uv"), lab.path / "env"
    subprocess.run([uv, "venv", "--python=3.11", environment], cwd=lab.path, check=True)
    install = [uv, "pip", "install", "--python", environment, "--resolution=lowest-direct"]
    extras = ["--extra=mainstream", "--extra=gcp", "--extra=cluster"]
    tools = ["pytest>=8.3", "pytest-xdist>=3.6", "hypothesis>=6.100", "ruff>=0.8"]
    subprocess.run([*install, "-r", "pyproject.toml", *extras, *tools], cwd=PROJECT, check=True)
    subprocess.run([*install, "--no-deps", "--editable", PROJECT], cwd=lab.path, check=True)
    folders = ("formats", "decoders", "layouts", "datasets", "stores", "plans", "cli")
    files = ("fleet/test_launch.py", "decode/test_run.py", "test_data.py")
    files += ("worker/test_fixes.py", "worker/test_storage_supply.py")
    tests = [f"tests/{name}" for name in (*folders, *files)]
    # TorchCodec's wheel needs a torch for CUDA 13, and this torchvision's codec has no version.
    left_out = "not torchcodec and not list_decoders and not (native_codec and torchvision)"
    command = [environment / "bin/python", "-m", "pytest", "-q", "-k", left_out, *tests]
    subprocess.run(command, cwd=PROJECT, check=True)


@pytest.mark.skipif(sys.version_info[:2] > (3, 13), reason="it takes this Python")
def test_dev_finds_a_supported_python_behind_a_default_that_is_not(lab):
    subprocess.run(["git", "clone", "-q", PROJECT, clone := lab.path / "clone"], check=True)
    (programs := lab.path / "bin").mkdir()
    (programs / "python3").write_text("#!/bin/sh\nexit 1\n")
    (programs / "python3").chmod(0o755)
    (programs / f"python3.{sys.version_info.minor}").symlink_to(os.path.realpath(sys.executable))
    variables = {"PATH": f"{programs}:/usr/bin:/bin"}
    said = subprocess.check_output([clone / "dev", "python", "-V"], env=os.environ | variables)
    assert said.split()[1].decode().split(".")[1] in ("11", "12", "13")
