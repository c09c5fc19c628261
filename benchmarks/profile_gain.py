"""Does `apply` gain what `profile` promises? `python benchmarks/profile_gain.py --web ...`.

`bare/recipe.py` times itself, in turn with and without the fix. Exits with 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from campaigns import ratio_text
from time_to_answer import import_seconds

from imread_benchmark.analysis.statistics import paired_ratio

PROGRAM = [sys.executable, "-m", "imread_benchmark.cli"]
CASES = {
    "floats": ("web", "floats", 32, 1.9),
    "uint8": ("web", "uint8", 32, 2),
    "timm": ("web", "timm", 32, 2.2),
    "camera": ("camera", "floats", 8, 4),
}
"""Each one's images, recipe, batch size and target."""
MOST_IMPORTS, MOST_QUICK_IMPORTS = 30, 8


def printed(command):
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def profiled(words):
    """The answer, and the seconds that it took, with the script's own start."""
    began = time.monotonic()
    return json.loads(printed([*PROGRAM, "profile", "--json", *words])), time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--web", type=Path, help="a flat folder of small JPEGs")
    parser.add_argument("--camera", type=Path, help="a flat folder of large JPEGs")
    parser.add_argument("--python", default=sys.executable, help="one that has timm")
    parser.add_argument("--pairs", type=int, default=6)
    options, missed = parser.parse_args(), False
    unit = statistics.median(import_seconds() for _ in range(3))
    for name in options.cases or CASES:
        images, recipe, batch_size, target = CASES[name]
        with TemporaryDirectory() as scratch:
            (root := Path(scratch, "images")).mkdir()
            (root / "class").symlink_to(getattr(options, images).absolute())
            script = [options.python, Path(__file__).with_name("bare") / "recipe.py"]
            script += [recipe, root, str(batch_size)]
            words = [f"--output={scratch}/out", "--", *script]
            quick = profiled(["--no-search", *words])[1] / unit
            answer, seconds = profiled(words)
            fix, imports = answer["fix"], seconds / unit
            both = ([*PROGRAM, "apply", *words], script)
            ways = [1 if pair % 2 else -1 for pair in range(options.pairs)]  # so that drift cancels
            rates = [[float(printed(command)) for command in both[::way]][::way] for way in ways]
        gain, promised = paired_ratio(*zip(*rates, strict=True)), fix["ratio_to_present"]
        missed |= promised < target or abs(gain.value / promised - 1) > 0.1
        changes = ", ".join(f"{change['name']} {change['gain']:.2f}" for change in fix["changes"])
        missed |= imports > MOST_IMPORTS or quick > MOST_QUICK_IMPORTS
        print(f"{name}: promised {promised:.2f} {fix['interval']}; {changes}")
        print(f"  {imports:.1f} imports of {unit:.1f} s; with --no-search {quick:.1f}")
        print(f"  {fix['psnr_db']} dB; under apply {ratio_text(gain)}; target {target}", flush=True)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
