"""kornia-rs, through its libjpeg-turbo. Its Rust decoder is slower, and leaves grey as it is."""

from __future__ import annotations

from typing import cast

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec

_RECIPE = """\
import kornia_rs

def decode(data):
    return kornia_rs.io.decode_image_jpegturbo(data, "rgb")
"""


def _open(_threads: int | None) -> Decode:
    import kornia_rs

    decode_jpeg = kornia_rs.io.decode_image_jpegturbo

    def decode(data: bytes) -> Pixels:
        return cast("Pixels", decode_jpeg(data, "rgb"))

    return decode


DECODER = Decoder(
    contract=Contract(name="kornia", distribution="kornia-rs", module="kornia_rs"),
    open=_open,
    native_codec=lambda: bundled_codec("kornia_rs", "kornia_rs/*.so"),
    recipe=lambda: _RECIPE,
)
