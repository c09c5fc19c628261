"""PyTurboJPEG, over the system's libturbojpeg 3. By default it returns BGR."""

from __future__ import annotations

from typing import cast

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.libturbojpeg import (
    INSTALL_HELP,
    find_libturbojpeg,
    libturbojpeg_codec,
)

_RECIPE = """\
from turbojpeg import TJPF_RGB, TurboJPEG

turbo = TurboJPEG({library!r})

def decode(data):
    return turbo.decode(data, TJPF_RGB)
"""


def _open(_threads: int | None) -> Decode:
    from turbojpeg import TJPF_RGB, TurboJPEG

    turbo = TurboJPEG(find_libturbojpeg())

    def decode(data: bytes) -> Pixels:
        return cast("Pixels", turbo.decode(data, TJPF_RGB))

    return decode


DECODER = Decoder(
    contract=Contract(
        name="turbojpeg",
        distribution="PyTurboJPEG",
        module="turbojpeg",
        system_library="libturbojpeg 3",
        install_help=INSTALL_HELP,
    ),
    open=_open,
    native_codec=libturbojpeg_codec,
    recipe=lambda: _RECIPE.format(library=find_libturbojpeg()),
)
