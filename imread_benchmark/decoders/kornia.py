"""kornia-rs, through its libjpeg-turbo. Its Rust decoder is slower, and leaves grey as it is."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import kornia_rs
    import numpy as np

    def decode(data: bytes) -> Pixels:
        if not data.startswith(b"\x89PNG"):
            image: Pixels = kornia_rs.io.decode_image_jpegturbo(data, "rgb")
            return image
        modes = {b"\x08\x00": "mono", b"\x08\x02": "rgb", b"\x08\x06": "rgba"}
        if data[24:26] not in modes:  # it must be told the size and the colours
            raise NotImplementedError("reads only PNGs of 8-bit grey, RGB or RGBA")
        size = int.from_bytes(data[20:24], "big"), int.from_bytes(data[16:20], "big")
        image = np.atleast_3d(kornia_rs.io.decode_image_png_u8(data, size, modes[data[24:26]]))
        return np.ascontiguousarray(image[..., :3] if image.shape[2] > 1 else image.repeat(3, 2))

    return decode


DECODER = Decoder(
    contract=Contract(
        name="kornia", distribution="kornia-rs", module="kornia_rs", formats=("jpeg", "png")
    ),
    open=_open,
    native_codec=lambda: bundled_codec("kornia_rs", "kornia_rs/*.so"),
    recipe=lambda: recipe_of(_open),
)
