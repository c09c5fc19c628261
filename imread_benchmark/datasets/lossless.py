"""Read the lossless sources of a controlled package, and refuse those that would spoil it."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, UnidentifiedImageError

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.text import printable
from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.datasets.descriptor import describe
from imread_benchmark.formats.images import MAXIMUM_PIXELS
from imread_benchmark.formats.png import without_compressed_metadata

LONGEST_JPEG_EDGE = 65500
_MOVE_IT = "move it out of the source"


@dataclass(frozen=True)
class Lossless:
    name: str
    sha256: str
    pixels: int


def check_header(item: NewItem, longest_wanted: int) -> Lossless:
    descriptor, _ = describe(item.data)
    edge = max(descriptor.width or 0, descriptor.height or 0)
    size = f"{descriptor.width}x{descriptor.height}"
    if descriptor.format != "png":
        cause = "a JPEG, which has lost detail already" if descriptor.format == "jpeg" else None
        raise _refusal(item, cause or "not a PNG")
    if descriptor.too_large or edge > LONGEST_JPEG_EDGE:
        limit = f"{MAXIMUM_PIXELS:,} pixels, or {LONGEST_JPEG_EDGE:,} an edge"
        raise _refusal(item, f"{size} is over the limit of {limit}")
    if edge < longest_wanted:
        cause = f"{size} is smaller than the long edge {longest_wanted}, and is never enlarged"
        raise _refusal(item, cause, f"{_MOVE_IT}, or give --long-edge values up to {edge}")
    return Lossless(item.name, hash_bytes(item.data), descriptor.pixels)


def decode(item: NewItem) -> Image.Image:
    """8-bit RGB as stored, with no metadata that a JPEG could inherit."""
    try:
        data = without_compressed_metadata(item.data)
        image: Image.Image = Image.open(io.BytesIO(data), formats=["PNG"])
        frames = getattr(image, "n_frames", 1)
        image.load()
    except MemoryError:
        raise
    except Exception as error:  # Pillow has many kinds for a damaged file
        cause = "" if isinstance(error, UnidentifiedImageError) else f": {error}"
        raise _refusal(item, f"a damaged PNG{cause}") from error
    if frames > 1:
        raise _refusal(item, f"an animation of {frames} frames")
    if not _is_opaque(image):
        raise _refusal(item, "has transparent pixels", f"flatten it, or {_MOVE_IT}")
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


def _refusal(item: NewItem, cause: str, fix: str = _MOVE_IT) -> InputError:
    return InputError(f"{printable(item.name)}: {cause}", fix)
