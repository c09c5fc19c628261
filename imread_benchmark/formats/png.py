"""PNG, through libpng in OpenCV: Pillow would cut 16-bit colour to 8."""

import struct
from typing import BinaryIO

from imread_benchmark.formats.format import Array, Format, Header, ImageError
from imread_benchmark.formats.with_pillow import exif_orientation, pillow_indices

PNG_START = b"\x89PNG\r\n\x1a\n"

_PNG_COLOURS = {0: ("grey", 1), 2: ("rgb", 3), 3: ("palette", 1), 4: ("grey", 2), 6: ("rgb", 4)}


def _png_header(file: BinaryIO) -> Header:
    start = file.read(33)
    if start[12:16] != b"IHDR" or len(start) < 26:
        raise ImageError("a damaged PNG: it has no image header")
    width, height, bits, kind = struct.unpack_from(">IIBB", start, 16)
    colour, components = _PNG_COLOURS.get(kind, ("rgb", 0))
    before: dict[bytes, bytes] = {}
    while len(chunk := file.read(8)) == 8 and (name := chunk[4:]) != b"IDAT":
        end = file.tell() + (size := int.from_bytes(chunk[:4], "big")) + 4
        before[name] = file.read(min(size, 2**16)) if name in (b"acTL", b"eXIf") else b""
        file.seek(end)
    # In an animation, a picture that no frame control precedes is one more.
    frames = int.from_bytes(before.get(b"acTL", b"")[:4], "big") + (b"fcTL" not in before)
    return Header(
        height,
        width,
        components,
        bits,
        colour,
        has_alpha=kind in (4, 6) or (b"tRNS" in before and kind != 0),
        frames=frames,
        orientation=exif_orientation(before.get(b"eXIf", b"")),
    )


def _png_pixels(data: bytes) -> Array:
    import cv2
    import numpy as np

    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError(str(error)) from error
        raise
    if pixels is None:
        raise ImageError("a damaged PNG: OpenCV cannot decode it")
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def without_compressed_metadata(png: bytes) -> bytes:
    """Pillow refuses a valid PNG whose profile or text unpacks to over 1 MiB."""
    kept, at = [PNG_START], len(PNG_START)
    while at < len(png):
        end = at + 12 + int.from_bytes(png[at : at + 4], "big")
        if png[at + 4 : at + 8] not in (b"iCCP", b"zTXt", b"iTXt"):
            kept.append(png[at:end])
        at = end
    return b"".join(kept)


def _png_indices(data: bytes) -> Array:
    return pillow_indices(without_compressed_metadata(data))


def _png_end(data: bytes) -> int | None:
    return None if (last := data.rfind(b"\0\0\0\0IEND")) < 0 else last + 12


PNG = Format("png", "PNG", (".png",), PNG_START, _png_header, _png_pixels, _png_indices, _png_end)
