"""Faster forms of well-known transforms. Each makes the same random draws as the original."""

import math
import random
from typing import Any

import numpy as np
import torch
from PIL import Image

from imread_benchmark.script.fix.region import decode_region


class Pixels:
    """RGB, uint8, (H, W, 3): what lies between two fast steps, in place of a Pillow image."""

    def __init__(self, array: Any) -> None:
        self.array = array


def kind_of(transform: Any) -> str:
    """Empty for a subclass or anything else that is not known, which is called as it is."""
    module, name = type(transform).__module__, type(transform).__name__
    if not module.startswith(("torchvision.transforms.", "timm.data.transforms")):
        return ""
    same = {"RandomResizedCropAndInterpolation": "RandomResizedCrop", "MaybeToTensor": "ToTensor"}
    return {**same, "MaybePILToTensor": "PILToTensor"}.get(name, name)


def as_pillow(value: Any) -> Any:
    return Image.fromarray(value.array) if isinstance(value, Pixels) else value


def as_array(value: Any) -> Any:
    return value.array if isinstance(value, Pixels) else np.array(value)


def resized_crop(crop: Any, image: Any, changes: dict[str, Any], is_lazy: bool) -> Any:
    """A lazy image is only its header so far, which is enough to draw the crop from."""
    top, left, height, width = crop.get_params(image, crop.scale, crop.ratio)
    mode = crop.interpolation
    mode = random.choice(mode) if isinstance(mode, tuple | list) else mode
    mode, size = getattr(mode, "value", mode), tuple(crop.size)
    is_jpeg, shrink = is_lazy and image.format == "JPEG" and image.mode in ("RGB", "L"), 1
    if is_jpeg and "reduce" in changes:
        shrink = next(
            n for n in (8, 4, 2, 1) if n == 1 or (height >= n * size[0] and width >= n * size[1])
        )
    exact = [side / shrink for side in (left, top, left + width, top + height)]
    box = (*map(math.floor, exact[:2]), *map(math.ceil, exact[2:]))
    part = cut(image, box, shrink, changes if is_jpeg else {})
    if "resize" in changes and shrink == 1 and mode in ("bilinear", "bicubic"):
        pixels = torch.from_numpy(np.ascontiguousarray(as_array(part)))[None].permute(0, 3, 1, 2)
        resized = torch.nn.functional.interpolate(pixels, size, mode=mode, antialias=True)
        return Pixels(resized[0].permute(1, 2, 0).numpy())
    within = [side - start for side, start in zip(exact, box[:2] * 2, strict=True)]
    return as_pillow(part).resize(size[::-1], Image.Resampling[mode.upper()], within)


def cut(image: Any, box: tuple[int, ...], shrink: int, changes: dict[str, Any]) -> Any:
    width, height = (math.ceil(side / shrink) for side in image.size)
    if "region" in changes or ("simplejpeg" in changes and shrink == 1):
        image.fp.seek(0)
        data = image.fp.read()
        if "region" in changes:
            return Pixels(decode_region(changes["region"], data, (width, height), box, shrink))
        import simplejpeg

        return Pixels(simplejpeg.decode_jpeg(data)[box[1] : box[3], box[0] : box[2]])
    if shrink > 1:
        image.draft(image.mode, (image.width // shrink, image.height // shrink))
        if image.size != (width, height):
            raise ValueError("Pillow chose another scale")
    return image.crop(box).convert("RGB")


def flipped(flip: Any, value: Any) -> Any:
    if not torch.rand(1) < flip.p:
        return value
    try:
        import cv2
    except ImportError:
        return as_pillow(value).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return Pixels(cv2.flip(value.array, 1))


def jittered(jitter: Any, value: Any) -> Any:
    """As Pillow's ImageEnhance blends, which rounds down."""
    import cv2
    from torchvision.transforms.functional import adjust_hue

    order, *factors = jitter.get_params(
        jitter.brightness, jitter.contrast, jitter.saturation, jitter.hue
    )
    pixels = as_array(value)
    for step in order.tolist():
        if (factor := factors[step]) is None:
            continue
        if step == 3:
            pixels = np.array(adjust_hue(Image.fromarray(pixels), factor))
        elif step == 2:
            grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
            pixels = cv2.addWeighted(pixels, factor, grey, 1 - factor, -0.499)
        else:
            base = int(cv2.mean(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))[0] + 0.5) if step else 0
            levels = base + np.float32(factor) * (np.arange(256, dtype=np.float32) - base)
            pixels = cv2.LUT(pixels, levels.clip(0, 255).astype(np.uint8))
    return Pixels(pixels)


def to_floats(value: Any, normalize: Any) -> torch.Tensor:
    """ToTensor and Normalize, to the same bits, in one buffer."""
    planes = torch.from_numpy(as_array(value)).permute(2, 0, 1)
    floats = torch.empty(planes.shape).copy_(planes).div_(255)
    if normalize is not None:
        floats.sub_(torch.as_tensor(normalize.mean, dtype=floats.dtype).view(-1, 1, 1))
        floats.div_(torch.as_tensor(normalize.std, dtype=floats.dtype).view(-1, 1, 1))
    return floats


class FastCompose:
    def __init__(self, compose: Any, changes: dict[str, Any], is_lazy: bool) -> None:
        self.compose, self.changes, self.is_lazy = compose, changes, is_lazy

    def __call__(self, *given: Any) -> Any:
        if len(given) != 1 or not isinstance(given[0], Image.Image):
            return self.compose(*given)
        value: Any = given[0]
        steps, is_lazy = list(self.compose.transforms), self.is_lazy
        while steps:
            step = steps.pop(0)
            kind = kind_of(step)
            if is_lazy and (kind != "RandomResizedCrop" or value.mode not in ("RGB", "L")):
                value, is_lazy = value.convert("RGB"), False
            is_ours = isinstance(value, Pixels)
            is_rgb = is_ours or is_lazy or (isinstance(value, Image.Image) and value.mode == "RGB")
            if is_rgb and kind == "RandomResizedCrop":
                value, is_lazy = resized_crop(step, as_pillow(value), self.changes, is_lazy), False
            elif is_ours and kind == "RandomHorizontalFlip":
                value = flipped(step, value)
            elif is_rgb and kind == "ColorJitter" and "jitter" in self.changes:
                value = jittered(step, value)
            elif is_rgb and kind == "ToTensor" and "fuse" in self.changes:
                normalizes = bool(steps) and kind_of(steps[0]) == "Normalize"
                value = to_floats(value, steps.pop(0) if normalizes else None)
            elif is_ours and kind == "PILToTensor":
                value = torch.from_numpy(value.array).permute(2, 0, 1)
            else:
                value = step(as_pillow(value))
        return as_pillow(value)
