"""imagecodecs, with each codec called directly: `imread` would try them all, and guess colours."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import imagecodecs
    import numpy as np

    def decode(data: bytes) -> Pixels:
        if data.startswith(b"\xff\xd8"):
            image: Pixels = imagecodecs.jpeg8_decode(data, outcolorspace="RGB")
        else:
            codecs = ("png", "webp", "avif", "tiff", "bmp", "gif", "jpegxl")
            name = next((n for n in codecs if getattr(imagecodecs, f"{n}_check")(data)), "jpeg8")
            options = {"keeporientation": True} if name == "jpegxl" else {}
            image = np.atleast_3d(getattr(imagecodecs, f"{name}_decode")(data, **options))
            image = image[..., :3] if image.shape[-1] > 2 else image[..., :1].repeat(3, -1)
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
