"""simplejpeg, with the accurate DCT and upsampling, and strict: a damaged file is refused."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec
from imread_benchmark.decoders.recipe import recipe_of

_REDUCED_RECIPE = """\
import simplejpeg

def decode(data, least):
    return simplejpeg.decode_jpeg(data, "RGB", min_height=least, min_width=least, min_factor=2)
"""


def _open(_threads: int | None) -> Decode:
    import simplejpeg

    def decode(data: bytes) -> Pixels:
        image: Pixels = simplejpeg.decode_jpeg(data, "RGB", fastdct=False, fastupsample=False)
        return image

    return decode


DECODER = Decoder(
    contract=Contract(name="simplejpeg", distribution="simplejpeg", module="simplejpeg"),
    open=_open,
    native_codec=lambda: bundled_codec("simplejpeg", "simplejpeg/_jpeg*.so"),
    recipe=lambda: recipe_of(_open),
    reduced_recipe=_REDUCED_RECIPE,
)
