"""Pillow: the baseline, and the reference for pixels."""

from __future__ import annotations

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels

_RECIPE = """\
import io
import numpy as np
from PIL import Image

def decode(data):
    image = Image.open(io.BytesIO(data))
    if image.mode.startswith("I;16"):  # convert() would clip 16-bit grey
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGB")
    return np.array(image)
"""


_REDUCED_RECIPE = _RECIPE.replace("(data):", "(data, least):").replace(
    "    if image.mode", '    image.draft("RGB", (least, least))\n    if image.mode'
)


def _open(_threads: int | None) -> Decode:
    import io

    import numpy as np
    from PIL import Image

    def decode(data: bytes) -> Pixels:
        image: Image.Image = Image.open(io.BytesIO(data))
        if image.mode.startswith("I;16"):  # convert() would clip 16-bit grey
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        # Image.open is lazy: convert() forces the load. The source image is freed before the copy,
        # or the higher peak would make glibc trim and regrow its heap for most images.
        image = image.convert("RGB")
        return np.array(image)

    return decode


def pillow_codec() -> str:
    from PIL import features

    turbo = features.version("libjpeg_turbo")
    return f"libjpeg-turbo {turbo}" if turbo else f"libjpeg {features.version('jpg')}"


DECODER = Decoder(
    contract=Contract(name="pillow", distribution="pillow", module="PIL", formats=("jpeg", "png")),
    open=_open,
    native_codec=pillow_codec,
    recipe=lambda: _RECIPE,
    reduced_recipe=_REDUCED_RECIPE,
)
