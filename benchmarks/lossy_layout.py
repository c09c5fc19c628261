"""The lossy layout that `storage compare` advises, over ImageFolder. `lossy_layout.py FOLDER`

It runs the printed commands and the printed code, on the JPEGs of FOLDER. Both sides do ImageNet's
recipe in their workers, up to normalised floats. The PSNR is measured anew, through the reader.
`--answer FILE` takes the JSON of an earlier `storage compare FOLDER --resized`.
Exits with 1 if a target is missed.
"""

import argparse
import itertools
import json
import math
import random
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import torch
from campaigns import ratio_text
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio
from torch.utils.data import DataLoader, RandomSampler, default_collate
from torchvision import transforms
from torchvision.datasets import ImageFolder

from imread_benchmark.evidence.statistics import paired_ratio
from imread_benchmark.pipeline.transforms.resized_crop import random_region

LEAST_GAIN, LEAST_PSNR = 15, 35
BLOCKS, SECONDS, CROPS_AN_IMAGE, CROP = 7, 1.5, 24, 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
COMMAND = [sys.executable, "-m", "imread_benchmark.cli"]


def rest_of_the_recipe(samples):
    """The Dataset has cropped. This flips and normalises, as ImageFolder's transforms do."""
    flipped = [image.flip(1) if random.random() < 0.5 else image for image in samples]
    batch = default_collate(flipped).permute(0, 3, 1, 2).contiguous().float().div_(255)
    mean, deviation = (torch.tensor(values)[:, None, None] for values in (MEAN, DEVIATION))
    return batch.sub_(mean).div_(deviation), torch.zeros(len(samples), dtype=torch.int64)


def rate(dataset, settings, count, collate=None):
    """From the batch at which every worker has started, to the end of whole traversals."""
    size, workers = settings["batch_size"], settings["workers"]
    lead, batches = max(workers, 1), math.ceil(count / size / max(workers, 1)) * max(workers, 1)
    order = RandomSampler(dataset, num_samples=size * (batches + 3 * lead))
    epoch = iter(DataLoader(dataset, size, sampler=order, num_workers=workers, collate_fn=collate))
    for _ in itertools.islice(epoch, lead):
        pass
    began = time.perf_counter()
    delivered = sum(len(batch[1]) for batch in itertools.islice(epoch, batches))
    return delivered / (time.perf_counter() - began)


def worst_psnr(dataset, whole, originals):
    """Under one seed, `random_region` tells where the Dataset's crop lay."""
    found = []
    for index, file in enumerate(originals):
        original, (height, width, _) = Image.open(file).convert("RGB"), whole[index].shape
        across, down = original.width / width, original.height / height
        for seed in range(index * CROPS_AN_IMAGE, (index + 1) * CROPS_AN_IMAGE):
            random.seed(seed)
            ours = dataset[index].numpy()
            random.seed(seed)
            rows, columns = random_region(height, width)
            right, bottom = min(columns.stop * across, original.width), rows.stop * down
            box = (columns.start * across, rows.start * down, right, min(bottom, original.height))
            expected = original.resize((CROP, CROP), Image.Resampling.BILINEAR, box)
            found.append(peak_signal_noise_ratio(np.asarray(expected), ours))
    return min(found)


def advised(folder, answer, scratch):
    if answer:
        return json.loads(answer.read_text())["lossy_alternative"]
    words = ["storage", "compare", folder, "--resized", "--json", "--output", scratch / "results"]
    return json.loads(subprocess.check_output([*COMMAND, *words]))["lossy_alternative"]


def built(advice, folder, scratch):
    """The printed Dataset, on a copy that is built in `scratch` and not beside the folder."""
    beside, here = f"{folder}_", f"{scratch}/copy_"
    for command in advice["commands"]:
        words = [word.replace(beside, here) for word in shlex.split(command)[1:]]
        subprocess.run([*COMMAND, *words], check=True, stdout=subprocess.DEVNULL)
    code = advice["python"].replace(beside, here).replace(", labelled=True", "")
    exec(code, cropping := {})
    exec(code.replace(f", crop={CROP}, crop_mode='resized'", ""), whole := {})
    return cropping["dataset"], whole["dataset"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--answer", type=Path)
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if not (advice := advised(folder, arguments.answer, scratch)):
            sys.exit("no lossy layout is advised")
        ours, whole = built(advice, folder, scratch)
        files = {
            str(file.relative_to(folder).with_suffix("")): file for file in folder.rglob("*.*")
        }
        (classes := scratch / "classes").mkdir()
        (classes / "all").symlink_to(folder)
        recipe = [transforms.RandomResizedCrop(CROP), transforms.RandomHorizontalFlip()]
        recipe += [transforms.ToTensor(), transforms.Normalize(MEAN, DEVIATION)]
        theirs, settings = ImageFolder(classes, transforms.Compose(recipe)), advice["settings"]
        sides = {"ImageFolder": (theirs, None), advice["name"]: (ours, rest_of_the_recipe)}
        counts = {
            side: max(SECONDS * rate(dataset, settings, 16, collate), 4 * settings["batch_size"])
            for side, (dataset, collate) in sides.items()
        }
        rates = {side: [] for side in sides}
        for block in range(BLOCKS):
            for side in list(sides)[:: 1 if block % 2 else -1]:
                rates[side].append(rate(sides[side][0], settings, counts[side], sides[side][1]))
        psnr = worst_psnr(ours, whole, [files[key] for key in ours.keys])
    for side, measured in rates.items():
        print(f"{side}: {geometric_mean(measured):.1f} images/s, {settings['workers']} workers")
    gain = paired_ratio(rates[advice["name"]], rates["ImageFolder"])
    print(f"over ImageFolder: {ratio_text(gain)}; target {LEAST_GAIN}")
    print(
        f"worst PSNR of {CROPS_AN_IMAGE} random crops an image: {psnr:.1f} dB; target {LEAST_PSNR}"
    )
    print(f"as reported: {advice['summary']}")
    sys.exit(int(gain.value < LEAST_GAIN or psnr < LEAST_PSNR))


if __name__ == "__main__":
    main()
