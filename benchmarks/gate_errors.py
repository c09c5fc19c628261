"""How often is the gate wrong? `python benchmarks/gate_errors.py FOLDER [CASE]...`.

Each gate is the real command, with a seed of its own. Exits with 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from schedules import bursty_load

HEAVIER = ["--decoder=heavier:plain", "--decoder"]
CASES = {
    "same": ([], nullcontext, "equivalent", 0.9),
    "same-under-load": ([], bursty_load, "equivalent", 0.9),
    "10-percent": ([*HEAVIER, "heavier:by_10"], nullcontext, "slower", 0.95),
    "3-percent": (
        [*HEAVIER, "heavier:by_3", "--margin=1", "--blocks=30"],
        nullcontext,
        "slower",
        0.95,
    ),
}
LONGEST_SECONDS = 30


def gate(folder, flags, seed):
    with TemporaryDirectory() as output:
        command = [sys.executable, "-m", "imread_benchmark.cli", "gate", folder, *flags, "--json"]
        command += [f"--output={output}", f"--seed={seed}"]
        began = time.monotonic()
        done = subprocess.run(
            command, cwd=Path(__file__).with_name("bare"), capture_output=True, check=False
        )
        [result] = json.loads(done.stdout or sys.exit(done.stderr.decode()))["results"]
        return result, time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--gates", type=int, default=20)
    options, missed = parser.parse_args(), False
    for name in options.cases or CASES:
        flags, load, right, share = CASES[name]
        verdicts, seconds = Counter(), []
        with load():
            for seed in range(options.gates):
                result, took = gate(options.folder, flags, seed)
                verdicts[result["verdict"]] += 1
                seconds.append(took)
                shown = "{:.3f} ({:.3f} to {:.3f})".format(result["ratio"], *result["interval"])
                print(f"  {shown} {result['verdict']}, {took:.0f} s", flush=True)
        met = verdicts[right] >= share * options.gates and (
            right == "slower" or not verdicts["slower"]
        )
        met &= name != "same" or max(seconds) <= LONGEST_SECONDS
        missed |= not met
        times = f"median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s"
        print(f"{name}: {dict(verdicts)}; {times}; met: {met}", flush=True)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
