"""The parts that CONTRIBUTING.md shows are measured, with no change beyond those that it names."""

import re
import shutil

import pytest

from tests.lab import PROJECT
from tests.worker import gym

EXAMPLE = re.compile(r"^`(imread_benchmark/\S+\.py)`[^\n]*\n\n```python\n(.*?)```", re.M | re.S)


@pytest.mark.large
def test_a_new_layout_engine_and_transform_are_measured(lab):
    source = shutil.copytree(PROJECT / "imread_benchmark", lab.path / "copy/imread_benchmark")
    examples = EXAMPLE.findall((PROJECT / "CONTRIBUTING.md").read_text())
    assert len(examples) == 3
    for name, text in examples:
        (source.parent / name).write_text(text)
    section, start = source / "plans/protocols/storage_supply.py", "    paired: Paired"
    section.write_text(section.read_text().replace(start, f"    flip: bool | None = None\n{start}"))
    gym.plan(lab, "storage-supply", crop=32)
    plan, keys = lab.path / "plan.yaml", "crop: 32"
    more = [
        "flip: true",
        "layouts: [npz, tiles-npz]",
        "worker_profiles: {workers: 1, loader: one-thread}",
    ]
    plan.write_text(plan.read_text().replace(keys, "\n      ".join([keys, *more])))
    lab.variables["PYTHONPATH"] = str(source.parent)
    assert lab.campaign().counts == (2, 0, 0)
    settings = [bundle["run"]["config"]["settings"] for bundle in lab.bundles()]
    assert sorted((s["layout"], s["loader"], s["flip"]) for s in settings) == [
        ("npz", "one-thread", True),
        ("tiles-npz", "one-thread", True),
    ]
    lab.cli("report", lab.root, "--output", "page.html")
    page = (lab.path / "page.html").read_text()
    assert "tiles-npz + one thread" in page
    assert "flipped" in page
