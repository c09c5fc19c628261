"""WebP (RFC 9649). Its header is read here, since Pillow would set up a whole decoder for it."""

import struct
from typing import BinaryIO

from imread_benchmark.formats.format import Format, Header
from imread_benchmark.formats.with_pillow import exif_orientation, pillow_pixels


def _webp_header(file: BinaryIO) -> Header:
    kind, payload = struct.unpack("12x4s4x10s", file.read(30).ljust(30, b"\0"))
    if kind == b"VP8 ":
        width, height = struct.unpack_from("<HH", payload, 6)
        return Header(height & 0x3FFF, width & 0x3FFF, 3)
    if kind == b"VP8L":
        bits = int.from_bytes(payload[1:5], "little")
        alpha = bool(bits >> 28 & 1)
        return Header((bits >> 14 & 0x3FFF) + 1, (bits & 0x3FFF) + 1, 3 + alpha, has_alpha=alpha)
    if kind != b"VP8X":
        raise ValueError("it has no image header")
    width, height = (int.from_bytes(payload[at : at + 3], "little") + 1 for at in (4, 7))
    alpha, frames, exif = bool(payload[0] & 0x10), 0, b""
    while len(chunk := file.read(8)) == 8:
        size = int.from_bytes(chunk[4:], "little")
        end = file.tell() + size + size % 2
        frames += chunk[:4] == b"ANMF"
        exif = file.read(min(size, 2**16)) if chunk[:4] == b"EXIF" else exif
        file.seek(end)
    return Header(
        height,
        width,
        3 + alpha,
        has_alpha=alpha,
        frames=frames or 1,
        orientation=exif_orientation(exif),
        is_ordinary=not frames,
    )


def _webp_end(data: bytes) -> int | None:
    return end if (end := 8 + int.from_bytes(data[4:8], "little")) <= len(data) else None


WEBP = Format(
    "webp", "WebP", (".webp",), b"RIFF....WEBP", _webp_header, pillow_pixels, end=_webp_end
)
