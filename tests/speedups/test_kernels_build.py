"""The C library is built when it must be, and missed in plain words."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.lab import PROJECT, program

KERNELS = "imread_benchmark/speedups/kernels"
TRY_OUT = """
import sys
from imread_benchmark.speedups import kernels
kernels.try_out()
assert not {"numpy", "PIL", "torch"} & set(sys.modules)
"""
pytestmark = pytest.mark.fresh


@pytest.fixture
def checkout(tmp_path):
    """With only the speed-ups, and the library that this test run has built."""
    skipped = shutil.ignore_patterns("__pycache__")
    folder = "imread_benchmark/speedups"
    shutil.copytree(PROJECT / folder, tmp_path / folder, ignore=skipped)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, tmp_path)
    return tmp_path


def python(folder, *arguments, **variables):
    command, variables = [sys.executable, "-S", *arguments], os.environ | variables
    return subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, check=False
    )


def test_every_kernel_is_tried_with_only_the_standard_library(checkout):
    assert python(checkout, "-c", TRY_OUT).returncode == 0


def test_after_an_edit_the_old_library_is_kept_but_not_used(checkout):
    old = {path: path.stat().st_ino for path in (checkout / KERNELS).glob("build/*.so")}
    assert python(checkout, f"{KERNELS}/build.py", CC="false").returncode == 0
    with (checkout / KERNELS / "simd.h").open("a") as header:
        header.write("/* edited */\n")
    said = python(checkout, "-c", TRY_OUT).stderr
    assert "the C library is not built; install a C compiler" in said

    failed = python(checkout, f"{KERNELS}/build.py", CC="no-such-compiler")
    assert failed.returncode == 1
    assert failed.stderr.endswith("the C compiler `no-such-compiler` was not found\n")

    built = python(checkout, f"{KERNELS}/build.py")
    assert (built.returncode, built.stderr) == (0, "")  # so without a warning
    assert python(checkout, "-c", TRY_OUT).returncode == 0
    assert old == {path: path.stat().st_ino for path in old}


def test_a_damaged_library_is_reported(checkout):
    for path in (checkout / KERNELS).glob("build/*.so"):
        path.write_text("damaged")
    assert "the C library cannot be loaded" in python(checkout, "-c", TRY_OUT).stderr


@pytest.mark.large
@pytest.mark.parametrize("compiler", ["cc", "no-such-compiler"])
def test_a_wheel_has_the_library_if_there_is_a_compiler(checkout, compiler):
    shutil.rmtree(checkout / KERNELS / "build")
    # From a source distribution, which so must hold all that is needed.
    subprocess.run(
        [program("uv"), "build", checkout], env=os.environ | {"CC": compiler}, check=True
    )
    [wheel] = checkout.glob("dist/*-py3-none-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(checkout / "site")
    has_library = python(checkout / "site", "-c", TRY_OUT).returncode == 0
    assert has_library == (compiler == "cc") == (not wheel.name.endswith("-any.whl"))
