"""Outside the checkout, with nothing of the lock. Each installs torch."""

import json
import subprocess
import sys

import pytest

from tests.lab import PROJECT, program

pytestmark = pytest.mark.large


def run_answers(lab, environment):
    command = [environment / "bin/imread-benchmark", "run", lab.folder(), "--json", "--blocks=2"]
    flags = ["--decoder=simplejpeg", "--workers=1"]
    answer = json.loads(subprocess.check_output([*command, *flags], cwd=lab.path))
    assert answer["recommendation"]["protocol"] == "loader-supply"
    assert answer["worker_python"].startswith(str(environment))
    assert (lab.path / "imread-results/report.html").exists()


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
