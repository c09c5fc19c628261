"""JPEG XL, through libjxl in imagecodecs. That has no call for the header, so it is read here."""

import io
from typing import BinaryIO

from imread_benchmark.formats.format import (
    Array,
    Format,
    Header,
    ImageError,
    to_full_range,
    without_grey_alpha,
)

_JXL_RATIOS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


class _JxlBits:
    """The fields of ISO/IEC 18181-1, lowest bit first."""

    def __init__(self, data: bytes) -> None:
        self._left = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        value, self._left = self._left & (1 << count) - 1, self._left >> count
        return value

    def one_of(self, *choices: tuple[int, int]) -> int:
        """Two bits choose an offset, and how many bits are added to it."""
        offset, count = choices[self.take(2)]
        return offset + self.take(count)

    def size(self) -> tuple[int, int]:
        is_small = self.take()

        def side() -> int:
            if is_small:
                return 8 * (1 + self.take(5))
            return self.one_of((1, 9), (1, 13), (1, 18), (1, 30))

        height, ratio = side(), _JXL_RATIOS[self.take(3)]
        return height, height * ratio[0] // ratio[1] if ratio else side()


def _jxl_stream(file: BinaryIO) -> bytes:
    """The start of the codestream, which may lie in a container's box."""
    while (box := file.read(8))[:2] != b"\xff\x0a":
        size = int.from_bytes(box[:4], "big")
        if box[4:] in (b"jxlc", b"jxlp"):
            file.seek(8 * (size == 1) + 4 * (box[4:] == b"jxlp"), io.SEEK_CUR)
            return file.read(64)
        if size < 8:
            raise ValueError("it has no codestream")
        file.seek(size - 8, io.SEEK_CUR)
    return box + file.read(56)


def _jxl_header(file: BinaryIO) -> Header:
    """Grey is told only after fields that are not read here, so it counts as RGB."""
    bits = _JxlBits(_jxl_stream(file)[2:])
    header = Header(*bits.size(), 3, is_ordinary=False)
    if bits.take():  # all is as by default
        return header
    if bits.take():
        header = header._replace(orientation=1 + bits.take(3))
        if bits.take():
            bits.size()  # at which to show it
        if bits.take():
            return header._replace(refusal="has a preview frame, and is not read")
        if bits.take():
            return header._replace(refusal="is an animation, and all frames but one would be lost")
    if bits.take():
        depth = bits.one_of((32, 0), (16, 0), (24, 0), (1, 6))
        bits.take(4)  # of the floats' exponent
    else:
        depth = bits.one_of((8, 0), (10, 0), (12, 0), (1, 6))
    bits.take()
    extra = bits.one_of((0, 0), (1, 0), (2, 4), (1, 12))
    refusal = f"has {extra} bands beside its colours" if extra > 1 else None
    return header._replace(components=3 + extra, bits=depth, has_alpha=extra == 1, refusal=refusal)


def _jxl_pixels(data: bytes) -> Array:
    import imagecodecs

    header = _jxl_header(io.BytesIO(data))
    pixels = imagecodecs.jpegxl_decode(data, keeporientation=True)
    if pixels.shape[:2] != (header.height, header.width) or pixels.ndim > 3:
        raise ImageError("has several frames or bands, and all but one would be lost")
    if pixels.dtype.kind == "u":
        pixels = to_full_range(pixels, 2**header.bits - 1)
    return without_grey_alpha(pixels)


_JXL_START = rb"\xff\x0a|\0\0\0\x0cJXL "
JXL = Format("jxl", "JPEG XL", (".jxl",), _JXL_START, _jxl_header, _jxl_pixels)
