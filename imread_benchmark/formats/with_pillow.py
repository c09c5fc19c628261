"""Headers and pixels through Pillow, for the formats in which it loses nothing."""

import io
import warnings
from typing import Any

from imread_benchmark.formats.format import ORIENTATION_TAG, Array, Header


def pillow_header(image: Any) -> Header:
    colour = {"1": "grey", "L": "grey", "LA": "grey", "P": "palette"}.get(image.mode, "rgb")
    return Header(
        image.height,
        image.width,
        components=len(image.getbands()),
        colour=colour,
        has_alpha=image.has_transparency_data,
        frames=getattr(image, "n_frames", 1),
        orientation=exif_orientation(image.info.get("exif", b"")),
    )


def pillow_pixels(data: bytes) -> Array:
    import numpy as np
    from PIL import Image

    image = Image.open(io.BytesIO(data))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.array(image.convert(mode))


def pillow_indices(data: bytes) -> Array:
    import numpy as np
    from PIL import Image

    return np.array(Image.open(io.BytesIO(data)))


def exif_orientation(segment: bytes) -> int:
    if not segment:
        return 1
    from PIL import Image

    exif = Image.Exif()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exif.load(segment)
            found = exif.get(ORIENTATION_TAG)
    except Exception:  # damaged EXIF is common, and harms no pixel
        return 1
    return found if isinstance(found, int) and 1 <= found <= 8 else 1
