"""Cut a random square from an image, or the same region from HR and LR."""

from __future__ import annotations

from dataclasses import dataclass

from imread_benchmark.formats.format import Array, ImageError
from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.draws import draws
from imread_benchmark.pipeline.parts import Transform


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


@dataclass(frozen=True, kw_only=True)
class Patch(Transform):
    MARK = ("crop_mode", "patch")
    crop: int

    @property
    def function(self) -> Call:
        return Call.of(random_patch, side=self.crop)

    @property
    def in_torchvision(self) -> Call:
        return Call("torchvision.transforms:RandomCrop", {"size": self.crop})

    @property
    def output_side(self) -> int:
        return self.crop

    @property
    def words(self) -> list[str]:
        return [f"crop {self.crop}"]
