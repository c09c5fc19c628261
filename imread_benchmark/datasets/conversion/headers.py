"""Read an image's size from its header, so that a conversion can be judged before it begins."""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from imread_benchmark.datasets.conversion.entries import PNG_MAGIC, BadImageError, Picture
from imread_benchmark.datasets.conversion.origins import Member
from imread_benchmark.datasets.descriptor import MAXIMUM_PIXELS
from imread_benchmark.datasets.source import UnreadableError
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.pixels import NPY_MAGIC, check_form, decode_stored

_PNG_DEPTH_OFFSET = 24
_BITS_PER_SAMPLE = 0x0102
_TOO_LARGE = f"over the limit of {MAXIMUM_PIXELS:,} pixels"


class Header(NamedTuple):
    height: int
    width: int
    pixel_bytes: int

    @property
    def raw_bytes(self) -> int:
        return math.prod(self)


def header_of(member: Member) -> Header:
    with _as_bad_image(member):
        return member_header(member)


def picture_of(member: Member) -> Picture:
    with _as_bad_image(member):
        return Picture(member.name, member.source.read(member.found).data)


@contextmanager
def _as_bad_image(member: Member) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise BadImageError(member.name, error.cause) from error
    except LayoutError as error:
        raise BadImageError(member.name, error.message) from error


def member_header(member: Member) -> Header:
    if (path := member.found.path) and os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            return read_header(file)
    return read_header(io.BytesIO(member.source.read(member.found).data))


def read_header(file: BinaryIO) -> Header:
    start = file.read(_PNG_DEPTH_OFFSET + 1)
    file.seek(0)
    if not start:
        raise LayoutError("the file is empty")
    header = _npy(file) if start.startswith(NPY_MAGIC) else _image(file, start)
    if header.height * header.width > MAXIMUM_PIXELS:
        raise LayoutError(f"{header.width}x{header.height} is {_TOO_LARGE}")
    return header


def _npy(file: BinaryIO) -> Header:
    try:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    except Exception as error:  # NumPy parses it as Python, and passes on what that raises
        raise LayoutError(f"the NPY is damaged ({error})") from error
    check_form(shape, dtype)
    return Header(shape[0], shape[1], math.prod(shape[2:]) * dtype.itemsize)


def _image(file: BinaryIO, start: bytes) -> Header:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(file)
            # An MPO is a JPEG with previews or a second view after it, as cameras write.
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            bits = image.getexif().get(_BITS_PER_SAMPLE, 8) if image.format == "TIFF" else 8
    except Image.DecompressionBombError:
        raise LayoutError(f"its header claims a size {_TOO_LARGE}") from None
    except Exception:  # Pillow has many kinds; and OpenCV reads some that it does not
        file.seek(0)
        pixels = decode_stored(file.read())
        return Header(pixels.shape[0], pixels.shape[1], pixels[0, 0].nbytes)
    if frames > 1:
        raise LayoutError(f"has {frames} frames, and all but one would be lost")
    bits = start[-1] if start.startswith(PNG_MAGIC) else int(np.max(bits))
    grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
    channels = 4 if image.has_transparency_data else 1 if grey else 3
    return Header(image.height, image.width, channels * math.ceil(bits / 8))
