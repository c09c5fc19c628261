"""Does the harness measure what a bare script does? `python benchmarks/overhead.py FOLDER`.

Each block starts a fresh bare process beside the harness's. They alternate, pass by pass, and the
harness's rate is read from its bundles. Exits with 1 if a ratio misses its target.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from campaigns import campaigns, ratio_text

from imread_benchmark.evidence.statistics import paired_ratio
from imread_benchmark.measure.turns import Turns

BARE = Path(__file__).with_name("bare")


def against_bare(measure, command, decoder, passes, **plan):
    """The ratio of the harness's rate to the bare script's, paired by block."""
    rates, totals, script = [], [], []
    take_pass = Turns.take_pass

    def bare_pass():
        print(file=script[-1].stdin, flush=True)
        return tuple(map(float, script[-1].stdout.readline().split()))

    def alternate(turns):
        if not totals:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            script.append(subprocess.Popen([sys.executable, *map(str, command)], **pipes))
            bare_pass()  # its imports and its warm-up
        bare_first = (len(totals) + turns.block) % 2
        if bare_first:
            totals.append(bare_pass())
        take_pass(turns)
        if not bare_first:
            totals.append(bare_pass())
        if len(totals) == passes:
            images, seconds = map(sum, zip(*totals, strict=True))
            rates.append(images / seconds)
            totals.clear()
            script[-1].communicate()

    plan["measurement"] |= {"timed_passes_per_run": passes, "minimum_timed_seconds": 0.1}
    with patch.object(Turns, "take_pass", alternate):
        cell = measure(**plan)[decoder, None]
    return paired_ratio(cell.rates(range(len(rates))), rates)


def cases(folder):
    for decoder in ("simplejpeg", "opencv", "pillow"):
        for schedule in ("sequential", "turns"):
            other = "opencv" if decoder == "simplejpeg" else "simplejpeg"
            decoders = [decoder, other] if schedule == "turns" else [decoder]
            yield (
                f"decode-memory, {decoder}, {schedule}",
                0.02,
                ([BARE / "decode.py", decoder, folder], decoder, 16),
                {"decoders": decoders, "protocols": ["decode-memory"]},
                schedule,
            )
    for workers, batch_size in ((0, 32), (0, 1), (2, 32)):
        profiles = [{"workers": workers, "batch_size": batch_size}]
        decoders = ["simplejpeg", *["opencv"] * (not workers)]  # alone, it would take whole passes
        loader = {"delivery": "tensor", "crop": 224, "worker_profiles": profiles}
        yield (
            f"loader-supply, simplejpeg, {workers} workers, batches of {batch_size}",
            0.05,
            ([BARE / "loader.py", "simplejpeg", workers, batch_size, folder], "simplejpeg", 6),
            {"decoders": decoders, "protocols": {"loader-supply": loader}},
            "turns",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a flat folder of .jpg files")
    parser.add_argument("--blocks", type=int, default=10)
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    options = parser.parse_args()
    missed = False
    with campaigns(options.folder) as measure:
        for seed, (name, target, arguments, matrix, schedule) in enumerate(cases(options.folder)):
            if options.only in name:
                ratio = against_bare(
                    measure,
                    *arguments,
                    seed=seed,
                    repetitions=options.blocks,
                    matrix=matrix,
                    measurement={"schedule": schedule},
                )
                met = abs(ratio.value - 1) <= target
                missed |= not met
                print(f"{name}: {ratio_text(ratio)}; within {target:.0%}: {met}", flush=True)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
