"""How far a resized copy's crops are from its original's, and the smallest copy that is close."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product

import cv2
import numpy as np
from PIL import Image

from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.datasets.conversion.resize import Resize, resized_copy
from imread_benchmark.formats.format import Array, ImageError
from imread_benchmark.formats.images import read_header, read_rgb
from imread_benchmark.layouts.pixels import LEAST_PSNR
from imread_benchmark.pipeline.transforms.resized_crop import SMALLEST_AREA

Region = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the width and the height."""


class Original:
    """The smallest resized crops enlarge a copy's losses most. They are taken all over it."""

    def __init__(self, rgb: Array, crop: int, area: float = SMALLEST_AREA) -> None:
        self._area = area
        self._rgb, self._image, self._crop = rgb, Image.fromarray(rgb), crop
        self._crops: dict[Region, Array] = {}

    def squared_error(self, copy: Array) -> float:
        """The mean one of the worst crop."""
        if np.array_equal(copy, self._rgb):
            return 0.0
        image, errors = Image.fromarray(copy), []
        for region in _smallest_regions(*image.size, self._area):
            if region not in self._crops:
                self._crops[region] = self._cropped(self._image, region)
            errors.append(
                cv2.norm(self._crops[region], self._cropped(image, region), cv2.NORM_L2SQR)
            )
        return max(errors) / (3 * self._crop**2)

    def _cropped(self, image: Image.Image, region: Region) -> Array:
        """The Datasets' resize is this one to within a level, but takes no fraction of a pixel."""
        (left, top, right, bottom), (width, height) = region, image.size
        box = (left * width, top * height, right * width, bottom * height)
        return np.asarray(image.resize((self._crop, self._crop), Image.Resampling.BILINEAR, box))


def _smallest_regions(width: int, height: int, area: float) -> Iterator[Region]:
    side = min(max(1, round(math.sqrt(area * width * height))), width, height)

    def starts(length: int) -> list[int]:
        return [*range(0, length - side, side), length - side]

    for left, top in product(starts(width), starts(height)):
        yield left / width, top / height, (left + side) / width, (top + side) / height


def smallest_close_side(
    files: Iterable[bytes], sides: Sequence[int], crop: int, threads: int
) -> int:
    """The first side at which every image's JPEG copy keeps the least PSNR; or else the last."""
    most_error = 255**2 / 10 ** (LEAST_PSNR / 10)
    place = 0

    def first_close(data: bytes) -> int:
        found, original = place, None
        with suppress(ImageError):  # the audit names such an image, and leaves it out
            while sides[found] < min(sides[-1], *read_header(io.BytesIO(data)).size):
                original = original or Original(read_rgb(data), crop)
                copy = read_rgb(resized_copy(data, Resize(sides[found])).data)
                if original.squared_error(copy) <= most_error:
                    break
                found += 1
        return found

    # A larger copy is closer, so no image tries a side that an earlier one has ruled out.
    for found in ordered_map(first_close, files, threads):
        place = max(place, found)
    return sides[place]
