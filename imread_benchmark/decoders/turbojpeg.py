"""PyTurboJPEG, over the system's libturbojpeg 3. By default it returns BGR."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.libturbojpeg import (
    INSTALL_HELP,
    find_libturbojpeg,
    libturbojpeg_codec,
)
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    from turbojpeg import TJPF_RGB, TurboJPEG

    turbo = TurboJPEG(find_libturbojpeg())

    def decode(data: bytes) -> Pixels:
        image: Pixels = turbo.decode(data, TJPF_RGB)
        return image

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
    recipe=lambda: recipe_of(_open, find_libturbojpeg),
)
