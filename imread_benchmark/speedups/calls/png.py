"""Decode a plain PNG with kornia-rs or imagecodecs, if the script's Python has one of them."""

import contextlib
import struct
import zlib
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from imread_benchmark.speedups.speedup import Call, PassOn, Speedup

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHANNELS = {0: 1, 2: 3, 6: 4}
_HARMLESS = (
    b"pHYs",
    b"tIME",
    b"tEXt",
    b"iTXt",
    b"zTXt",
    b"bKGD",
    b"sRGB",
    b"gAMA",
    b"cHRM",
    b"iCCP",
)
"""No library here lets these change a pixel."""
_SMALL_PIXELS, _MOST_PIXELS = 200 * 200, 2**28
_NOT_PLAIN = "PNGs that are small, damaged, or not plain 8-bit ones"


def decode_png(data: bytes) -> Any:
    """(H, W, C), as it is stored. Whatever a decoder might treat in its own way is passed on."""
    if not (library := _library()):
        raise PassOn("neither kornia-rs nor imagecodecs is installed")
    height, width, channels = _shape(data)
    with contextlib.suppress(Exception):
        if library.__name__ == "imagecodecs":
            pixels = library.png_decode(data)
        else:
            mode = {1: "mono", 3: "rgb", 4: "rgba"}[channels]
            pixels = library.io.decode_image_png_u8(data, (height, width), mode)
        return pixels.reshape(height, width, channels)
    raise PassOn(_NOT_PLAIN)


def _shape(data: bytes) -> tuple[int, int, int]:
    kinds, at, view = list[bytes](), len(_SIGNATURE), memoryview(data)
    while at + 12 <= len(data) and b"IEND" not in kinds[-1:]:
        end = at + 8 + int.from_bytes(view[at : at + 4], "big")
        if zlib.crc32(view[at + 4 : end]).to_bytes(4, "big") != view[end : end + 4]:
            raise PassOn(_NOT_PLAIN)
        kinds.append(data[at + 4 : at + 8])
        at = end + 4
    first = kinds.index(b"IDAT") if b"IDAT" in kinds else 0
    is_plain = kinds[:1] + kinds[-1:] == [b"IHDR", b"IEND"] and set(kinds[first:-1]) == {b"IDAT"}
    if is_plain and all(kind in _HARMLESS for kind in kinds[1:first]):
        width, height, depth, colour, others = struct.unpack_from(">IIBB3s", data, 16)
        is_usual = depth == 8 and colour in _CHANNELS and not any(others)
        if is_usual and _SMALL_PIXELS <= width * height <= _MOST_PIXELS:
            return height, width, _CHANNELS[colour]
    raise PassOn(_NOT_PLAIN)


@cache
def _library() -> Any:
    for name in filter(find_spec, ("kornia_rs", "imagecodecs")):
        with contextlib.suppress(Exception):
            return import_module(name)
    return None


def _imdecode(buf: Any, flags: int = 1) -> Any:
    import numpy as np

    is_bytes = type(buf) is np.ndarray and buf.dtype == np.uint8 and buf.ndim == 1
    if not is_bytes or buf[: len(_SIGNATURE)].tobytes() != _SIGNATURE:
        return NotImplemented
    return _as_opencv(buf.tobytes(), flags)


def _imread(filename: Any, flags: int = 1) -> Any:
    if isinstance(filename, str) and filename.lower().endswith(".png") and _library():
        with contextlib.suppress(OSError, ValueError):
            if Path(filename).is_file() and (data := Path(filename).read_bytes())[:8] == _SIGNATURE:
                return _as_opencv(data, flags)
    return NotImplemented


def _as_opencv(data: bytes, flags: int) -> Any:
    import cv2

    # By the flags and the PNG's colour type. OpenCV is as quick on grey ones.
    swaps = {(1, 2): cv2.COLOR_RGB2BGR, (-1, 2): cv2.COLOR_RGB2BGR, (-1, 6): cv2.COLOR_RGBA2BGRA}
    if type(flags) is not int or len(data) < 26 or (flags, data[25]) not in swaps:
        return NotImplemented
    return cv2.cvtColor(decode_png(data), swaps[flags, data[25]])


PNG = Speedup(
    "png",
    "PNG decoding",
    [Call("cv2", "imread", _imread), Call("cv2", "imdecode", _imdecode)],
    needs=["defer"],
)
