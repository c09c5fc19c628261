"""Cut a random square from an image, or the same region from HR and LR."""

from imread_benchmark.formats.format import Array, ImageError
from imread_benchmark.pipeline.draws import draws
from imread_benchmark.pipeline.parts import Crop


def random_patch(images: list[Array], side: int) -> list[Array]:
    """`side` is HR's."""
    high, low = images[0], images[-1]
    height, width = high.shape[:2]
    if height < side or width < side:
        message = f"{width}x{height} is smaller than the crop of {side}"
        raise ImageError(message, "take it out of the dataset, or crop less")
    scale, draw = height // len(low), draws().random  # torch's generator would be slower
    top = int(draw() * ((height - side) // scale + 1))
    left = int(draw() * ((width - side) // scale + 1))
    patches = [high[scale * top : scale * top + side, scale * left : scale * left + side]]
    if len(images) > 1:
        patches.append(low[top : top + side // scale, left : left + side // scale])
    return patches


class Patch(Crop):
    MARK = ("crop_mode", "patch")
    FUNCTION = random_patch
    IN_TORCHVISION = "RandomCrop"
