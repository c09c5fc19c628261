"""Decode a plain colour PNG: zlib inflates it, or libdeflate if imagecodecs is installed.

Only a file whose every checksum is right is taken, since decoders differ on the others.
"""

import contextlib
import ctypes
import io
import itertools
import os
import struct
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from imread_benchmark.speedups.kernels import library, rows_over
from imread_benchmark.speedups.pillow_memory import Rows, rows_of
from imread_benchmark.speedups.speedup import Call, PassOn, Speedup

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">16xIIBB3s")
_CHANNELS = {2: 3, 6: 4}
_HARMLESS = b"pHYs tIME tEXt iTXt zTXt bKGD sRGB gAMA cHRM iCCP".split()
"""Neither Pillow nor OpenCV lets these change a pixel."""
_LENGTHS = {b"IHDR": [13], b"IEND": [0], b"pHYs": [9], b"tIME": [7], b"bKGD": [6]}
_LENGTHS |= {b"sRGB": [1], b"gAMA": [4], b"cHRM": [32]}
_SHORT = range(1, 2**20)
"""OpenCV refuses a file whose chunk has a wrong length, or is huge."""
_SMALL_PIXELS, _LONGEST, _MOST_PIXELS = 128 * 128, 2**15, 2**28
_FULL_WINDOW = b"\x78"
_NOT_PLAIN = "PNGs that are damaged, or have unusual chunks"


class Png(NamedTuple):
    data: bytes
    width: int
    height: int
    channels: int

    @classmethod
    def of(cls, data: bytes) -> "Png | None":
        """`data` may be only the file's start. The libraries are as quick on grey ones."""
        if not data.startswith(_SIGNATURE) or len(data) < _HEADER.size:
            return None
        width, height, depth, colour, others = _HEADER.unpack_from(data)
        is_usual = depth == 8 and colour in _CHANNELS and not any(others)
        fits = _SMALL_PIXELS <= width * height <= _MOST_PIXELS and max(width, height) <= _LONGEST
        return cls(data, width, height, _CHANNELS[colour]) if is_usual and fits else None

    def for_pillow(self) -> Any:
        from PIL import Image

        image = Image.new("RGBA"[: self.channels], (self.width, self.height), None)
        self._decode(rows_of(image.im), swaps=False)
        return image

    def for_opencv(self, channels: int) -> Any:
        import numpy as np

        image = np.empty((self.height, self.width, channels), np.uint8)
        shape = self.width, self.height, channels, image.strides[0]
        self._decode(rows_over(image.ctypes.data, *shape), swaps=True)
        return image

    def _decode(self, out: Rows, *, swaps: bool) -> None:
        unfilter, stream = library().png_unfilter, self._stream()
        try:
            rows = _inflater()(stream, self.height * (1 + self.width * self.channels))
        except (zlib.error, RuntimeError):
            raise PassOn(_NOT_PLAIN) from None
        if unfilter(rows, ctypes.c_size_t(len(rows)), self.channels, ctypes.byref(out), swaps):
            raise PassOn(_NOT_PLAIN)

    def _stream(self) -> bytes:
        kinds, parts, at, view = list[bytes](), [], len(_SIGNATURE), memoryview(self.data)
        while kinds[-1:] != [b"IEND"]:
            end = at + 8 + int.from_bytes(view[at : at + 4], "big")
            if zlib.crc32(view[at + 4 : end]).to_bytes(4, "big") != view[end : end + 4]:
                raise PassOn(_NOT_PLAIN)
            kinds.append(self.data[at + 4 : at + 8])
            if kinds[-1] != b"IDAT" and end - at - 8 not in _LENGTHS.get(kinds[-1], _SHORT):
                raise PassOn(_NOT_PLAIN)
            if self.data.startswith(b"Raw profile", at + 8):  # such a text may hold a rotation
                raise PassOn(_NOT_PLAIN)
            parts += [view[at + 8 : end]] if kinds[-1] == b"IDAT" else []
            at = end + 4
        runs = [kind for kind, _ in itertools.groupby(kinds) if kind not in _HARMLESS]
        is_plain = runs == [b"IHDR", b"IDAT", b"IEND"] and kinds[0] == b"IHDR"
        if not (is_plain and (stream := b"".join(parts)).startswith(_FULL_WINDOW)):
            raise PassOn(_NOT_PLAIN)
        return stream


def _with_zlib(stream: bytes, size: int) -> bytes:
    rows = (inflater := zlib.decompressobj()).decompress(stream, size + 1)
    return rows if inflater.eof else b""


@cache
def _inflater() -> Callable[[bytes, int], bytes]:
    with contextlib.suppress(Exception):
        from imagecodecs import deflate_decode

        if deflate_decode(zlib.compress(b"works"), out=5) == b"works":
            return lambda stream, size: deflate_decode(stream, out=size)
    return _with_zlib


def _imdecode(buf: Any, flags: Any = 1) -> Any:
    import numpy as np

    is_bytes = type(buf) is np.ndarray and buf.dtype == np.uint8 and buf.ndim == 1
    if is_bytes and buf.flags.c_contiguous and Png.of(buf[: _HEADER.size].tobytes()):
        return _as_opencv(buf.tobytes(), flags)
    return NotImplemented


def _imread(filename: Any, flags: Any = 1) -> Any:
    data = b""
    if isinstance(filename, str) and filename.lower().endswith(".png") and os.path.isfile(filename):
        with contextlib.suppress(OSError, ValueError), open(filename, "rb") as file:
            data = file.read() if Png.of(file.peek(_HEADER.size)) else b""
    return _as_opencv(data, flags)


def _as_opencv(data: bytes, flags: Any) -> Any:
    if type(flags) is not int or flags not in (1, -1) or not (png := Png.of(data)):
        return NotImplemented
    return png.for_opencv(3 if flags == 1 else png.channels)


def try_out() -> None:
    from PIL import Image

    Image.new("RGB", (130, 130), "teal").save(file := io.BytesIO(), "PNG")
    if png := Png.of(file.getvalue()):
        png.for_pillow()


PNG = Speedup(
    "png",
    "PNG decoding",
    [Call("cv2", "imread", _imread), Call("cv2", "imdecode", _imdecode)],
    needs=["defer"],
    needs_kernels=True,
)
