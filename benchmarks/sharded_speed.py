"""Shards and Parquet as a source: `python benchmarks/sharded_speed.py FOLDER PYTHON [PART]...`

PYTHON has `webdataset` and `datasets`, which write the files from the folder's JPEGs. The parts:
`read` compares with those libraries; `check` and `start` compare a dataset with a larger one.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from imread_benchmark.datasets.open_path import open_source

ROUNDS = 5
KINDS = ("shards", "parquet")
BARE = Path(__file__).with_name("bare") / "sharded.py"
OURS = [sys.executable, "-m", "imread_benchmark.cli"]
OFFLINE = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}


def write(python, *arguments):
    subprocess.run([python, BARE, "write", *map(str, arguments)], env=OFFLINE, check=True)


def read_ours(path):
    began = time.perf_counter()
    with open_source(path) as source:
        sizes = [len(source.read(found).data) for found in source.stream().files]
    return time.perf_counter() - began, len(sizes), sum(sizes)


def spread(ratios):
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def read(folder, python, scratch):
    """The first round of each pays for imports, and is left out."""
    write(python, folder, scratch, 2, 1500)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, BARE], env=OFFLINE, **pipes) as library:
        for kind in KINDS:
            rates, ratios = [], []
            for _ in range(ROUNDS + 1):
                print(scratch / kind, file=library.stdin, flush=True)
                theirs, *totals = map(float, library.stdout.readline().split())
                ours, *our_totals = read_ours(scratch / kind)
                assert totals == our_totals
                rates.append(totals[0] / ours)
                ratios.append(theirs / ours)
            rate, ratio = median(rates[1:]), spread(ratios[1:])
            print(f"{kind}: {rate:,.0f} images/s, {ratio} the library's (target 1x)", flush=True)


def timed_check(path):
    """Seconds, and the largest process's peak memory in MB."""
    command = [*OURS, "dataset", "check", path, "--decoder=pillow", f"--csv={path}.csv"]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, command
    return time.monotonic() - began, usage.ru_maxrss / 1000


def check(folder, python, scratch):
    sizes = {"small": (1, 500), "files": (10, 500), "rows": (1, 5000)}
    for name, size in sizes.items():
        write(python, folder, scratch / name, *size)
    for kind in KINDS:
        (seconds, memory), *larger = (timed_check(scratch / name / kind) for name in sizes)
        print(f"{kind}: 500 images in {seconds:.1f} s and {memory:.0f} MB")
        for what, (more_seconds, more_memory) in zip(("files", "rows"), larger, strict=True):
            ratio = more_seconds / seconds
            print(f"  ten times the {what}: {ratio:.1f}x (target 11x), {more_memory:.0f} MB")


def timed_sample(path):
    """Seconds from the start of `run` until it has its sample."""
    with tempfile.TemporaryDirectory() as output:
        command = [*OURS, "run", path, "--decoder=pillow", "--decode-only", f"--output={output}"]
        began = time.monotonic()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if line.startswith("auditing"))
            seconds = time.monotonic() - began
            process.terminate()
    return seconds


def start(folder, python, scratch):
    """The thousand files are links to the ten."""
    write(python, folder, scratch, 10, 300)
    for kind in KINDS:
        ten, thousand = sorted((scratch / kind).iterdir()), scratch / f"many-{kind}"
        thousand.mkdir()
        for number in range(1000):
            (thousand / f"train-{number:06}{ten[0].suffix}").hardlink_to(ten[number % 10])
        rounds = [(timed_sample(scratch / kind), timed_sample(thousand)) for _ in range(ROUNDS)]
        ratios = [many / few for few, many in rounds]
        seconds = median(few for few, _ in rounds)
        print(f"{kind}: a sample of 10 files in {seconds:.1f} s; of 1,000, {spread(ratios)} that")


def main():
    folder, python, *names = sys.argv[1:]
    parts = {"read": read, "check": check, "start": start}
    for name in names or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](folder, python, Path(scratch))


if __name__ == "__main__":
    main()
