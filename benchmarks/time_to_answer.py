"""How long does each job take, and how sharp is `run`? `python benchmarks/time_to_answer.py ...`.

Times are in imports of torch. Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
import threading
import time

import psutil

JOBS = {
    "run": ("web", "run", 25),
    "storage": ("lossless", "storage compare --crop=128", 20),
    "train": ("camera", "train compare --step-ms=40", 35),
    "gate": ("web", "gate", 5),
}
"""Each one's images, its words, and its target."""


def import_seconds():
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", "import torch"], check=True)
    return time.monotonic() - began


def watch(process, seen):
    """The coordinator's own peak memory, and whether it ever mapped torch."""
    with contextlib.suppress(psutil.Error, OSError, IndexError):
        while True:
            with open(f"/proc/{process.pid}/status") as status:
                seen["peak"] = int(status.read().split("VmHWM:")[1].split()[0]) * 1024
            with open(f"/proc/{process.pid}/maps") as maps:
                seen["torch"] |= "libtorch" in maps.read()
            time.sleep(0.25)


def timed(words):
    """Returns the seconds and the answer, and prints when each stage began."""
    seen = {"torch": False}
    with tempfile.TemporaryDirectory() as output, tempfile.TemporaryFile() as answer:
        command = [sys.executable, "-m", "imread_benchmark.cli", *words, "--json"]
        began = time.monotonic()
        process = subprocess.Popen(
            [*command, "--output", output], stdout=answer, stderr=subprocess.PIPE
        )
        threading.Thread(target=watch, args=(process, seen), daemon=True).start()
        for line in process.stderr:
            if line.startswith((b"auditing", b"First ranking")) or line.endswith(b" runs\n"):
                print(f"  at {time.monotonic() - began:.1f} s, {line.decode().strip()}")
        if process.wait():
            sys.exit(f"{words} exited with {process.returncode}")
        seconds = time.monotonic() - began
        print(f"  coordinator: {seen['peak'] / 1e6:.0f} MB; mapped torch: {seen['torch']}")
        answer.seek(0)
        return seconds, json.load(answer)


def is_sharp(rows):
    """Whether the ratios with workers are within 6%, and the contenders' decoding within 3%."""
    contenders, met = {row["decoder"] for row in rows if row["workers"]}, True
    for row in rows:
        if row["interval"] and row["decoder"] in contenders:
            width = math.sqrt(row["interval"][1] / row["interval"][0]) - 1
            met &= width <= {None: 0.03, 0: math.inf}.get(row["workers"], 0.06)
            how = "decoding" if row["workers"] is None else f"{row['workers']} workers"
            print(
                f"  {row['decoder']}, {how}: {row['ratio_to_baseline']:.2f}x Pillow, ±{width:.1%}"
            )
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)}; by default all")
    parser.add_argument("--web", help="a folder of small JPEGs")
    parser.add_argument("--lossless", help="a folder of large PNGs")
    parser.add_argument("--camera", help="a folder of large JPEGs")
    options, missed = parser.parse_args(), False
    for name in options.jobs or JOBS:
        images, words, target = JOBS[name]
        if not (folder := getattr(options, images)):
            continue
        print(words, flush=True)
        imports = [import_seconds() for _ in range(2)]
        seconds, answer = timed([*words.split(), folder])
        unit = statistics.median([*imports, import_seconds()])
        missed |= (name == "run" and not is_sharp(answer["results"])) or seconds / unit > target
        print(
            f"  {seconds:.0f} s, or {seconds / unit:.1f} imports of {unit:.1f} s; target {target}"
        )
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
