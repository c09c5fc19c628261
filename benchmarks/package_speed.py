"""Packaging against `tar` plus `sha256sum`: `python benchmarks/package_speed.py FOLDER [COUNT]...`

The datasets are copies of the folder's JPEGs, each made distinct by a comment.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

ROUNDS = 3


def make_dataset(originals, folder, count):
    size = 0
    for number, data in enumerate(islice(cycle(originals), count)):
        path = folder / f"{number // 1000:03}" / f"{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        size += path.write_bytes(data[:2] + b"\xff\xfe\x00\x0a%08d" % number + data[2:])
    return size


def timed(command, output):
    """Seconds, and the peak memory in MB. No earlier command's writes are left to flush."""
    output.mkdir()
    os.sync()
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    if status:
        sys.exit(f"{command} failed")
    shutil.rmtree(output)
    return seconds, usage.ru_maxrss / 1000


def compare(originals, count):
    with tempfile.TemporaryDirectory() as scratch:
        folder, output = Path(scratch, "images"), Path(scratch, "output")
        size = make_dataset(originals, folder, count)
        plain = ["sh", "-c", 'tar -cf "$2/t.tar" -C "$1" . && sha256sum "$2/t.tar"', "sh"]
        ours = [sys.executable, "-m", "imread_benchmark.cli", "dataset", "package", "--name=b"]
        ours += [f"--workload=all={folder}", f"--output-root={output}"]
        rounds = [
            (timed([*plain, folder, output], output)[0], *timed(ours, output))
            for _ in range(ROUNDS)
        ]
    plain_seconds, seconds, memory = map(median, zip(*rounds, strict=True))
    ratios = sorted(ours / plain for plain, ours, _ in rounds)
    print(
        f"{count:,} files, {size / 1e9:.2f} GB: tar and sha256sum {plain_seconds:.1f} s, packaging "
        f"{seconds:.1f} s, ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}), "
        f"peak memory {memory:.0f} MB",
        flush=True,
    )
    return seconds


def main():
    folder, *counts = sys.argv[1:]
    paths = sorted(p for p in Path(folder).rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    originals = [path.read_bytes() for path in paths]
    counts = [int(count) for count in counts] or [10_000, 100_000]
    first, *_, last = [compare(originals, count) for count in counts]
    print(f"{counts[-1]:,} items cost {last / first:.1f} times what {counts[0]:,} do")


if __name__ == "__main__":
    main()
