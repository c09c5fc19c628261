"""`dataset resize` against a Pillow script: `python benchmarks/resize_speed.py FOLDER [SIDE]...`

Both use every core, the same quality and the same chroma subsampling, and are timed as whole
commands on links to the folder's JPEGs. The script runs with our filter and with Pillow's default.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

COUNT, ROUNDS, TARGET = 110, 3, 2
FILTERS = ("LANCZOS", "BICUBIC")
PLAIN = [sys.executable, Path(__file__).with_name("bare") / "resize.py"]
OURS = [sys.executable, "-m", "imread_benchmark.cli", "dataset", "resize"]


def timed(command, output):
    shutil.rmtree(output, ignore_errors=True)
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - began


def psnr(first, second):
    pixels = [np.asarray(Image.open(path).convert("RGB")) for path in (first, second)]
    return peak_signal_noise_ratio(*pixels)


def compare(folder, side):
    ours = folder.with_name("ours")
    commands = {ours: [*OURS, folder, ours, "--shorter-side", side]}
    for name in FILTERS:
        commands[folder.with_name(name)] = [*PLAIN, folder, folder.with_name(name), side, name]
    rounds = [{out: timed(words, out) for out, words in commands.items()} for _ in range(ROUNDS)]
    print(f"{side} pixels: {COUNT / median(seconds[ours] for seconds in rounds):.1f} images/s")
    for plain in map(folder.with_name, FILTERS):
        ratios = sorted(seconds[plain] / seconds[ours] for seconds in rounds)
        worst = min(psnr(path, ours / path.name) for path in plain.iterdir())
        print(
            f"  over Pillow with {plain.name}: {median(ratios):.2f}x ({ratios[0]:.2f} to "
            f"{ratios[-1]:.2f}; the target is {TARGET}x), worst PSNR against it {worst:.1f} dB",
            flush=True,
        )


def main():
    source, *sides = sys.argv[1:]
    paths = sorted(p for p in Path(source).rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "images")).mkdir()
        for number, path in enumerate(islice(cycle(paths), COUNT)):
            (folder / f"{number:03}.jpg").symlink_to(path.absolute())
        for side in sides or ["512", "640", "800"]:
            compare(folder, side)


if __name__ == "__main__":
    main()
