"""Catch a broken adapter with images made for the purpose. The user's own may hide the fault."""

from __future__ import annotations

import io
import time

import numpy as np
from PIL import Image

from imread_benchmark.decoders.contract import Decode, Pixels
from imread_benchmark.worker.items import form_violation
from imread_benchmark.worker.pixels import difference

_EXIF_ORIENTATION = 0x0112
_CACHE_SPEEDUP = 3


def contract_violation(decode: Decode, reference: Decode) -> str | None:
    """The first way in which `decode` breaks the `normalized-rgb` contract."""
    plain = _jpeg(_colourful())
    first, expected = decode(plain), reference(plain)
    if violation := form_violation(first):
        return violation
    if wrong := difference(first, expected):
        swapped = difference(np.ascontiguousarray(first[..., ::-1]), expected) is None
        return "returns BGR, not RGB" if swapped else f"gives wrong pixels: {wrong}"
    if np.may_share_memory(first, decode(plain)):
        return "returns a cached array: two calls gave the same memory"
    other = _jpeg(255 - _colourful())
    if difference(decode(other), reference(other)) or difference(first, expected):
        return "returns a cached array: one image's pixels came back for another"
    for orientation in (3, 6):
        rotated = _jpeg(_colourful(), orientation)
        if difference(decode(rotated), reference(rotated)):
            return "rotates by the EXIF orientation; the contract is the stored one"
    if _remembers(decode):
        return "answers from a cache: an image that it has seen takes a fraction of the time"
    return None


def _colourful() -> Pixels:
    """Not square, not symmetric, and different in each channel."""
    y, x = np.mgrid[:96, :144]
    return np.stack([255 - x, 2 * y, (x + y) // 4], axis=-1).astype(np.uint8)


def _jpeg(pixels: Pixels, orientation: int | None = None) -> bytes:
    exif = Image.Exif()
    if orientation:
        exif[_EXIF_ORIENTATION] = orientation
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, exif=exif.tobytes() if exif else b"")
    return stream.getvalue()


def _remembers(decode: Decode) -> bool:
    """A cache that hands out copies shows only in the time.

    A usual second decode is held against the quickest first one, in CPU time, so that a busy
    machine cannot accuse an honest decoder.
    """
    noise = np.random.default_rng(0)
    new: list[int] = []
    seen: list[int] = []
    for _ in range(7):
        data = _jpeg(noise.integers(0, 256, (384, 384, 3), dtype=np.uint8))
        for times in (new, seen):
            began = time.process_time_ns()
            decode(data)
            times.append(time.process_time_ns() - began)
    return _CACHE_SPEEDUP * sorted(seen)[len(seen) // 2] < min(new)
