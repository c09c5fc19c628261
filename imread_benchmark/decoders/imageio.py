"""imageio, through its Pillow plugin."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.pillow import pillow_codec
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import imageio.v3 as iio

    def decode(data: bytes) -> Pixels:
        # Naming the plugin skips a search, and keeps a refused file from other libraries.
        return iio.imread(data, plugin="pillow", index=0, mode="RGB")

    return decode


DECODER = Decoder(
    contract=Contract(
        name="imageio",
        distribution="imageio",
        module="imageio",
        formats=("jpeg", "png", "webp", "avif", "tiff", "bmp", "gif", "pnm"),
    ),
    open=_open,
    native_codec=pillow_codec,
    recipe=lambda: recipe_of(_open),
)
