"""Do the quick methods give the same ratio? `python benchmarks/agreement.py FOLDER`.

The ratio is simplejpeg's to Pillow's. Each round takes it from fresh bare scripts, from a block of
executed runs and from blocks of forked ones, the last two measured as `run` measures them.
Exits with 1 if two methods differ by over 3%.
"""

import argparse
import math
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from campaigns import campaigns, ratio_text

from imread_benchmark.analysis.statistics import paired_ratio
from imread_benchmark.workflows.run.stages import DECODE_SECONDS, LOADER_SECONDS

BARE = Path(__file__).with_name("bare")
DECODERS = ("simplejpeg", "pillow")
CASES = {"decoding alone": None, "0 workers": 0, "2 workers": 2}


def bare_ratio(folder, workers):
    """Two processes alternate, a whole epoch each, so that drift cancels a little."""
    script = [BARE / "decode.py"] if workers is None else [BARE / "loader.py"]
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


def block_ratios(measure, workers, start, seed, blocks):
    profiles = [{"workers": workers, "batch_size": 32}]
    loader = {"loader-supply": {"delivery": "tensor", "crop": 224, "worker_profiles": profiles}}
    cells = measure(
        seed=seed,
        repetitions=blocks,
        matrix={
            "decoders": DECODERS,
            "protocols": ["decode-memory"] if workers is None else loader,
        },
        measurement={
            "schedule": "frozen",
            "warmup_passes": 0,
            "minimum_timed_seconds": DECODE_SECONDS if workers is None else LOADER_SECONDS,
        },
        execution={"start": start},
    )
    first, second = (cells[name, None].rates(range(blocks)) for name in DECODERS)
    return [a / b for a, b in zip(first, second, strict=True)]


def spread(ratios):
    return statistics.stdev(map(math.log, ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a flat folder of .jpg files")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    options = parser.parse_args()
    cases = {name: workers for name, workers in CASES.items() if options.only in name}
    found = {name: {"bare": [], "exec": [], "fork": []} for name in cases}
    for seed in range(options.rounds):
        with campaigns(options.folder) as measure:  # so each round has a parent of its own
            for name, workers in cases.items():
                found[name]["bare"].append([bare_ratio(options.folder, workers)])
                for start, blocks in (("exec", 2), ("fork", 3)):
                    found[name][start].append(block_ratios(measure, workers, start, seed, blocks))
    missed = False
    for name, methods in found.items():
        means = {
            key: list(map(statistics.geometric_mean, rounds)) for key, rounds in methods.items()
        }
        for key, values in means.items():
            print(f"{name}, {key}: {ratio_text(paired_ratio(values, [1] * len(values)))}")
        for first, second in (("fork", "exec"), ("fork", "bare")):
            agreement = paired_ratio(means[first], means[second])
            missed |= abs(agreement.value - 1) > 0.03
            print(f"{name}, {first} / {second}: {ratio_text(agreement)}")
        for start in ("exec", "fork"):  # a parent's layout would show between the rounds
            within = math.sqrt(statistics.fmean(spread(one) ** 2 for one in methods[start]))
            overall = spread([ratio for one in methods[start] for ratio in one])
            print(f"{name}, {start}: noise {within:.1%} within a round, {overall:.1%} over all")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
