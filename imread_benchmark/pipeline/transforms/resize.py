"""Scale an image so that its shorter side has a given length."""

from dataclasses import dataclass

from imread_benchmark.formats.format import Array
from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.parts import Transform


def resize(pixels: Array, height: int, width: int) -> Array:
    """Bilinear and antialiased."""
    if pixels.dtype == "uint8":
        return resize_uint8(pixels, height, width)
    import cv2

    shrinks = pixels.shape[0] > height and pixels.shape[1] > width  # averaging does not alias
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def resize_uint8(pixels: Array, height: int, width: int) -> Array:
    """Antialiased, as Pillow's is, but with SIMD."""
    import numpy as np
    import torch

    pixels = np.require(pixels.reshape(*pixels.shape[:2], -1), None, ["C", "W"])
    image = torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)
    image = torch.nn.functional.interpolate(image, (height, width), mode="bilinear", antialias=True)
    return image[0].permute(1, 2, 0).numpy()


def with_shorter_side(height: int, width: int, side: int) -> tuple[int, int]:
    shorter = min(height, width)
    return side * height // shorter, side * width // shorter


def resize_shorter_side(images: list[Array], side: int) -> list[Array]:
    [pixels] = images
    return [resize(pixels, *with_shorter_side(pixels.shape[0], pixels.shape[1], side))]


@dataclass(frozen=True, kw_only=True)
class Resize(Transform):
    PLACE = -1
    resize: int

    @property
    def function(self) -> Call:
        return Call.of(resize_shorter_side, side=self.resize)

    @property
    def in_torchvision(self) -> Call:
        return Call("torchvision.transforms:Resize", {"size": self.resize})

    @property
    def needed_side(self) -> int:
        return self.resize

    @property
    def words(self) -> list[str]:
        return [f"resize {self.resize}"]
