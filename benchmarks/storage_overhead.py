"""Does `storage compare` measure what a bare script does? `storage_overhead.py FOLDER [FLAG]...`

The flags go to `storage compare`, which is given more passes than it takes by itself. Before or
after each of its turns, a fresh bare DataLoader runs an epoch twice as long on the same layout.
Exits with 1 if a rate is not within 5% of the script's.
"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from campaigns import ratio_text

from imread_benchmark.analysis.statistics import paired_ratio
from imread_benchmark.api import load_runs
from imread_benchmark.cli.app import app
from imread_benchmark.execution.process import RunProcess
from imread_benchmark.report.names import settings_parts
from imread_benchmark.workflows.storage import design

BARE = Path(__file__).with_name("bare") / "layouts.py"
PASSES = 10
TARGET = 0.05

scripts, epochs, names = {}, defaultdict(list), {}
take_turn, finish = RunProcess.take_turn, RunProcess.finish


def epoch(script):
    print(file=script.stdin, flush=True)
    return tuple(map(float, script.stdout.readline().split()))


def alternate(process, start, count, lead_in=0):
    run, config = process.planned, process.planned.config
    if run.run_key not in scripts:
        names[run.run_key] = settings_parts(config)[0]
        kind = config.on_disk.stored_as.container.name + " mmap" * config.settings.get("mmap", 0)
        words = [kind, process.given.arguments["roots"][0], config.workers]
        words += [config.settings["batch_size"], 2 * count]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        scripts[run.run_key] = subprocess.Popen([sys.executable, BARE, *map(str, words)], **pipes)
        epoch(scripts[run.run_key])  # its imports and its warm-up
    own = epochs[run.run_key]
    if bare_first := (len(own) + run.block) % 2:
        own.append(epoch(scripts[run.run_key]))
    take_turn(process, start, count, lead_in)
    if not bare_first:
        own.append(epoch(scripts[run.run_key]))


def finish_both(process):
    scripts[process.planned.run_key].communicate()
    finish(process)


def main():
    with (
        TemporaryDirectory() as output,
        patch.multiple(RunProcess, take_turn=alternate, finish=finish_both),
        patch.object(design, "PASSES", PASSES),
    ):
        words = ["storage", "compare", *sys.argv[1:], "--cache=warm", f"--output={output}"]
        app(words, standalone_mode=False)
        runs = load_runs(output)
    pairs, missed = defaultdict(list), False
    for run in runs:
        samples, seconds = map(sum, zip(*epochs[run.run_key], strict=True))
        pairs[names[run.run_key]].append((run.images_per_second, samples / seconds))
    for name, rates in pairs.items():
        ratio = paired_ratio(*zip(*rates, strict=True))
        missed |= not (met := abs(ratio.value - 1) <= TARGET)
        print(f"{name}: {ratio_text(ratio)}; within {TARGET:.0%}: {met}")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
