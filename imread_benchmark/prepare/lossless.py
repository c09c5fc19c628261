"""Read the lossless sources of a controlled package, and refuse those that would spoil it."""

import io

import numpy as np
from PIL import Image, UnidentifiedImageError

from imread_benchmark.datasets.descriptor import ItemDescriptor
from imread_benchmark.formats.format import ImageError
from imread_benchmark.formats.images import MAXIMUM_PIXELS
from imread_benchmark.formats.png import without_compressed_metadata

LONGEST_JPEG_EDGE = 65500
MOVE_IT = "move it out of the source"


def check_header(descriptor: ItemDescriptor, longest_wanted: int) -> None:
    edge = max(descriptor.width or 0, descriptor.height or 0)
    size = f"{descriptor.width}x{descriptor.height}"
    if descriptor.format == "jpeg":
        raise ImageError("a JPEG, which has lost detail already")
    if descriptor.format != "png":
        raise ImageError("not a PNG")
    if descriptor.too_large or edge > LONGEST_JPEG_EDGE:
        limit = f"{MAXIMUM_PIXELS:,} pixels, or {LONGEST_JPEG_EDGE:,} an edge"
        raise ImageError(f"{size} is over the limit of {limit}")
    if edge < longest_wanted:
        cause = f"{size} is smaller than the long edge {longest_wanted}, and is never enlarged"
        raise ImageError(cause, f"{MOVE_IT}, or give --long-edge values up to {edge}")


def decode(png: bytes) -> Image.Image:
    """8-bit RGB as stored, with no metadata that a JPEG could inherit.

    Not `read_pixels`, which drops the transparent value of a grey PNG.
    """
    try:
        data = without_compressed_metadata(png)
        image: Image.Image = Image.open(io.BytesIO(data), formats=["PNG"])
        frames = getattr(image, "n_frames", 1)
        image.load()
    except MemoryError:
        raise
    except Exception as error:  # Pillow has many kinds for a damaged file
        cause = "" if isinstance(error, UnidentifiedImageError) else f": {error}"
        raise ImageError(f"a damaged PNG{cause}") from error
    if frames > 1:
        raise ImageError(f"an animation of {frames} frames")
    if not _is_opaque(image):
        raise ImageError("has transparent pixels", f"flatten it, or {MOVE_IT}")
    if image.mode.startswith("I"):  # convert() would clip 16-bit grey
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info = {}
    return image.convert("RGB")


def _is_opaque(image: Image.Image) -> bool:
    """By its pixels: many tools save an alpha channel that hides nothing."""
    if image.mode.startswith("I"):
        return not np.any(np.asarray(image) == image.info.get("transparency", -1))
    if not image.has_transparency_data:
        return True
    return image.convert("RGBA").getchannel("A").getextrema() == (255, 255)
