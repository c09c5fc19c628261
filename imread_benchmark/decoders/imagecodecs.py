"""imagecodecs, with each codec called directly: `imread` would try them all, and guess colours."""

from __future__ import annotations

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import imagecodecs
    import numpy as np

    names = ("png", "webp", "avif", "tiff", "bmp", "gif", "jpegxl")
    others = [
        (getattr(imagecodecs, f"{n}_check"), getattr(imagecodecs, f"{n}_decode")) for n in names
    ]
    options = {imagecodecs.jpegxl_decode: {"keeporientation": True}}

    def decode(data: bytes) -> Pixels:
        if data.startswith(b"\xff\xd8"):
            image: Pixels = imagecodecs.jpeg8_decode(data, outcolorspace="RGB")
        elif read := next((read for check, read in others if check(data)), None):
            image = np.atleast_3d(read(data, **options.get(read, {})))
            image = image[..., :3] if image.shape[-1] > 2 else image[..., :1].repeat(3, -1)
        else:
            raise ValueError("imagecodecs does not know this format")
        if image.dtype != np.uint8 or image.ndim != 3:
            raise ValueError("imagecodecs keeps this file's depth, or its frames")
        return np.ascontiguousarray(image)

    return decode


def _native_codec() -> str:
    from imagecodecs import jpeg8_version

    return str(jpeg8_version()).replace("_", "-").partition("/")[0]


DECODER = Decoder(
    contract=Contract(
        name="imagecodecs",
        distribution="imagecodecs",
        module="imagecodecs",
        formats=("jpeg", "png", "webp", "avif", "tiff", "bmp", "gif", "jxl"),
    ),
    open=_open,
    native_codec=_native_codec,
    recipe=lambda: recipe_of(_open),
)
