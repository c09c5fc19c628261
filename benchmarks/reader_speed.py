"""Are our Datasets as quick as plain code? `python benchmarks/reader_speed.py FOLDER`.

FOLDER holds 2K PNGs. In one process, each Dataset and its plain twin take turns on the same
entries. Exits with 1 if ours is shown to be slower, or if no layout gives 100 times the patches
that the whole PNGs do.
"""

import argparse
import random
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bare.layouts import CROP, KINDS
from campaigns import ratio_text

from imread_benchmark.data import FileDataset, LmdbDataset, NpyDataset
from imread_benchmark.evidence.statistics import paired_ratio

OURS = {
    "files": (FileDataset, "png"),
    "npy": (NpyDataset, "npy"),
    "npy mmap": (partial(NpyDataset, mmap=True), "npy"),
    "lmdb": (LmdbDataset, "lmdb"),
    "lmdb-raw": (LmdbDataset, "lmdb-raw"),
}
TURN_SECONDS = 0.01
LEAST_GAIN = 100


def build(folder, stored_as, output, tiled):
    """Whole images are tiles as large as any image, which the converter copies."""
    size = 480 if tiled else 100_000
    words = ["tiles", folder, output, f"--size={size}", "--keep-small", f"--format={stored_as}"]
    command = [sys.executable, "-m", "imread_benchmark.cli", "dataset", *words]
    subprocess.run(command, check=True, capture_output=True)


def seconds(dataset, indices):
    began = time.perf_counter()
    for index in indices:
        dataset[index]
    return time.perf_counter() - began


def race(makers, roots, blocks, turns):
    """Each side's rate in each block. The sides swap copies, since page placement moves a rate."""
    rates = [[], []]
    for block in range(blocks):
        sides = [make(roots[(side + block) % 2]) for side, make in enumerate(makers)]
        every = range(len(sides[0]))
        each = min(seconds(side, every) for side in sides * 2) / len(every)
        count, totals = max(1, round(TURN_SECONDS / each)), [0.0, 0.0]
        for turn in range(turns):
            indices = random.choices(every, k=count)
            for side in (turn % 2, 1 - turn % 2):
                totals[side] += seconds(sides[side], indices)
        for own, total in zip(rates, totals, strict=True):
            own.append(count * turns / total)
        sides.clear()  # which closes the databases
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--blocks", type=int, default=6)
    parser.add_argument("--turns", type=int, default=20)
    options = parser.parse_args()
    random.seed(0)
    found, missed = {}, False
    for tiled in (False, True):
        for kind, (ours, stored_as) in OURS.items():
            with TemporaryDirectory() as scratch:
                roots = [Path(scratch, name + ".lmdb" * ("lmdb" in kind)) for name in "ab"]
                build(options.folder, stored_as, roots[0], tiled)
                shutil.copytree(*roots)
                makers = (partial(ours, crop=CROP), KINDS[kind])
                own, plain = race(makers, roots, options.blocks, options.turns)
            name, ratio = "tiles, " * tiled + kind, paired_ratio(own, plain)
            found[name] = paired_ratio(own, [1] * len(own)).value
            missed |= ratio.interval[1] < 1
            print(
                f"{name}: {found[name]:,.1f} patches/s, {found[name] / found['files']:.1f} times "
                f"the whole files; over plain code {ratio_text(ratio)}",
                flush=True,
            )
    sys.exit(int(missed or max(found.values()) < LEAST_GAIN * found["files"]))


if __name__ == "__main__":
    main()
