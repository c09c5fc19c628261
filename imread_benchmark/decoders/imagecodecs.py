"""imagecodecs' libjpeg-turbo, called directly: `imread` would guess the codec and the colours."""

from __future__ import annotations

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels

_RECIPE = """\
import imagecodecs

def decode(data):
    image = imagecodecs.jpeg8_decode(data, outcolorspace="RGB")
    if image.itemsize != 1:
        raise ValueError("imagecodecs keeps this file's 12 bits")
    return image
"""


def _open(_threads: int | None) -> Decode:
    from imagecodecs import jpeg8_decode

    def decode(data: bytes) -> Pixels:
        image: Pixels = jpeg8_decode(data, outcolorspace="RGB")
        if image.itemsize != 1:
            raise ValueError("imagecodecs keeps this file's 12 bits")
        return image

    return decode


def _native_codec() -> str:
    from imagecodecs import jpeg8_version

    return str(jpeg8_version()).replace("_", "-").partition("/")[0]


DECODER = Decoder(
    contract=Contract(name="imagecodecs", distribution="imagecodecs", module="imagecodecs"),
    open=_open,
    native_codec=_native_codec,
    recipe=lambda: _RECIPE,
)
