"""scikit-image. It returns whatever channels and depth are stored, so the adapter makes RGB."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.pillow import pillow_codec
from imread_benchmark.decoders.recipe import recipe_of


def _open(_threads: int | None) -> Decode:
    import io

    import numpy as np
    from skimage.io import imread

    def decode(data: bytes) -> Pixels:
        image = np.atleast_3d(imread(io.BytesIO(data)))
        if image.ndim == 4 and len(image) == 1:  # a GIF's one frame
            image = image[0]
        # CMYK comes back as four channels, and would pass for RGBA.
        cmyk = image.shape[2] == 4 and data.startswith(b"\xff\xd8")
        if cmyk or image.ndim != 3 or image.dtype != np.uint8:
            raise ValueError("scikit-image does not turn this file into 8-bit RGB")
        return np.ascontiguousarray(
            image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]]
        )

    return decode


DECODER = Decoder(
    contract=Contract(
        name="skimage",
        distribution="scikit-image",
        module="skimage",
        formats=("jpeg", "png", "webp", "avif", "tiff", "bmp", "gif", "pnm"),
    ),
    open=_open,
    native_codec=pillow_codec,
    recipe=lambda: recipe_of(_open),
)
