"""BMP, through Pillow."""

from typing import BinaryIO

from imread_benchmark.formats.format import Format, Header
from imread_benchmark.formats.with_pillow import pillow_header, pillow_indices, pillow_pixels


def _bmp_header(file: BinaryIO) -> Header:
    from PIL.BmpImagePlugin import BmpImageFile

    return pillow_header(BmpImageFile(file))


# Two letters alone would match text, so the length of the second header must be a known one.
_BMP_START = rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"
BMP = Format("bmp", "BMP", (".bmp",), _BMP_START, _bmp_header, pillow_pixels, pillow_indices)
