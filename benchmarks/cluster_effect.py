"""Does an idle Dask worker change the measured rates? `python benchmarks/cluster_effect.py FOLDER`.

One worker runs throughout. It is stopped with SIGSTOP for every other pass of the same processes,
so drift cancels. The loader uses every core, so whatever Dask takes is taken from it.
"""

import argparse
import json
import math
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from unittest.mock import patch

import psutil
from campaigns import campaigns, ratio_text

from imread_benchmark.environments.resources import Resources
from imread_benchmark.evidence.statistics import paired_ratio
from imread_benchmark.measure.turns import Turns

PASSES = 16


def serve(stack, *words):
    command = [sys.executable, "-m", "imread_benchmark.cli", "cluster", *words]
    process = stack.enter_context(
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    )
    stack.callback(process.kill)
    printed = b"".join(process.stdout.readline() for _ in range(4))
    return psutil.Process(process.pid), json.loads(printed)["address"]


def is_on(number, block):
    return (number // 2 + number + block) % 2


def effect(measure, worker, blocks, protocols):
    take_pass = Turns.take_pass

    def alternate(turns, **options):
        on = is_on(len(turns.group[0].passes), turns.block)
        worker.send_signal(signal.SIGCONT if on else signal.SIGSTOP)
        time.sleep(0.05)  # what it does on waking is not what it does while idle
        take_pass(turns, **options)
        worker.send_signal(signal.SIGCONT)

    measurement = {"timed_passes_per_run": PASSES, "minimum_timed_seconds": 0.25}
    with patch.object(Turns, "take_pass", alternate):
        matrix = {"decoders": ["simplejpeg"], "protocols": protocols}
        [cell] = measure(repetitions=blocks, matrix=matrix, measurement=measurement).values()

    def rate(block, on):
        passes = enumerate(cell.blocks[block].samples.passes)
        own = [each for number, each in passes if is_on(number, block) == on]
        return sum(sum(p.turn_items) for p in own) / math.fsum(sum(p.turn_nanoseconds) for p in own)

    return paired_ratio(*([rate(block, on) for block in range(blocks)] for on in (1, 0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--blocks", type=int, default=10)
    options = parser.parse_args()
    profile = {"workers": Resources.capture().cores, "batch_size": 32}
    loader = {"delivery": "tensor", "crop": 224, "worker_profiles": [profile]}
    with ExitStack() as stack, campaigns(options.folder) as measure:
        scheduler, address = serve(stack, "scheduler", "--port=0")
        worker, _ = serve(stack, "worker", address)
        for each in (worker, scheduler):
            each.cpu_percent()
        time.sleep(30)
        print(f"% of a core: worker {worker.cpu_percent()}, scheduler {scheduler.cpu_percent()}")
        for protocols in ({"decode-memory": {}}, {"loader-supply": loader}):
            ratio = effect(measure, worker, options.blocks, protocols)
            print(f"{next(iter(protocols))}, beside the worker over without: {ratio_text(ratio)}")


if __name__ == "__main__":
    main()
