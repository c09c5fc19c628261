"""Cut the middle from an image, so that images of any size can be stacked."""

from imread_benchmark.formats.format import Array
from imread_benchmark.pipeline.parts import Crop


def central_crop(images: list[Array], side: int) -> list[Array]:
    """A copy, so that the whole image is freed; zeros where there is no image."""
    [pixels] = images
    height, width = min(pixels.shape[0], side), min(pixels.shape[1], side)
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    middle = pixels[top : top + height, left : left + width]
    if height == width == side:
        return [middle.copy()]
    import numpy as np

    padded = np.zeros((side, side, 3), np.uint8)
    top, left = (side - height) // 2, (side - width) // 2
    padded[top : top + height, left : left + width] = middle
    return [padded]


class CentralCrop(Crop):
    MARK = ("crop_mode", None)
    FUNCTION = central_crop
    IN_TORCHVISION = "CenterCrop"
