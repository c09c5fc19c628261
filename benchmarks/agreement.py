"""Does `run` confirm what a bare script measures? `python benchmarks/agreement.py FOLDER`.

The ratio is simplejpeg's to Pillow's. Each round takes it from fresh bare scripts, and from blocks
with the settings of the last stage of `run`. Exits with 1 if they differ by over 2%.
"""

import argparse
import random
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from campaigns import campaigns, ratio_text

from imread_benchmark.decode.stages import CONFIRMING, DECODE_ONLY_SECONDS, LOADER_SECONDS
from imread_benchmark.evidence.statistics import paired_ratio

BARE = Path(__file__).with_name("bare")
DECODERS = ("simplejpeg", "pillow")
CASES = {"decoding alone": None, "0 workers": 0, "2 workers": 2}
BLOCKS = 2
LIMIT = 0.02
ON_A_PADDED_HEAP = """
import runpy, sys
padding = [bytearray(size) for size in {}]
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
"""Memory layout moves Pillow's rate by several percent, so each round has another."""


def bare_ratio(folder, workers, seed):
    """Two processes alternate, a whole epoch each, so that drift cancels a little."""
    padded = ON_A_PADDED_HEAP.format(random.Random(seed).choices(range(600, 100_000), k=8))
    script = ["-c", padded, BARE / ("decode.py" if workers is None else "loader.py")]
    arguments = [folder] if workers is None else [workers, 32, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        commands = ([sys.executable, *map(str, [*script, name, *arguments])] for name in DECODERS)
        sides = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]

        def rate(side):
            images, seconds = map(float, side.stdout.readline().split())
            return images / seconds

        for side in sides:  # imports and a warm-up
            print(file=side.stdin, flush=True)
        list(map(rate, sides))
        rates = ([], [])
        for place in (0, 1, 1, 0) * (8 if workers is None else 2):
            print(file=sides[place].stdin, flush=True)
            rates[place].append(rate(sides[place]))
    return paired_ratio(*rates).value


def confirmed_ratio(measure, workers, seed):
    profiles = [{"workers": workers, "batch_size": 32}]
    loader = {"loader-supply": {"delivery": "tensor", "crop": 224, "worker_profiles": profiles}}
    frozen = {
        "schedule": "frozen",
        "timed_passes_per_run": 1,
        "minimum_timed_seconds": DECODE_ONLY_SECONDS if workers is None else LOADER_SECONDS,
    }
    cells = measure(
        seed=seed,
        repetitions=BLOCKS,
        matrix={
            "decoders": DECODERS,
            "protocols": ["decode-memory"] if workers is None else loader,
        },
        measurement=CONFIRMING.model_dump(mode="json") | frozen,
        execution={"start": "fork"},
    )
    return paired_ratio(*(cells[name, None].rates(range(BLOCKS)) for name in DECODERS)).value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a flat folder of .jpg files")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    options = parser.parse_args()
    cases = {name: workers for name, workers in CASES.items() if options.only in name}
    found = {name: [] for name in cases}
    for seed in range(options.rounds):
        with campaigns(options.folder) as measure:  # so each round has a parent of its own
            for name, workers in cases.items():
                bare = bare_ratio(options.folder, workers, seed)
                ours = confirmed_ratio(measure, workers, seed)
                found[name].append((bare, ours))
                print(f"round {seed}, {name}: bare {bare:.3f}, run {ours:.3f}", flush=True)
    missed = False
    for name, rounds in found.items():
        bare, ours = zip(*rounds, strict=True)
        agreement = paired_ratio(ours, bare)
        missed |= abs(agreement.value - 1) > LIMIT
        means = "bare {:.3f}, run {:.3f}".format(*map(statistics.geometric_mean, (bare, ours)))
        print(f"{name}: {means}, run / bare {ratio_text(agreement)}")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
