"""Pillow's costliest augmentations, done by OpenCV with the same random draws."""

from typing import Any

import numpy as np
from PIL import Image

from imread_benchmark.pipeline.fix.pixels import Pixels, as_pixels


def jittered(jitter: Any, value: Any) -> Pixels:
    """As Pillow's ImageEnhance blends, which rounds down."""
    import cv2

    order, *factors = jitter.get_params(
        jitter.brightness, jitter.contrast, jitter.saturation, jitter.hue
    )
    given = as_pixels(value)
    pixels, luma = given.array, np.array([0.299, 0.587, 0.114])
    for step in order.tolist():
        if (factor := factors[step]) is None:
            continue
        if step == 3:
            hue, *others = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL))
            turned = hue + np.uint8(int(factor * 255) % 256)
            pixels = cv2.cvtColor(cv2.merge([turned, *others]), cv2.COLOR_HSV2RGB_FULL)
        elif step == 2:
            blend = factor * np.eye(3) + (1 - factor) * luma
            pixels = cv2.transform(pixels, np.column_stack([blend, [-0.499] * 3]))
        else:
            grey = round(luma @ cv2.mean(pixels)[:3]) if step else 0
            pixels = cv2.addWeighted(pixels, factor, pixels, 0, (1 - factor) * grey - 0.499)
    return Pixels(pixels, given.is_flipped)


def warped(
    image: Any,
    size: Any,
    method: Any,
    data: Any = None,
    resample: int = 0,
    fill: int = 1,
    fillcolor: Any = None,
) -> Any:
    """`Image.transform`, which RandAugment and every rotation call."""
    import cv2

    modes = {2: cv2.INTER_LINEAR, 3: cv2.INTER_CUBIC}
    if image.mode != "RGB" or method != Image.Transform.AFFINE or resample not in modes:
        return NotImplemented
    matrix = np.array(data[:6], float).reshape(2, 3)
    matrix[:, 2] += (matrix[:, :2].sum(axis=1) - 1) / 2  # Pillow counts from a pixel's corner
    flags = modes[resample] | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(
        np.asarray(image), matrix, tuple(size), None, flags, cv2.BORDER_REPLICATE
    )
    inside = (
        Image.new("L", image.size, 255)
        .transform(size, method, data)
        .convert("1", dither=Image.Dither.NONE)
    )
    return Image.composite(Image.fromarray(pixels), Image.new("RGB", size, fillcolor or 0), inside)
