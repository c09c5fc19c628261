"""OpenCV. By default it returns BGR, rotates by EXIF, and answers a bad file with None."""

import re

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.recipe import recipe_of


def _open(threads: int | None) -> Decode:
    import cv2
    import numpy as np

    if threads is not None:
        cv2.setNumThreads(threads)

    def decode(data: bytes) -> Pixels:
        direct = hasattr(cv2, "IMREAD_COLOR_RGB")  # older releases need a conversion
        colours = cv2.IMREAD_COLOR_RGB if direct else cv2.IMREAD_COLOR
        image = cv2.imdecode(np.frombuffer(data, np.uint8), colours | cv2.IMREAD_IGNORE_ORIENTATION)
        if image is None:
            raise ValueError("OpenCV cannot decode this file")
        return np.asarray(image if direct else cv2.cvtColor(image, cv2.COLOR_BGR2RGB))

    return decode


def _read_threads() -> int:
    import cv2

    return cv2.getNumThreads()


def _native_codec() -> str | None:
    import cv2

    found = re.search(r"^\s*JPEG:\s*(?:\S*/)?(.+)$", cv2.getBuildInformation(), re.MULTILINE)
    return found[1].strip() if found else None


DECODER = Decoder(
    contract=Contract(
        name="opencv",
        distribution="opencv-python-headless",
        module="cv2",
        formats=("jpeg", "png", "webp", "avif", "tiff", "bmp", "gif", "pnm"),
    ),
    open=_open,
    read_threads=_read_threads,
    native_codec=_native_codec,
    recipe=lambda: recipe_of(_open),
)
