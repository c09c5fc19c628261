"""Scale a random region of an image to a square, as classifiers are trained."""

import math

from imread_benchmark.formats.format import Array
from imread_benchmark.pipeline.draws import draws
from imread_benchmark.pipeline.parts import Crop
from imread_benchmark.pipeline.transforms.resize import resize

SMALLEST_AREA = 0.08
_SHORTEST_REGION = math.sqrt(SMALLEST_AREA * 3 / 4)
"""As a share of the image's shorter side."""


def random_region(height: int, width: int) -> tuple[slice, slice]:
    """As classifiers take it: 8% to all of the area, from 3:4 to 4:3; failing that, the middle."""
    draw = draws()
    for _ in range(10):
        area = height * width * draw.uniform(SMALLEST_AREA, 1)
        aspect = (4 / 3) ** draw.uniform(-1, 1)
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = draw.randint(0, height - rows), draw.randint(0, width - columns)
            return slice(top, top + rows), slice(left, left + columns)
    rows, columns = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
    top, left = (height - rows) // 2, (width - columns) // 2
    return slice(top, top + rows), slice(left, left + columns)


def random_resized_crop(images: list[Array], side: int) -> list[Array]:
    [pixels] = images
    return [resize(pixels[random_region(*pixels.shape[:2])], side, side)]


class ResizedCrop(Crop):
    MARK = ("crop_mode", "resized")
    FUNCTION = random_resized_crop
    IN_TORCHVISION = "RandomResizedCrop"
    WORD = "resized crop"
    REVISION = 1  # the first one resized with OpenCV

    @property
    def needed_side(self) -> int:
        return math.ceil(self.crop / _SHORTEST_REGION)
