"""Read an image's size from its header, so that a conversion can be judged before it begins."""

import io
import math
import os
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from imread_benchmark.datasets.conversion.entries import Picture, as_bad_image
from imread_benchmark.datasets.conversion.origins import Member
from imread_benchmark.formats.format import Header, ImageError
from imread_benchmark.formats.images import check_size, read_header
from imread_benchmark.layouts.errors import listed
from imread_benchmark.layouts.npy_files import NPY_MAGIC, check_form
from imread_benchmark.layouts.pairs import scale_mismatch, turn_mismatch


def header_of(member: Member) -> Header:
    with as_bad_image(member.name):
        if (path := member.found.path) and os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                return _header(file)
        return _header(io.BytesIO(member.source.read(member.found).data))


def picture_of(member: Member) -> Picture:
    with as_bad_image(member.name):
        return Picture(member.name, member.source.read(member.found).data, member.is_in_lmdb)


def pair_mismatch(hr: Header, lr: Header, scale: int) -> str | None:
    cause = scale_mismatch(hr.size, lr.size, scale)
    turn = turn_mismatch(hr.orientation, lr.orientation)
    return f"{cause}; {turn}" if cause and turn else cause


def turned_pairs(images: Iterable[tuple[str, list[Header]]]) -> str | None:
    """A warning, from each HR image's name and its sides' headers."""
    found = [
        (f"{name} (orientation {hr.orientation})", cause)
        for name, (hr, *lr) in images
        if lr and (cause := turn_mismatch(hr.orientation, lr[0].orientation))
    ]
    if not found:
        return None
    return f"check these pairs: {listed([name for name, _ in found])}. In the first, {found[0][1]}."


def _header(file: BinaryIO) -> Header:
    is_npy = file.read(len(NPY_MAGIC)) == NPY_MAGIC
    file.seek(0)
    if not is_npy:
        return read_header(file)
    try:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    except Exception as error:  # NumPy parses it as Python, and passes on what that raises
        raise ImageError(f"the NPY is damaged ({error})") from error
    check_form(shape, dtype)
    check_size(shape[0], shape[1])
    count = math.prod(shape[2:])
    colour = "grey" if count == 1 else "rgb"
    return Header(shape[0], shape[1], count, 8 * dtype.itemsize, colour, has_alpha=count == 4)
