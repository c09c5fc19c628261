"""What a resized copy loses: `python benchmarks/resize_loss.py FOLDER [SIDE]...`

ImageNet's `RandomResizedCrop(224)` draws regions of each original. The same region of the copy,
to a fraction of a pixel, is compared with it.
"""

import io
import sys
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio
from torchvision.transforms import RandomResizedCrop

from imread_benchmark.datasets.conversion.resize import Resize, resized_copy

CROPS = 100
CROP = RandomResizedCrop(224)


def losses(data, settings):
    """For each of the settings, the copy's bytes and each crop's PSNR."""
    original = Image.open(io.BytesIO(data)).convert("RGB")
    draws = [CROP.get_params(original, CROP.scale, CROP.ratio) for _ in range(CROPS)]
    boxes = [(left, top, left + width, top + height) for top, left, height, width in draws]
    wanted = [original.crop(box).resize(CROP.size, Image.Resampling.BILINEAR) for box in boxes]
    for resize in settings:
        stored = resized_copy(data, resize).data
        copy = Image.open(io.BytesIO(stored)).convert("RGB")
        regions = np.array(boxes) * (copy.size * 2) / (original.size * 2)
        crops = [copy.resize(CROP.size, Image.Resampling.BILINEAR, tuple(box)) for box in regions]
        pairs = zip(map(np.asarray, wanted), map(np.asarray, crops), strict=True)
        yield len(stored), [peak_signal_noise_ratio(*pair) for pair in pairs]


def main():
    folder, *sides = sys.argv[1:]
    paths = sorted(p for p in Path(folder).rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    sides = [int(side) for side in sides] or [512, 640, 800]
    settings = [Resize(side, kind) for kind in ("jpeg", "webp") for side in sides]
    torch.manual_seed(0)
    by_image = [list(losses(path.read_bytes(), settings)) for path in paths]
    source_bytes = sum(path.stat().st_size for path in paths)
    for resize, results in zip(settings, zip(*by_image, strict=True), strict=True):
        size = sum(size for size, _ in results)
        values = [value for _, image_values in results for value in image_values]
        print(
            f"{resize.format} {resize.shorter_side}: {size / len(paths) / 1024:.0f} KiB an image, "
            f"{size / source_bytes:.1%} of the originals; PSNR {min(values):.1f} dB at worst, "
            f"median {median(values):.1f}; {sum(v < 35 for v in values)} of {len(values)} under 35"
        )


if __name__ == "__main__":
    main()
