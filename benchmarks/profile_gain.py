"""Does `apply` gain what `profile` promises? `python benchmarks/profile_gain.py --web JPEGS`.

`bare/pipelines.py` times its own epochs, in turn with and without `apply`. That is done with a
cache that holds all the images, with one that holds a third, and with an epoch of a few batches.
It also times the diagnosis and the whole answer, beyond the script's own start and steps.
Exits with 1 if a promise is over 10% from what arrives.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from apply_gain import APPLY, ROWS, SCRIPT, make_data, run
from time_to_answer import import_seconds

PROFILE = [*APPLY[:-1], "profile", "--json", "--loader=1", "--step-ms=0.1"]
CASES = {"whole": (1 / 2, 1, 4), "third": (1 / 2, 1 / 3, 4), "short": (1 / 16, 1, 10)}
"""Each one's share of the row's images, the share of those that is cached, and its epochs."""
TOLERANCE = 0.1


def promised(flags, command):
    """`profile`'s fix, and its seconds to the diagnosis and to the end, less the script's own."""
    with TemporaryDirectory() as output:
        began, words = time.monotonic(), [*PROFILE, *flags, f"--output={output}", "--", *command]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(words, **pipes) as process:
            lines = [(time.monotonic() - began, line) for line in process.stderr]
            answer, whole = json.load(process.stdout), time.monotonic() - began
    started, stopped, diagnosed = (
        next(seconds for seconds, line in lines if said in line)
        for said in ("waiting for the script", "the script is stopped", "A sample takes")
    )
    return answer["fix"], (diagnosed - (stopped - started), whole - (stopped - started))


def arrived(flags, command, epochs, rounds):
    """The gain in the first epoch, and from the third on, when the cache has filled."""
    ways = {"bare": ([], epochs // 2), "apply": ([*APPLY, *flags, "--"], epochs)}
    firsts, laters = [], []
    for number in range(rounds):
        order = list(ways.items())[:: 1 if number % 2 else -1]  # so that drift cancels
        took = {way: run(p, [*command, f"--epochs={n}"])["seconds"] for way, (p, n) in order}
        firsts.append(took["bare"][0] / took["apply"][0])
        laters.append(statistics.fmean(took["bare"][1:]) / statistics.fmean(took["apply"][2:]))
    return statistics.geometric_mean(firsts), statistics.geometric_mean(laters)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for images in ("web", "camera", "lossless"):
        parser.add_argument(f"--{images}", type=Path)
    parser.add_argument("--row", choices=ROWS, default="imagenet")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rounds", type=int, default=2)
    options, missed, unit = parser.parse_args(), False, import_seconds()
    name, images, count, batch_size = ROWS[options.row]
    whole_bytes = None
    for case in options.cases:
        part, share, epochs = CASES[case]
        with TemporaryDirectory() as folder:
            make_data(name, getattr(options, images), round(part * count), Path(folder))
            command = [sys.executable, SCRIPT, name, folder, f"--batch-size={batch_size}"]
            flags = []
            if share < 1:
                whole_bytes = whole_bytes or promised([], command)[0]["dataset_bytes"]
                flags = [f"--cache-gb={share * whole_bytes / 1e9}"]
            fix, seconds = promised(flags, command)
            whole_bytes = fix["dataset_bytes"] if case == "whole" else whole_bytes
            gains = arrived(flags, command, epochs, options.rounds)
        imports = " and ".join(f"{one / unit:.1f}" for one in seconds)
        print(f"{case}: {fix['cached_share']:.0%} cached; answers in {imports} imports of torch")
        for key, gain in zip(("first_epoch_ratio", "ratio_to_present"), gains, strict=True):
            missed |= abs(fix[key] / gain - 1) > TOLERANCE
            print(f"  {key}: promised {fix[key]:.2f}, arrived {gain:.2f}", flush=True)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
