"""What do turns buy, and do they change the answer? `python benchmarks/schedules.py FOLDER`.

A/A is OpenCV with its default thread count against OpenCV with that same count set. The two
schedules alternate, five blocks at a time. Exits with 1 if a target is missed.
"""

import argparse
import math
import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext

import cv2
from campaigns import campaigns, ratio_text

from imread_benchmark.evidence.statistics import paired_ratio, unpaired_ratio

SCHEDULES = ("sequential", "turns")


def burst():
    """Copy memory for 50 to 500 ms, rest as long, until the parent is gone."""
    draw, parent, data = random.Random(1), os.getppid(), bytearray(32 * 2**20)
    while os.getppid() == parent:
        end = time.monotonic() + draw.uniform(0.05, 0.5)
        while time.monotonic() < end:
            bytes(data)
        time.sleep(draw.uniform(0.05, 0.5))


@contextmanager
def bursty_load():
    with subprocess.Popen([sys.executable, __file__, "--burst"]) as process:
        try:
            yield
        finally:
            process.kill()


def collect(measure, blocks, first_seed):
    """For each schedule, the rates of OpenCV, its twin and simplejpeg, block by block."""
    threads = cv2.getNumThreads()
    decoders = {"opencv": {"threads": ["default", threads]}, "simplejpeg": {}}
    keys = (("opencv", None), ("opencv", threads), ("simplejpeg", None))
    rates = {schedule: ([], [], []) for schedule in SCHEDULES}
    for seed in range(first_seed, first_seed + math.ceil(blocks / 5)):
        for schedule in SCHEDULES:
            cells = measure(
                seed=seed,
                repetitions=5,
                matrix={"decoders": decoders, "protocols": ["decode-memory"]},
                measurement={
                    "schedule": schedule,
                    "warmup_passes": 0,
                    "minimum_timed_seconds": 0.1,
                },
            )
            for series, key in zip(rates[schedule], keys, strict=True):
                series.extend(cells[key].rates(range(5)))
    return rates


def quotients(first, second):
    return [a / b for a, b in zip(first, second, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a folder of JPEGs")
    parser.add_argument("--blocks", type=int, default=40)
    options = parser.parse_args()
    missed = False
    with campaigns(options.folder) as measure:
        for name, load, seed in (("quiet", nullcontext, 0), ("bursty", bursty_load, 1000)):
            with load():
                rates = collect(measure, options.blocks, seed)
            for schedule, (opencv, twin, simplejpeg) in rates.items():
                spread = statistics.stdev(map(math.log, quotients(opencv, twin)))
                missed |= schedule == "turns" and spread >= 0.04
                print(
                    f"{name}, {schedule}: A/A standard deviation {spread:.1%}; "
                    f"OpenCV / simplejpeg {ratio_text(paired_ratio(opencv, simplejpeg))}"
                )
            agreement = unpaired_ratio(*(quotients(r[0], r[2]) for r in rates.values()))
            agree = agreement.interval[0] <= 1 <= agreement.interval[1]
            missed |= not agree
            print(
                f"{name}, sequential / turns: {ratio_text(agreement)}; agree: {agree}", flush=True
            )
    sys.exit(int(missed))


if __name__ == "__main__":
    burst() if sys.argv[1:] == ["--burst"] else main()
