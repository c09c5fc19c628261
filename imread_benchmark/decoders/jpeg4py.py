"""jpeg4py, over the system's libturbojpeg. It takes bytes for the name of a file."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.libturbojpeg import (
    INSTALL_HELP,
    find_libturbojpeg,
    libturbojpeg_codec,
)
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import jpeg4py
    import numpy as np

    jpeg4py.initialize([find_libturbojpeg()])

    def decode(data: bytes) -> Pixels:
        image = jpeg4py.JPEG(np.frombuffer(data, np.uint8))
        try:
            image.parse_header()
            # Left to itself, it would fill the array with zeros first.
            pixels: Pixels = image.decode(np.empty((image.height, image.width, 3), np.uint8))
        except Exception:
            image.decompressor = None  # it would be used again, and refuse every later file
            raise
        return pixels

    return decode


DECODER = Decoder(
    contract=Contract(
        name="jpeg4py",
        distribution="jpeg4py",
        module="jpeg4py",
        system_library="libturbojpeg",
        install_help=INSTALL_HELP,
    ),
    open=_open,
    native_codec=libturbojpeg_codec,
    recipe=lambda: recipe_of(_open, find_libturbojpeg),
)
