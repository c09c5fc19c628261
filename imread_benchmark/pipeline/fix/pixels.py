"""What lies between two fast steps, in place of a Pillow image."""

from typing import Any

import numpy as np
from PIL import Image


class Pixels:
    """RGB, uint8, (H, W, 3). A flip is only noted, until some step has to copy them anyway."""

    def __init__(self, array: Any, is_flipped: bool = False) -> None:
        self.array, self.is_flipped = array, is_flipped


def is_rgb(value: Any) -> bool:
    return isinstance(value, Pixels) or (isinstance(value, Image.Image) and value.mode == "RGB")


def as_pillow(value: Any) -> Any:
    if not isinstance(value, Pixels):
        return value
    image = Image.fromarray(value.array)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if value.is_flipped else image


def as_pixels(value: Any) -> Pixels:
    return value if isinstance(value, Pixels) else Pixels(np.asarray(value))


def as_array(value: Any) -> Any:
    pixels = as_pixels(value)
    return pixels.array[:, ::-1] if pixels.is_flipped else pixels.array
