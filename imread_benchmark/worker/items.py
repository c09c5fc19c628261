"""Read items from a package's tar, and check pixels against the output contract."""

import hashlib
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imread_benchmark.decoders.contract import Pixels


class ContractError(Exception):
    """A decoder did not do what its contract, or its audit, says."""


class Item(NamedTuple):
    """An image's bytes, and what the support audit got from them."""

    name: str
    data: bytes
    height: int
    width: int
    checksum: int


def read_item(tar: str, item_id: str, offset: int, size: int) -> bytes:
    with open(tar, "rb", buffering=0) as file:
        file.seek(offset)
        data = file.read(size)
    if hashlib.sha256(data).hexdigest() != item_id:
        raise OSError(f"{tar} is damaged at byte {offset}; build the package again")
    return data


def form_violation(pixels: object) -> str | None:
    """Why this is not finished pixels, if it is not."""
    if not isinstance(pixels, np.ndarray):
        return f"returned {type(pixels).__name__}, not a NumPy array"
    if pixels.dtype != np.uint8:
        return f"returned {pixels.dtype}, not uint8"
    if pixels.ndim != 3 or pixels.shape[2] != 3:
        return f"returned the shape {pixels.shape}, not (H, W, 3)"
    if not pixels.flags.c_contiguous:
        return "returned an array that is not in C order"
    return None


def checksum(pixels: Pixels) -> int:
    # No copy is made: freeing a large one would change how glibc serves the timed decodes.
    return zlib.crc32(pixels.data)


def joined(checksums: Sequence[int]) -> int:
    """One value for an image and its LR."""
    return sum(each << (32 * place) for place, each in enumerate(checksums))


def verify(item: Item, pixels: Pixels) -> Pixels:
    """What is timed must be what was audited."""
    if violation := form_violation(pixels):
        raise ContractError(f"{item.name}: {violation}")
    if pixels.shape[:2] != (item.height, item.width) or checksum(pixels) != item.checksum:
        raise ContractError(f"{item.name}: other pixels than in the support audit")
    return pixels
