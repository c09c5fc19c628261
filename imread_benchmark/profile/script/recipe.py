"""The script that `train compare` profiles: ImageNet's recipe, or patches of pairs.

Its one argument is a `Recipe` as JSON. It prints what it trains on, or why it cannot.
"""

import json
import os
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from imread_benchmark.decoders.contract import Decode
from imread_benchmark.worker.serve import describe_error
from imread_benchmark.worker.under_test import DecoderUnderTest

SAYS = "recipe: "
HR, LR = "hr", "lr"
_CPU_BATCH, _ACCELERATOR_BATCH = 8, 32
_EPOCH_SAMPLES = 10**7


@dataclass(frozen=True)
class Recipe:
    folder: str
    """It has HR and, for pairs, LR. Each is a folder of classes."""
    scale: int | None
    crop: int
    resize: int | None
    """The shorter side before a random crop; 0 only crops. None is a random resized crop."""
    decoder: str | None
    workers: int
    batch_size: int | None
    model: str | None
    """None where `profile` sleeps in its place."""
    device: str | None
    seed: int

    def decoded(self, path: str) -> Any:
        """RGB pixels."""
        if self.decoder:
            return _opened(self.decoder)(Path(path).read_bytes())
        import cv2

        pixels: Any = cv2.imread(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        return pixels[..., ::-1]

    def image(self, path: str) -> Any:
        from PIL import Image

        return Image.fromarray(self.decoded(path))


@cache
def _opened(decoder: str) -> Decode:
    return DecoderUnderTest(decoder, None).open()


class Pairs:
    """As trainers for super-resolution cut them."""

    def __init__(self, recipe: Recipe, scale: int) -> None:
        if not recipe.decoder:
            import cv2  # noqa: F401 - before the workers are forked, as a trainer does
        self.recipe, self.scale = recipe, scale
        self.hr, self.lr = (sorted(Path(recipe.folder, side).glob("*/*")) for side in (HR, LR))

    def __len__(self) -> int:
        return len(self.hr)

    def __getitem__(self, index: int) -> dict[str, Any]:
        import torch

        hr, lr = (self.recipe.decoded(str(paths[index])) for paths in (self.hr, self.lr))
        side, step = self.recipe.crop // self.scale, random.choice([1, -1])
        top, left = (random.randint(0, length - side) for length in lr.shape[:2])

        def patch(pixels: Any, scale: int) -> Any:
            rows, columns = (slice(scale * start, scale * (start + side)) for start in (top, left))
            planes = pixels[rows, columns][:, ::step].transpose(2, 0, 1)
            return torch.from_numpy(planes.astype("float32", order="C") / 255)

        return {HR: patch(hr, self.scale), LR: patch(lr, 1)}


def _image_folder(recipe: Recipe) -> Any:
    from torchvision import datasets, transforms

    steps = [transforms.RandomResizedCrop(recipe.crop)]
    if recipe.resize is not None:
        steps = [transforms.Resize(recipe.resize)] if recipe.resize else []
        steps.append(transforms.RandomCrop(recipe.crop))
    steps += [transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    steps.append(transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    return datasets.ImageFolder(
        os.path.join(recipe.folder, HR),
        transforms.Compose(steps),
        loader=recipe.image if recipe.decoder else datasets.folder.pil_loader,
        is_valid_file=os.path.isfile,
    )


def _train(recipe: Recipe) -> None:
    import torch
    from torch.utils.data import DataLoader, RandomSampler

    from imread_benchmark.pipeline.model_step import ModelStep

    torch.manual_seed(recipe.seed)
    device = recipe.model and (recipe.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    is_on_gpu = device not in (None, "cpu")
    step: Callable[[Any], object] = len
    if recipe.model and device:
        step = ModelStep(recipe.model, device, recipe.scale, os.getcwd())
    _say(device=device, accelerator=torch.cuda.get_device_name(device) if is_on_gpu else None)
    images: Any = Pairs(recipe, recipe.scale) if recipe.scale else _image_folder(recipe)
    loader = DataLoader(
        images,
        recipe.batch_size or (_CPU_BATCH if device == "cpu" else _ACCELERATOR_BATCH),
        sampler=RandomSampler(images, num_samples=_EPOCH_SAMPLES),
        num_workers=recipe.workers,
        persistent_workers=recipe.workers > 0,
        pin_memory=is_on_gpu,
    )
    for batch in loader:
        step(batch)


def _say(**facts: object) -> None:
    print(f"\n{SAYS}{json.dumps(facts)}", flush=True)


if __name__ == "__main__":
    try:
        _train(Recipe(**json.loads(sys.argv[1])))
    except Exception as error:
        _say(error=describe_error(error))
        raise
