"""simplejpeg, with the accurate DCT and upsampling, and strict: a damaged file is refused."""

from __future__ import annotations

from typing import cast

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec

_RECIPE = """\
import simplejpeg

def decode(data):
    return simplejpeg.decode_jpeg(data, "RGB", fastdct=False, fastupsample=False)
"""


_REDUCED_RECIPE = """\
import simplejpeg

def decode(data, least):
    return simplejpeg.decode_jpeg(data, "RGB", min_height=least, min_width=least, min_factor=2)
"""


def _open(_threads: int | None) -> Decode:
    from simplejpeg import decode_jpeg

    def decode(data: bytes) -> Pixels:
        return cast("Pixels", decode_jpeg(data, "RGB", fastdct=False, fastupsample=False))

    return decode


DECODER = Decoder(
    contract=Contract(name="simplejpeg", distribution="simplejpeg", module="simplejpeg"),
    open=_open,
    native_codec=lambda: bundled_codec("simplejpeg", "simplejpeg/_jpeg*.so"),
    recipe=lambda: _RECIPE,
    reduced_recipe=_REDUCED_RECIPE,
)
