"""AVIF, through libavif: in Pillow for the header, and in imagecodecs, which keeps 10 bits."""

import io
from typing import BinaryIO

from imread_benchmark.formats.format import Array, Format, Header, to_full_range, without_grey_alpha
from imread_benchmark.formats.with_pillow import pillow_header


def _avif_header(file: BinaryIO) -> Header:
    from PIL.AvifImagePlugin import AvifImageFile

    # Pillow does not tell the depth. It is in the third byte of the codec's configuration.
    flags = file.read(2**16).partition(b"av1C\x81")[2][1]
    bits = 8 if not flags & 0x40 else 12 if flags & 0x20 else 10
    file.seek(0)
    header = pillow_header(AvifImageFile(file))
    return header._replace(bits=bits, is_ordinary=bits == 8 and header.orientation == 1)


def _avif_pixels(data: bytes) -> Array:
    import imagecodecs

    white = 2 ** _avif_header(io.BytesIO(data)).bits - 1
    return without_grey_alpha(to_full_range(imagecodecs.avif_decode(data, index=0), white))


AVIF = Format("avif", "AVIF", (".avif",), rb"....ftyp.{0,40}avi[fs]", _avif_header, _avif_pixels)
