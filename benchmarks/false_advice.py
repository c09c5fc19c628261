"""How often does `run` advise a change for nothing? `python -m benchmarks.false_advice FOLDER`.

The real calls give it Pillow under five names. Exits with 1 if a change is advised in over 5% of
the simulated calls, or in over 10% of the real ones.
"""

import argparse
import json
import random
import subprocess
import sys
from tempfile import TemporaryDirectory

from tests.simulated_run import simulated_run


def real_advice(folder, flags, seed):
    twins = [f"--environment={name}={sys.executable}" for name in "abcd"]
    with TemporaryDirectory() as output:
        command = [sys.executable, "-m", "imread_benchmark.cli", "run", folder, *twins, *flags]
        command += [f"--output={output}", f"--seed={seed}", "--json"]
        answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return answer["recommendation"]["decoder"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `run`.")
    parser.add_argument("folder")
    parser.add_argument("--calls", type=int, default=20)
    (options, flags), missed = parser.parse_known_args(), False
    draw, speeds = random.Random(0), dict.fromkeys(["pillow", *"abcdefghijkl"], 100)
    for gain in (1, 1.6):
        advice = [simulated_run(draw, speeds, 0.03, gain)[0] for _ in range(2000)]
        missed |= (share := 1 - advice.count("pillow") / len(advice)) > 0.05
        print(f"simulated, where workers give {gain}x: {share:.1%} of {len(advice)}", flush=True)
    advice = [real_advice(options.folder, flags, seed) for seed in range(options.calls)]
    changes = len(advice) - advice.count("pillow")
    print(f"real: {changes} of {len(advice)}")
    sys.exit(int(missed or changes > 0.1 * len(advice)))


if __name__ == "__main__":
    main()
