"""`publish` and `publish --check`: the same bytes anywhere, and every difference named."""

import hashlib
import json
import os
import random
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from imread_benchmark.paper.folder import write_folder
from tests.lab import PROJECT
from tests.paper.desk import BOTH, LOADER, rate

EVERYTHING = {
    "claim_scope": BOTH,
    "outputs": ["main", "appendix", "agreement", "coverage"],
    "formats": ["markdown", "csv", "latex", "svg", "pdf", "png"],
}


@pytest.fixture
def published(desk):
    desk.measure()
    write_folder(desk.lab.path / "out", desk.generate())
    return desk


def test_outputs_are_the_same_whatever_the_place_order_locale_zone_and_hash_seed(desk):
    desk.measure()
    desk.spec(**EVERYTHING)
    desk.lab.variables |= {"LC_ALL": "C", "TZ": "UTC", "PYTHONHASHSEED": "1", "PYTHONUTF8": "0"}
    desk.publish()
    moved = desk.lab.path / "élse where"
    shutil.copytree(desk.lab.root, moved, ignore=shutil.ignore_patterns("runs"))
    bundles = sorted(desk.lab.root.glob("runs/*"))
    for bundle in random.Random(1).sample(bundles, len(bundles)):
        shutil.copytree(bundle, moved / "runs" / bundle.name)
    (desk.lab.path / "matplotlibrc").write_text("font.size: 30\naxes.formatter.use_locale: True")
    desk.lab.variables |= {"LC_ALL": "de_DE.UTF-8", "TZ": "Asia/Kathmandu", "PYTHONHASHSEED": "2"}
    desk.lab.variables |= {"SOURCE_DATE_EPOCH": "1", "LOCPATH": str(desk.lab.path)}
    german = ["localedef", "-i", "de_DE", "-f", "UTF-8", desk.lab.path / "de_DE.UTF-8"]
    if not shutil.which("localedef") or subprocess.run(german, check=False).returncode:
        assert not os.environ.get("PROGRAMS_ARE_REQUIRED"), "the locale's sources are missing"
        desk.lab.variables["LC_ALL"] = "C.UTF-8"
    desk.spec(**EVERYTHING | {"formats": EVERYTHING["formats"][::-1]})
    desk.publish(root=moved, output="other/out")
    files = desk.published()
    assert files == desk.published("other/out")
    assert len(files) == 2 + 4 * 3 + 6 * 3
    provenance = files.json("provenance.json")
    assert provenance["outputs"] == {
        name: hashlib.sha256(data).hexdigest()
        for name, data in files.items()
        if name != "provenance.json"
    }
    assert provenance["bundle_ids"] == sorted(
        b["COMMITTED"]["bundle_id"] for b in desk.lab.bundles()
    )


def test_check_passes_writes_nothing_and_leaves_other_files_alone(published):
    (published.lab.path / "out/main.tex").write_text("my paper")
    (published.lab.path / "out/figure-main.pdf").write_text("my own figure")
    before = published.published()
    assert published.publish("--check").json["current"]
    published.publish()
    assert published.published() == before
    published.spec(**LOADER, formats="pdf")
    assert "figure-main.pdf: is not from `publish`" in published.publish(status=2).stderr
    assert "results.json: missing" in published.publish("--check", output="new", status=1).stderr
    assert not (published.lab.path / "new").exists()


@pytest.mark.parametrize("name", ["table-main.tex", "results.json", "provenance.json"])
def test_check_names_an_edited_or_missing_output(published, name):
    path = published.lab.path / "out" / name
    path.write_bytes(path.read_bytes().replace(b"1", b"2", 1))
    output = published.publish("--check", status=1)
    assert [each["path"] for each in output.json["differences"]] == [str(path)]
    assert "edited" in output.stderr
    path.unlink()
    assert f"out/{name}: missing" in published.publish("--check", status=1).stderr


def test_check_names_a_stale_output_and_publishing_removes_it(published):
    published.spec(**LOADER, outputs="main")
    assert "table-appendix.md: stale" in published.publish("--check", status=1).stderr
    assert "table-appendix.md" in published.publish().json["removed"]
    published.publish("--check")


def test_check_names_a_changed_sample(published):
    path = next(published.lab.root.glob("runs/*/samples.json"))
    samples = json.loads(path.read_text())
    samples["passes"][0]["turn_nanoseconds"][0] += 1
    path.write_text(json.dumps(samples))
    for flags in (["--check"], []):
        error = published.publish(*flags, status=1).stderr
        assert f"{path.parent}: samples.json: does not match its hash" in error


def test_check_fails_for_a_new_matching_bundle_and_not_for_another(desk):
    desk.measure()
    desk.spec(**LOADER | {"filters": LOADER["filters"] | {"label": "none"}})
    desk.publish()
    desk.measure(lambda c, b: rate(c, b, "again"), label="a" * 32)
    desk.publish("--check")
    desk.measure(machine="another")
    error = desk.publish("--check", status=1).stderr
    assert "out/table-main.md: stale" in error
    assert "provenance.json: stale or edited: the selection has gained 36 matching bundles" in error


def test_an_unrelated_commit_changes_nothing_and_a_change_of_generator_is_said(published):
    """The program runs from a checkout of its own here, so that it can get commits."""
    checkout = published.lab.path / "checkout"
    shutil.copytree(PROJECT / "imread_benchmark", checkout / "imread_benchmark")
    published.lab.variables["PYTHONPATH"] = str(checkout)
    (checkout / "README.md").write_text("words")
    with open(checkout / "imread_benchmark/decode/cli.py", "a") as file:
        file.write("# unrelated\n")
    published.lab.commit(checkout)
    published.publish("--check")
    with open(checkout / "imread_benchmark/evidence/statistics.py", "a") as file:
        file.write("# related\n")
    assert "it differs in generator_revision" in published.publish("--check", status=1).stderr


def test_a_failed_write_leaves_the_old_outputs_whole(published):
    before = published.published()
    published.spec(**LOADER, practical_margin_percent=10)

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    assert "File too large" in published.publish(status=1, preexec_fn=fill).stderr
    assert published.published() == before


def test_a_failed_rename_leaves_the_old_outputs_whole(published, monkeypatch):
    before, replace = published.published(), Path.replace
    generated = published.generate(**LOADER, practical_margin_percent=10, outputs="coverage")

    def fail_at_last(path, target):
        if path.name == "provenance.json":
            raise OSError(28, "no room")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_at_last)
    with pytest.raises(OSError, match="no room"):
        write_folder(published.lab.path / "out", generated)
    assert published.published() == before


def test_another_programs_results_file_is_never_replaced(published):
    (published.lab.path / "results.json").write_text('{"accuracy": 0.9}')
    assert "is not from `publish`" in published.publish(output=".", status=2).stderr
    assert not list(published.lab.path.glob("table-*"))


def test_real_bundles_of_the_first_release_publish(desk):
    desk.spec(claim_scope=BOTH, outputs=EVERYTHING["outputs"])
    assert desk.publish(root=PROJECT / "tests/frozen/2.0/root").json["bundle_count"] == 8
