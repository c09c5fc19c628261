"""Does `train compare`'s module do as reported? `exported_pipeline.py FOLDER ANSWER.json`.

ANSWER.json is what `train compare FOLDER --json` printed, at the default crop and on the CPU or a
simulated step. The module feeds a bare training script. If its decode is reduced, it is also
compared with a bare ImageFolder at each worker count. Exits with 1 if a target is missed.
"""

import itertools
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import torch
from campaigns import ratio_text
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio
from torchvision import transforms

from imread_benchmark.analysis.statistics import paired_ratio

BARE = Path(__file__).with_name("bare")
BLOCKS, STEPS, SUPPLY_IMAGES = 5, 32, 176
TOLERANCE, LEAST_GAIN, LEAST_PSNR = 0.1, 3, 35


def linked(files, count, root):
    """An epoch of this many, in class folders."""
    for number, file in zip(range(count), itertools.cycle(files)):
        (folder := root / str(number % len(files) % 10)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}{file.suffix}").symlink_to(file)
    return root


def trains_as_reported(chosen, images):
    settings, folder = chosen["settings"], Path(chosen["module"]).parent
    step = settings.get("model") or str(settings["step_microseconds"] / 1000)
    command = [sys.executable, BARE / "train.py", folder, images, step]
    runs = [list(map(float, subprocess.check_output(command).split())) for _ in range(BLOCKS)]
    ratio = paired_ratio([rate for rate, _ in runs], [chosen["images_per_second"]] * BLOCKS)
    share = paired_ratio(*zip(*runs, strict=True))
    print(f"bare script over the reported {chosen['images_per_second']:.1f}/s: {ratio_text(ratio)}")
    print(f"  of its own ceiling: {ratio_text(share)}; reported {chosen['ratio_to_ceiling']:.3f}")
    return abs(ratio.value - 1) <= TOLERANCE


def supplies_more(chosen, images):
    cores = len(os.sched_getaffinity(0))
    ours, counts = str(Path(chosen["module"]).parent), sorted({0, cores // 2, cores, 2 * cores})
    rates = {name: [] for name in (ours, *map(str, counts))}
    for block in range(BLOCKS):
        for name in list(rates)[:: 1 if block % 2 else -1]:
            command = [sys.executable, BARE / "supply.py", images, name]
            rates[name] += map(float, subprocess.check_output(command, input=b"\n").split())
    best = max(map(str, counts), key=lambda name: geometric_mean(rates[name]))
    for name, own in rates.items():
        print(f"  {'module' if name == ours else name + ' workers'}: {geometric_mean(own):.1f}/s")
    gain = paired_ratio(rates[ours], rates[best])
    print(f"supply over ImageFolder's with {best} workers: {ratio_text(gain)}")
    return gain.value >= LEAST_GAIN


def looks_the_same(chosen, files):
    """The module's crop against torchvision's, under one seed."""
    module, found = runpy.run_path(chosen["module"]), []
    theirs = transforms.Compose([transforms.Resize(256), transforms.RandomCrop(224)])
    for seed, file in enumerate(files):
        with TemporaryDirectory() as scratch:
            torch.manual_seed(seed)
            ours = module["Images"](linked([file], 1, Path(scratch)))[0][0].permute(1, 2, 0)
        torch.manual_seed(seed)
        expected = np.array(theirs(Image.open(file).convert("RGB")))
        found.append(peak_signal_noise_ratio(expected, ours.numpy()))
    print(
        f"PSNR: worst {min(found):.1f} dB, mean {np.mean(found):.1f}; reported {chosen['psnr_db']}"
    )
    return min(found) >= LEAST_PSNR


def main():
    files = sorted(Path(sys.argv[1]).absolute().rglob("*.jp*g"))
    chosen = json.loads(Path(sys.argv[2]).read_text())["recommendation"]
    print(chosen["name"])
    with TemporaryDirectory() as scratch:
        epoch = linked(files, STEPS * chosen["settings"]["batch_size"], Path(scratch, "epoch"))
        met = [trains_as_reported(chosen, epoch)]
        if "reduce" in chosen["settings"].get("fix", ""):
            met.append(supplies_more(chosen, linked(files, SUPPLY_IMAGES, Path(scratch, "supply"))))
            met.append(looks_the_same(chosen, files))
    print(f"met: {met}")
    sys.exit(int(not all(met)))


if __name__ == "__main__":
    main()
