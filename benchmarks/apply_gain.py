"""What `apply` gains on each kind of pipeline, by the script's own clock, with no model.

    python benchmarks/apply_gain.py --web JPEGS --camera LARGE_JPEGS --lossless LARGE_PNGS

Each image is copied several times, with other bytes, so that an epoch is long enough and the cache
sees each file once in it. The three ways to run take turns, and each ratio is within one round.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

SCRIPT = Path(__file__).parent / "bare" / "pipelines.py"
APPLY = [sys.executable, "-m", "imread_benchmark.cli", "apply"]
ROWS = {  # its pipeline, its images, how many of them, and the batch size
    "imagenet": ("imagenet", "web", 1920, 32),
    "randaugment": ("randaugment", "web", 1280, 32),
    "jitter": ("jitter", "web", 1280, 32),
    "multicrop": ("multicrop", "web", 256, 16),
    "fixed-resize": ("fixed-resize", "web", 1920, 32),
    "tensors": ("tensors", "web", 1920, 32),
    "albumentations": ("albumentations", "web", 1920, 32),
    "pairs": ("pairs", "lossless", 96, 8),
    "camera": ("imagenet", "camera", 176, 8),
    "decode-only": ("decode-only", "web", 1920, 32),
    "tiny": ("tiny", "web", 7680, 128),
}


def make_data(name, source, count, folder):
    paths = sorted(p for p in source.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png"))
    images = [(path, cv2.imread(str(path))) for path in paths]
    if name == "pairs":
        longest = max(max(pixels.shape) for _, pixels in images)
        images = [image for image in images if max(image[1].shape) == longest]
    samples = [files_of(name, *image) for image in images]
    for number in range(count):
        for pattern, data in samples[number % len(samples)].items():
            (path := folder / pattern.format(number)).parent.mkdir(exist_ok=True)
            path.write_bytes(data + str(number).encode())  # decoders ignore what follows the end


def files_of(name, path, pixels):
    def png(image):
        return cv2.imencode(".png", image)[1].tobytes()

    if name == "pairs":
        size = pixels.shape[1] // 4, pixels.shape[0] // 4
        low = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        return {"hr/{}.png": path.read_bytes(), "lr/{}.png": png(low)}
    if name == "tiny":
        return {"class/{}.png": png(cv2.resize(pixels, (32, 32), interpolation=cv2.INTER_AREA))}
    files = {"class/{}.jpg": path.read_bytes()}
    if name == "albumentations":
        files["class/{}.mask"] = png(cv2.blur(pixels[..., 1], (31, 31)) // 64)
    return files


def run(prefix, command):
    done = subprocess.run([*prefix, *command], capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def measure(row, options):
    name, images, count, batch_size = ROWS[row]
    ways = {"bare": [], "off": [*APPLY, "--cache-gb", "0", "--"], "on": [*APPLY, "--"]}
    with tempfile.TemporaryDirectory() as folder:
        make_data(name, getattr(options, images), count, Path(folder))
        os.sync()
        time.sleep(3)  # a file that is any newer is hashed at each use
        command = [options.python, SCRIPT, name, folder, "--batch-size", str(batch_size)]
        command += ["--workers", str(options.workers)]
        if options.check:
            found = [run(prefix, [*command, "--check"]) for prefix in ways.values()]
            return f"{len({(f['batches'], f['weights']) for f in found})} hash(es) in three ways"
        epochs = {"bare": "2", "off": "2", "on": "4"}
        rounds = [
            {w: run(ways[w], [*command, "--epochs", epochs[w]])["seconds"] for w in ways}
            for _ in range(options.rounds)
        ]

    def gain(way, epoch):
        """A first epoch is compared with a first one."""
        ratios = [one["bare"][min(epoch, 1)] / one[way][epoch] for one in rounds]
        return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"

    rate = count / statistics.median(one["bare"][1] for one in rounds)
    cached = "; ".join(f"epoch {epoch + 1} {gain('on', epoch)}" for epoch in (0, 1, 3))
    return f"{rate:5.0f}/s; no cache {gain('off', 1)}; {cached}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for images in ("web", "camera", "lossless"):
        parser.add_argument(f"--{images}", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--python", default=sys.executable, help="the one that runs the script")
    parser.add_argument("--check", action="store_true", help="compare batches and weights instead")
    options = parser.parse_args()
    for row in options.rows:
        if getattr(options, ROWS[row][1]):
            print(f"{row:15}", measure(row, options), flush=True)
