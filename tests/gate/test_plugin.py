"""The plugin, as a user's own pytest finds it: by its entry point."""

import shutil
import subprocess
import sys

import pytest

from tests import forked
from tests.lab import PROJECT

TESTS = """
import mine

EXAMPLE = {example!r}

def test_pass(imread):
    found = imread.assert_no_regression("images", decoders=[mine.fourfold, mine.Plain], blocks=3)
    assert found["results"][0]["verdict"] == "faster"

def test_fail(imread):
    imread.assert_no_regression("images", decoders=["mine:Plain", "mine:picky"])

def test_inconclusive(imread):
    imread.assert_no_regression("images", decoders=[mine.Plain, mine.erratic], blocks=2)

def test_against_itself(imread):
    imread.assert_no_regression("images", blocks=2)

def test_contract(imread):
    imread.assert_meets_contract(mine.Plain, "images")

def test_broken_contract(imread):
    imread.assert_meets_contract("mine:picky", "images")

def test_evidence(imread):
    imread.assert_valid(f"{{EXAMPLE}}/artifacts")
    imread.assert_published(*(f"{{EXAMPLE}}/{{n}}" for n in ("spec.yaml", "artifacts", "output")))

def test_holes(imread):
    imread.assert_valid("holed")

def test_holes_that_no_record_shows(imread):
    imread.assert_valid("unplanned")

def test_stale(imread):
    imread.assert_published("spec.yaml", f"{{EXAMPLE}}/artifacts", ".")
"""


@pytest.mark.hurried
def test_pass_fail_and_inconclusive(pytester, project):
    shutil.copytree(project.path, pytester.path, dirs_exist_ok=True)
    holed = shutil.copytree(PROJECT / "tests/frozen/2.0/root", pytester.path / "holed")
    shutil.rmtree(min(holed.glob("runs/*")))
    shutil.rmtree(shutil.copytree(holed, pytester.path / "unplanned") / "campaigns")
    pytester.makefile(".yaml", spec="claim_scope: [decoder-capacity, loader-supply]")
    pytester.makepyfile(test_theirs=TESTS.format(example=str(PROJECT / "docs/example")))
    pytester.makeconftest(forked.INSTALL)
    result = pytester.runpytest_subprocess("-rs", "test_theirs.py")
    result.assert_outcomes(passed=3, failed=6, skipped=1)
    result.stdout.fnmatch_lines(
        [
            "| mine:picky against mine:Plain | fewer-files |*",
            "*that the baseline reads*not <b>this</b> | one*",
            "Both sides are the same pillow*",
            "*refused  mine:picky*",
            "*1 missing*",
            "*No campaign record*",
            "*table-main.md*",
            "SKIPPED*Inconclusive*",
            "| mine:erratic against mine:Plain | inconclusive |*",
        ]
    )


def test_unused_it_imports_nothing_but_itself():
    code = "import pytest, sys; old = {*sys.modules}; import imread_benchmark.pytest_plugin\n"
    code += "print(*(n for n in {*sys.modules} - old if n not in sys.stdlib_module_names))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert sorted(loaded) == ["imread_benchmark", "imread_benchmark.pytest_plugin"]
