"""PBM, PGM and PPM. A file says which value is white, and OpenCV ignores that."""

import math
import re
from typing import BinaryIO

from imread_benchmark.formats.format import Array, Format, Header, to_full_range
from imread_benchmark.formats.with_pillow import pillow_pixels

_PNM_START = rb"P[1-6]\s+[#\d]"
_PNM_NUMBER = re.compile(rb"(?:\s|#[^\r\n]*[\r\n])+(\d{1,10})")
_PNM_HEAD_BYTES = 2**16


def _pnm_fields(data: bytes) -> tuple[int, tuple[int, int, int], int, int]:
    """The number after the P, the shape, the value of white, and where the values begin."""
    kind, numbers, at = int(data[1:2]), [], 2
    for _ in range(2 if kind in (1, 4) else 3):
        if not (found := _PNM_NUMBER.match(data, at, _PNM_HEAD_BYTES)):
            raise ValueError("its header lacks a number")
        numbers.append(int(found[1]))
        at = found.end()
    width, height, white = [*numbers, 1][:3]
    if not 0 < white < 2**16:
        raise ValueError(f"its maxval is {white}")
    return kind, (height, width, 3 if kind in (3, 6) else 1), white, at + 1


def _pnm_header(file: BinaryIO) -> Header:
    kind, shape, white, start = _pnm_fields(file.read(_PNM_HEAD_BYTES))
    refusal = None
    if kind > 4:
        file.seek(min(start + math.prod(shape) * (1 + (white > 255)), 2**40))
        if re.match(_PNM_START, file.read(64)):
            refusal = "has several frames, and all but one would be lost"
    colour = "rgb" if shape[2] == 3 else "grey"
    return Header(*shape, white.bit_length(), colour, is_ordinary=white == 255, refusal=refusal)


def _pnm_pixels(data: bytes) -> Array:
    import numpy as np

    kind, shape, white, start = _pnm_fields(data)
    if kind in (1, 4):
        return pillow_pixels(data)
    count = math.prod(shape)
    if kind > 4:
        values = np.frombuffer(data, ">u2" if white > 255 else "u1", count, start)
    else:
        values = np.array(re.sub(rb"#[^\r\n]*", b"", data[start:]).split()[:count], np.uint32)
    return to_full_range(values.reshape(shape if shape[2] == 3 else shape[:2]), white)


PNM = Format("pnm", "PNM", (".ppm", ".pgm", ".pbm", ".pnm"), _PNM_START, _pnm_header, _pnm_pixels)
