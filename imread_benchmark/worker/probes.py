"""Catch a broken adapter with images made for the purpose. The user's own may hide the fault."""

import io
import time

import numpy as np
from PIL import Image

from imread_benchmark.decoders.contract import Contract, Decode, Pixels
from imread_benchmark.worker.items import form_violation
from imread_benchmark.worker.pixels import difference

_EXIF_ORIENTATION = 0x0112
_CACHE_SPEEDUP = 3
_WRITTEN = {
    **{name: name.upper() for name in ("jpeg", "png", "webp", "avif", "tiff", "bmp", "gif")},
    "pnm": "PPM",
}
"""Pillow's names for the formats that it writes."""


def contract_violation(
    decode: Decode, reference: Decode, contract: Contract | None = None
) -> str | None:
    """The first way in which `decode` breaks the `normalized-rgb` contract."""
    kinds = [kind for name, kind in _WRITTEN.items() if not contract or contract.reads(name)]
    if not kinds:
        return None
    # A user's function declares no formats, so it gets the first one that it takes.
    tried = kinds if contract and not contract.formats else ()
    kind = next((kind for kind in tried if _takes(decode, kind)), kinds[0])
    plain = _encoded(_colourful(), kind)
    first, expected = decode(plain), reference(plain)
    if violation := form_violation(first):
        return violation
    if wrong := difference(first, expected):
        swapped = difference(np.ascontiguousarray(first[..., ::-1]), expected) is None
        return "returns BGR, not RGB" if swapped else f"gives wrong pixels: {wrong}"
    if np.may_share_memory(first, decode(plain)):
        return "returns a cached array: two calls gave the same memory"
    other = _encoded(255 - _colourful(), kind)
    if difference(decode(other), reference(other)) or difference(first, expected):
        return "returns a cached array: one image's pixels came back for another"
    for orientation in (3, 6) if kind == "JPEG" else ():
        rotated = _encoded(_colourful(), kind, orientation)
        if difference(decode(rotated), reference(rotated)):
            return "rotates by the EXIF orientation; the contract is the stored one"
    if _remembers(decode, kind):
        return "answers from a cache: an image that it has seen takes a fraction of the time"
    return None


def _colourful() -> Pixels:
    """Not square, not symmetric, and different in each channel."""
    y, x = np.mgrid[:96, :144]
    return np.stack([255 - x, 2 * y, (x + y) // 4], axis=-1).astype(np.uint8)


def _takes(decode: Decode, kind: str) -> bool:
    try:
        decode(_encoded(_colourful(), kind))
    except Exception:
        return False
    return True


def _encoded(pixels: Pixels, kind: str, orientation: int | None = None) -> bytes:
    exif = Image.Exif()
    if orientation:
        exif[_EXIF_ORIENTATION] = orientation
    stream = io.BytesIO()
    options = {"quality": 90, "exif": exif.tobytes() if exif else b""} if kind == "JPEG" else {}
    Image.fromarray(pixels).save(stream, kind, **options)
    return stream.getvalue()


def _remembers(decode: Decode, kind: str) -> bool:
    """A cache that hands out copies shows only in the time.

    A usual second decode is compared with the quickest first one, in CPU time, so that a busy
    machine cannot accuse an honest decoder.
    """
    noise = np.random.default_rng(0)
    new: list[int] = []
    seen: list[int] = []
    for _ in range(7):
        data = _encoded(noise.integers(0, 256, (384, 384, 3), dtype=np.uint8), kind)
        for times in (new, seen):
            began = time.process_time_ns()
            decode(data)
            times.append(time.process_time_ns() - began)
    return _CACHE_SPEEDUP * sorted(seen)[len(seen) // 2] < min(new)
