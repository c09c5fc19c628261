"""ajpegli: Google's jpegli, which shares no code with libjpeg."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import ajpegli

    def decode(data: bytes) -> Pixels:
        image: Pixels = ajpegli.decode(data, mode="RGB")
        return image

    return decode


def _native_codec() -> str:
    import ajpegli

    return f"jpegli {ajpegli.jpegli_commit()[:12]}"


DECODER = Decoder(
    contract=Contract(name="ajpegli", distribution="ajpegli", module="ajpegli"),
    open=_open,
    native_codec=_native_codec,
    recipe=lambda: recipe_of(_open),
)
