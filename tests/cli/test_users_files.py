"""What is the user's stays as it was, and what is printed can be read."""

import os
import resource
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from imread_benchmark.report.console import heading, print_table
from imread_benchmark.report.tables import Table
from tests import images
from tests.lab import PROJECT, Lab

QUICK = ("--decode-only", "--blocks=1", "--decoder=pillow")
SMOKE = PROJECT / "examples/fodb-smoke.template.yaml"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("report.html", ("run", "images", "--output=.")),
        ("report.html", ("storage", "compare", "images", "--output=.")),
        ("layout_loader.py", ("storage", "compare", "images", "--output=.")),
        ("report.html", ("report", ".")),
        ("plan.schema.json", ("schemas", "--output-dir=.")),
    ],
)
def test_a_file_that_we_did_not_write_is_not_replaced(lab, name, words):
    lab.folder()
    (lab.path / name).write_text("<!doctype html><title>Mine</title>")
    assert f"{name}: was not written by this program" in lab.cli(*words, status=2).stderr
    assert (lab.path / name).read_text().endswith("Mine</title>")
    assert sorted(os.listdir(lab.path)) == sorted(["images", name])


def test_a_plan_with_another_id_is_replaced_only_when_asked(lab):
    flags = ("--package-descriptor", lab.package().path, "--output-dir=plans")
    (other := lab.path / "other.yaml").write_text(SMOKE.read_text().replace("20260729", "1"))
    for _ in range(2):
        lab.cli("plan", "instantiate", SMOKE, *flags)
    before = (lab.path / "plans/main.yaml").read_text()
    assert "--overwrite" in lab.cli("plan", "instantiate", other, *flags, status=2).stderr
    assert (lab.path / "plans/main.yaml").read_text() == before
    lab.cli("plan", "instantiate", other, *flags, "--overwrite")
    assert "seed: 1\n" in (lab.path / "plans/main.yaml").read_text()


@pytest.mark.hurried
@pytest.mark.parametrize(
    ("words", "key"),
    [
        (("run", ".", *QUICK), "artifact_root"),
        (("dataset", "check", "..", "--decoder=pillow"), "csv"),
        (("gate", ".", "--blocks=2"), "artifact_root"),
    ],
)
def test_no_folder_is_made_inside_the_dataset(lab, words, key):
    folder = lab.folder({"ant/0.jpg": images.jpeg(), "bee/0.jpg": images.jpeg(1)})
    inside, before = Lab(folder / "ant" if ".." in words else folder), set(folder.rglob("*"))
    inside.variables = lab.variables
    output = inside.cli(*words, "--json", status=None)
    assert set(folder.rglob("*")) == before
    assert Path(output.json[key]).exists()
    assert f"results go to {output.json[key]}" in output.stderr


def test_a_cache_that_cannot_be_written_is_named_with_the_fix(lab):
    (lab.path / "cache").write_text("")  # root may write to any folder, but not below a file
    error = lab.cli("run", status=2).stderr
    assert "cache/imread-benchmark: this program's cache folder cannot be written" in error
    assert "XDG_CACHE_HOME" in error


def test_a_low_soft_limit_on_open_files_is_raised_and_shrinks_nothing(lab):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    low = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (36, hard))
    lab.plan(["pillow", "simplejpeg"], measurement={"schedule": "turns"})
    lab.campaign(preexec_fn=low)
    assert [len(each["run"]["turn_group"]) for each in lab.bundles()] == [2, 2]


WORDS = st.lists(st.text("abc0.9-/猫", min_size=1, max_size=24), min_size=1, max_size=4)


@given(
    st.integers(20, 100),
    st.integers(1, 7).flatmap(
        lambda n: st.lists(st.lists(WORDS, min_size=n, max_size=n), min_size=2, max_size=3)
    ),
)
def test_no_word_is_split_or_lost_however_narrow_the_terminal(width, cells):
    header, *rows = [[" ".join(words) for words in row] for row in cells]
    console = Console(width=width, markup=False)
    with console.capture() as capture:
        heading(console, header[0])
        print_table(console, Table("", header, rows))
    printed = {word.rstrip(":;") for word in capture.get().split()}
    assert {word for row in cells for words in row for word in words} <= printed
