"""Check `profile` and `apply` on a GPU, in under eight minutes: `on_gpu.py JPEGS`.

For each worker count it prints the wait by the script's own clock beside ours, the gain in images
trained a second, and whether the batches, which are pinned, were the same.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from apply_gain import make_data

PROGRAM = [sys.executable, "-m", "imread_benchmark.cli"]
SCRIPT = Path(__file__).parent / "bare" / "gpu.py"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), done.stderr


def check(script, output):
    bare, _ = run(*script)
    applied, said = run(*PROGRAM, "apply", "--", *script)
    ours = re.search(r"waited for data (\d+%)", said)[1]
    print(f"  the same batches: {bare['batches'] == applied['batches']}")
    for epoch, (before, after) in enumerate(zip(bare["rates"], applied["rates"], strict=True), 1):
        print(f"  epoch {epoch}: {before:,.0f} images/s, and {after / before:.2f}x under apply")
    print(f"  the wait under apply: {applied['wait']:.0%} by its own clock, {ours} by ours")
    print("".join(f"    {line}\n" for line in said.splitlines()), end="", flush=True)
    answer, _ = run(*PROGRAM, "profile", "--json", "--output", output, "--", *script)
    share, fix = answer["diagnosis"]["td_share"], answer["fix"]
    print(f"  the wait without: {bare['wait']:.0%} by its own clock, {share:.0%} by profile")
    print(f"  profile's bound on the gain: {fix and fix['training_gain']}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--workers", nargs="+", default=["4", "16"])
    parser.add_argument("--count", type=int, default=15360, help="images in an epoch")
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as output:
        make_data("imagenet", options.images, options.count, Path(folder))
        for workers in options.workers:
            print(f"{workers} workers", flush=True)
            check([sys.executable, SCRIPT, folder, workers, *others], output)
