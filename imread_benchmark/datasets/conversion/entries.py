"""Make a layout's entries from one image, or one pair. No pixel changes."""

import io
import posixpath
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from imread_benchmark.datasets.source import UnreadableError
from imread_benchmark.formats.format import Array, ImageError
from imread_benchmark.formats.images import read_pixels
from imread_benchmark.formats.png import PNG_START
from imread_benchmark.layouts.container import Entry
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.layouts.meta import png_line, portable_key
from imread_benchmark.layouts.npy_files import NPY_MAGIC, load_npy
from imread_benchmark.layouts.pairs import scale_mismatch
from imread_benchmark.layouts.pixels import channel_count, swapped

_OUR_PNG_LEVEL = 1
"""OpenCV's default settings, which are also the quickest to decode."""
_DECLARED_LEVELS = (1, 3, 6, 9)
"""A zlib header has two bits for it."""


class Picture(NamedTuple):
    name: str
    data: bytes
    is_bgr: bool = False
    """True for a raw LMDB's value. An NPY file cannot say."""


class BadImageError(Exception):
    def __init__(self, name: str, cause: str) -> None:
        self.name, self.cause = name, cause


@contextmanager
def as_bad_image(name: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise BadImageError(name, error.cause) from error
    except ImageError as error:
        raise BadImageError(name, error.message) from error


@dataclass(frozen=True)
class Encoder:
    layout: Layout
    scale: int = 1
    npy_order: str = "BGR"
    palette_indices: bool = False

    def entries(self, key: str, pictures: Sequence[Picture]) -> list[list[Entry]]:
        """For HR, then for LR under the same keys. The grid is HR's, so their tiles coincide."""
        if self.layout.holds_files:
            return [[Entry(key, posixpath.splitext(name)[1], data)] for name, data, _ in pictures]
        decoded = [self.pixels(picture) for picture in pictures]
        if cause := decoded[1:] and scale_mismatch(decoded[0].shape, decoded[1].shape, self.scale):
            raise BadImageError(pictures[0].name, cause)
        key = portable_key(key) if self.layout.container.is_lmdb else key
        cuts = self.layout.cuts(key, *decoded[0].shape[:2])
        return [
            [
                self._entry(name, pixels[box.shrunk(scale).slices], picture, pixels.shape)
                for name, box in cuts.items()
            ]
            for picture, pixels, scale in zip(pictures, decoded, (1, self.scale), strict=False)
        ]

    def pixels(self, picture: Picture) -> Array:
        """As every layout stores them: grey, BGR or BGRA."""
        with as_bad_image(picture.name):
            if picture.data.startswith(NPY_MAGIC):
                pixels = load_npy(io.BytesIO(picture.data))
                order = "BGR" if picture.is_bgr else self.npy_order
            else:
                pixels = read_pixels(picture.data, palette_indices=self.palette_indices)
                order = "RGB"
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        if channel_count(pixels) == 1:
            return pixels.reshape(pixels.shape[:2])
        return swapped(pixels) if order == "RGB" else pixels

    def _entry(self, key: str, pixels: Array, picture: Picture, whole: tuple[int, ...]) -> Entry:
        shape = (pixels.shape[0], pixels.shape[1], channel_count(pixels))
        plain = pixels.dtype == np.uint8
        if encode := self.layout.container.encode:
            return encode(key, pixels)._replace(is_eight_bit=plain)
        is_mask = self.palette_indices and pixels.ndim == 2  # a copy would give its colours
        if pixels.shape == whole and picture.data.startswith(PNG_START) and not is_mask:
            # Another encoder's settings could double the cost of decoding it.
            line = png_line(key, shape, _declared_level(picture.data))
            return Entry(key, ".png", picture.data, line, plain)
        return Entry(
            key, ".png", _png(pixels, picture), png_line(key, shape, _OUR_PNG_LEVEL), plain
        )


def _png(pixels: Array, picture: Picture) -> bytes:
    if pixels.dtype not in (np.uint8, np.uint16):
        cause = f"a PNG cannot hold its {pixels.dtype} values; NPY and a raw LMDB can"
        raise BadImageError(picture.name, cause)
    written, data = cv2.imencode(".png", pixels)
    if not written:
        raise BadImageError(picture.name, "OpenCV cannot encode it as a PNG")
    return data.tobytes()


def _declared_level(png: bytes) -> int:
    offset = len(PNG_START)
    while offset + 10 <= len(png):
        length, kind, _, flags = struct.unpack_from(">I4sBB", png, offset)
        if kind == b"IDAT" and length > 1:
            return _DECLARED_LEVELS[int(flags) >> 6]
        offset += length + 12
    return _OUR_PNG_LEVEL
