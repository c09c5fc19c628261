"""Pillow: the baseline, and the reference for pixels."""

from typing import Any

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.recipe import recipe_of


# Image.open is lazy: convert() forces the load. The source image is freed before the copy, or the
# higher peak would make glibc trim and regrow its heap for most images.
def _open(_threads: int | None) -> Decode:
    import io

    import numpy as np
    from PIL import Image

    def decode(data: bytes) -> Pixels:
        image: Any = Image.open(io.BytesIO(data))
        is_tiff = image.format == "TIFF"
        if is_tiff and (image.mode in ("I", "F") or image.getexif().get(274, 1) != 1):
            raise ValueError("Pillow would clip this TIFF's values, or turn it")
        if image.mode.startswith("I"):  # convert() would clip 16-bit grey
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGB")
        return np.array(image)

    return decode


def pillow_codec() -> str:
    from PIL import features

    turbo = features.version("libjpeg_turbo")
    return f"libjpeg-turbo {turbo}" if turbo else f"libjpeg {features.version('jpg')}"


DECODER = Decoder(
    contract=Contract(
        name="pillow",
        distribution="pillow",
        module="PIL",
        formats=("jpeg", "png", "webp", "avif", "tiff", "bmp", "gif", "pnm"),
    ),
    open=_open,
    native_codec=pillow_codec,
    recipe=lambda: recipe_of(_open),
    reduced_recipe=recipe_of(_open)
    .replace("(data):", "(data, least):")
    .replace("    is_tiff =", '    image.draft("RGB", (least, least))\n    is_tiff ='),
)
