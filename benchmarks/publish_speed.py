"""Validation and publication against reading, hashing and parsing the same files.

    python -m benchmarks.publish_speed [BUNDLES]...

The bundles are valid ones of the paper's matrix, with invented rates and a real environment's size.
"""

import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.plans.writer import instantiate
from tests import images
from tests.bundles import invent
from tests.lab import PROJECT

ROUNDS = 5
PLAIN = """
import hashlib, json, os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            data = file.read()
        hashlib.sha256(data).hexdigest()
        json.loads(data)
"""
SPEC = """
claim_scope: [decoder-capacity, loader-supply]
outputs: [main, appendix, agreement, coverage]
"""


def make_root(folder, count):
    """A platform for each 375 bundles, or part of them."""
    items = [NewItem(name, None, data) for name, data in images.plain().items()]
    package = build_package("invented", {"main": items}, folder, {})
    [plan] = instantiate(PROJECT / "examples/fodb-experiment.template.yaml", package, [], folder)
    noise = random.Random(0)
    for number in range(math.ceil(count / plan.run_count)):
        invent(folder / "root", plan, lambda *_: noise.gauss(100, 3), machine=f"machine-{number}")
    return len(os.listdir(folder / "root/runs"))


def seconds(*arguments):
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def compare(count):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        count, root, program = make_root(folder, count), folder / "root", "imread_benchmark.cli"
        (folder / "spec.yaml").write_text(SPEC)
        os.sync()
        places = ("--artifact-root", root, "--output-dir", folder / "out")
        rounds = [
            (
                seconds("-c", PLAIN, root),
                seconds("-m", program, "artifacts", "validate", root),
                seconds("-m", program, "publish", folder / "spec.yaml", *places),
            )
            for _ in range(ROUNDS)
        ]
    print(f"{count:,} bundles: reading, hashing and parsing {median(r[0] for r in rounds):.2f} s")
    for column, name in ((1, "validate"), (2, "publish, which validates too")):
        own, ratios = median(r[column] for r in rounds), sorted(r[column] / r[0] for r in rounds)
        print(
            f"  {name}: {own:.2f} s, {own / count * 1000:.2f} ms a bundle, "
            f"ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})",
            flush=True,
        )


if __name__ == "__main__":
    os.fsync = lambda _: None  # invented bundles need not outlive a crash
    for each in map(int, sys.argv[1:] or (2500, 5000, 10000)):
        compare(each)
