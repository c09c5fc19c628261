"""Usual training pipelines, with nothing of ours: `pipelines.py NAME FOLDER`.

FOLDER has class folders of JPEGs. For `albumentations`, each has a mask beside it, as NAME.mask.
For `pairs`, it has `hr/` and `lr/`. The last line printed is JSON, with each epoch's seconds.
"""

import argparse
import hashlib
import json
import os
import random
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter, ImageOps
from torch.utils._pytree import tree_flatten
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
TO_TENSOR = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]


class Files(Dataset):
    def __init__(self, paths, load):
        self.paths, self.load = sorted(map(str, paths)), load

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.load(self.paths[index])


def imagenet(root):
    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), *TO_TENSOR]
    return ImageFolder(root, transforms.Compose(steps))


def with_timm(root, **options):
    from timm.data import create_transform

    transform = create_transform(224, is_training=True, interpolation="bicubic", **options)
    return ImageFolder(root, transform)


def multicrop(root):
    def blur(image):
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))

    def view(side, scale, blurs, solarises=0):
        bicubic = transforms.InterpolationMode.BICUBIC
        return transforms.Compose(
            [
                transforms.RandomResizedCrop(side, scale, interpolation=bicubic),
                transforms.RandomHorizontalFlip(),
                transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                transforms.RandomGrayscale(0.2),
                transforms.RandomApply([blur], blurs),
                transforms.RandomApply([ImageOps.solarize], solarises),
                *TO_TENSOR,
            ]
        )

    views = [
        view(224, (0.4, 1), 1),
        view(224, (0.4, 1), 0.1, 0.2),
        *[view(96, (0.05, 0.4), 0.5)] * 8,
    ]
    return ImageFolder(root, lambda image: [view(image) for view in views])


def fixed_resize(root):
    def resize_and_crop(image, side=256):
        while min(image.size) >= 2 * side:
            image = image.resize(tuple(length // 2 for length in image.size), Image.BOX)
        scale = side / min(image.size)
        image = image.resize(tuple(round(length * scale) for length in image.size), Image.BICUBIC)
        top, left = (image.height - side) // 2, (image.width - side) // 2
        return Image.fromarray(np.array(image)[top : top + side, left : left + side])

    steps = [transforms.Lambda(resize_and_crop), transforms.RandomHorizontalFlip(), *TO_TENSOR]
    return ImageFolder(root, transforms.Compose(steps))


def tensors(root):
    from torchvision.io import ImageReadMode, read_image
    from torchvision.transforms import v2

    steps = [v2.RandomResizedCrop(224, antialias=True), v2.RandomHorizontalFlip()]
    steps += [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    return ImageFolder(root, v2.Compose(steps), loader=partial(read_image, mode=ImageReadMode.RGB))


def albumentations(root):
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as a
    import cv2
    from albumentations.pytorch import ToTensorV2

    cv2.setNumThreads(0)
    steps = [a.RandomResizedCrop((224, 224)), a.HorizontalFlip(), a.Normalize(), ToTensorV2()]
    transform = a.Compose(steps, seed=0)

    def load(path):
        image = cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB)
        mask = cv2.imread(str(Path(path).with_suffix(".mask")), cv2.IMREAD_GRAYSCALE)
        return transform(image=image, mask=mask)

    return Files(Path(root).glob("*/*.jpg"), load)


def pairs(root, side=48, scale=4):
    """As BasicSR reads them: each whole image becomes floats before it is cropped."""
    import cv2

    cv2.setNumThreads(0)

    def read(path):
        pixels = cv2.imdecode(np.frombuffer(Path(path).read_bytes(), np.uint8), cv2.IMREAD_COLOR)
        return pixels.astype(np.float32) / 255

    def patch(image, top, left, side):
        rgb = cv2.cvtColor(image[top : top + side, left : left + side], cv2.COLOR_BGR2RGB)
        return torch.from_numpy(rgb.transpose(2, 0, 1))

    def load(path):
        high, low = read(path), read(Path(root, "lr", Path(path).name))
        top, left = (random.randint(0, length - side) for length in low.shape[:2])
        return patch(high, scale * top, scale * left, scale * side), patch(low, top, left, side)

    return Files(Path(root).glob("hr/*.png"), load)


def decode_only(root):
    """There is nothing to speed up in a first epoch, and the cache is being filled."""
    import cv2

    cv2.setNumThreads(0)
    return Files(Path(root).glob("*/*.jpg"), lambda path: cv2.imread(path)[:32, :32].copy())


def tiny(root):
    """As CIFAR's images, which are too small to gain from much."""
    steps = [transforms.RandomCrop(32, 4), transforms.RandomHorizontalFlip(), *TO_TENSOR]
    return ImageFolder(root, transforms.Compose(steps))


PIPELINES = {
    "imagenet": imagenet,
    "randaugment": partial(with_timm, auto_augment="rand-m9-mstd0.5-inc1"),
    "jitter": partial(with_timm, color_jitter=0.4),
    "multicrop": multicrop,
    "fixed-resize": fixed_resize,
    "tensors": tensors,
    "albumentations": albumentations,
    "pairs": pairs,
    "decode-only": decode_only,
    "tiny": tiny,
}


def run(name, folder, epochs=3, batch_size=32, workers=2, check=False):
    """With `check`, every batch is hashed and trains a small model, so the times mean nothing."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    loader = DataLoader(PIPELINES[name](folder), batch_size, shuffle=True, num_workers=workers)
    model = torch.nn.Conv2d(3, 2, 8, stride=8)
    optimiser, digest, seconds = torch.optim.SGD(model.parameters(), 1e-3), hashlib.sha256(), []
    for _ in range(epochs):
        began = time.perf_counter()
        for batch in loader:
            if check:
                parts = tree_flatten(batch)[0]
                for part in parts:
                    digest.update(f"{part.dtype}{part.stride()}".encode() + part.numpy().tobytes())
                optimiser.zero_grad()
                images = next(part for part in parts if part.ndim == 4)
                images = images if images.is_floating_point() else images.permute(0, 3, 1, 2) / 255
                model(images).square().mean().backward()
                optimiser.step()
        seconds.append(time.perf_counter() - began)
    weights = hashlib.sha256(model.weight.detach().numpy().tobytes()).hexdigest()
    return {"seconds": seconds, "batches": digest.hexdigest(), "weights": weights}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PIPELINES)
    parser.add_argument("folder")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--check", action="store_true")
    print(json.dumps(run(**vars(parser.parse_args()))))
