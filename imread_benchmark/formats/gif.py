"""GIF, through Pillow."""

from typing import BinaryIO

from imread_benchmark.formats.format import Format, Header
from imread_benchmark.formats.with_pillow import pillow_header, pillow_indices, pillow_pixels


def _gif_header(file: BinaryIO) -> Header:
    from PIL.GifImagePlugin import GifImageFile

    header = pillow_header(GifImageFile(file))
    # Libraries disagree on the colour of a transparent pixel.
    return header._replace(is_ordinary=not header.has_alpha)


GIF = Format("gif", "GIF", (".gif",), rb"GIF8[79]a", _gif_header, pillow_pixels, pillow_indices)
