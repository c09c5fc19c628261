"""Does `storage compare` measure what a bare script does? `storage_overhead.py FOLDER [FLAG]...`

The flags go to `storage compare`. Just before and after each block is timed, a fresh bare
DataLoader runs an epoch of about a second on each of its layouts.
Exits with 1 if a rate is not within 5% of the script's.
"""

import math
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from campaigns import ratio_text

from imread_benchmark.api import load_runs
from imread_benchmark.cli.app import app
from imread_benchmark.evidence.statistics import paired_ratio
from imread_benchmark.measure.turns import Turns
from imread_benchmark.report.names import settings_parts

BARE = Path(__file__).with_name("bare") / "layouts.py"
TARGET = 0.05

FIRST_EPOCH = 64

epochs, names = defaultdict(list), {}
take_pass = Turns.take_pass


def epoch(script):
    print(file=script.stdin, flush=True)
    return tuple(map(float, script.stdout.readline().split()))


def bare(process, samples):
    config = process.planned.config
    kind = config.on_disk.stored_as.container.name + " mmap" * config.settings.get("mmap", 0)
    words = [kind, process.given.arguments["roots"][0], config.workers]
    words += [config.settings["batch_size"], samples]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    script = subprocess.Popen([sys.executable, BARE, *map(str, words)], **pipes)
    epoch(script)  # its imports and its warm-up
    return script


@cache
def epoch_length(name):
    """From a first, short epoch."""
    process = next(process for process, its in names.items() if its == name)
    with bare(process, FIRST_EPOCH) as script:
        samples, seconds = epoch(script)
    return FIRST_EPOCH * math.ceil(samples / seconds / FIRST_EPOCH)


def between_epochs(turns):
    names.update({process: settings_parts(process.planned.config)[0] for process in turns.group})
    with ExitStack() as stack:
        scripts = {p: stack.enter_context(bare(p, epoch_length(names[p]))) for p in turns.group}
        for process, script in scripts.items():
            epochs[process.planned.run_key].append(epoch(script))
        take_pass(turns)
        for process, script in scripts.items():
            epochs[process.planned.run_key].append(epoch(script))


def main():
    with TemporaryDirectory() as output, patch.object(Turns, "take_pass", between_epochs):
        words = ["storage", "compare", *sys.argv[1:], "--cache=warm", f"--output={output}"]
        app(words, standalone_mode=False)
        runs = load_runs(output)
    pairs, missed = defaultdict(list), False
    by_key = {process.planned.run_key: name for process, name in names.items()}
    for run in runs:
        samples, seconds = map(sum, zip(*epochs[run.run_key], strict=True))
        pairs[by_key[run.run_key]].append((run.images_per_second, samples / seconds))
    for name, rates in pairs.items():
        ratio = paired_ratio(*zip(*rates, strict=True))
        missed |= not (met := abs(ratio.value - 1) <= TARGET)
        print(f"{name}: {ratio_text(ratio)}; within {TARGET:.0%}: {met}")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
