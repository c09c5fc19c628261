"""jpeg4py, over the system's libturbojpeg. It takes bytes for the name of a file."""

from __future__ import annotations

from typing import cast

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.libturbojpeg import (
    INSTALL_HELP,
    find_libturbojpeg,
    libturbojpeg_codec,
)

_RECIPE = """\
import jpeg4py
import numpy as np

jpeg4py.initialize([{library!r}])

def decode(data):
    image = jpeg4py.JPEG(np.frombuffer(data, np.uint8))
    image.parse_header()
    return image.decode(np.empty((image.height, image.width, 3), np.uint8))
"""


def _open(_threads: int | None) -> Decode:
    import jpeg4py
    import numpy as np

    jpeg4py.initialize([find_libturbojpeg()])

    def decode(data: bytes) -> Pixels:
        image = jpeg4py.JPEG(np.frombuffer(data, np.uint8))
        image.parse_header()
        # Left to itself, it would fill the array with zeros first.
        return cast("Pixels", image.decode(np.empty((image.height, image.width, 3), np.uint8)))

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
    recipe=lambda: _RECIPE.format(library=find_libturbojpeg()),
)
