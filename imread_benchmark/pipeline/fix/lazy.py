"""Put off decoding until the crop is known. Whatever else meets such an image decodes it."""

import io
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image


def undecoded(image: Any) -> bytes | None:
    """The file of an RGB image of which only the header has been read."""
    has_pixels = getattr(image, "_im", vars(image).get("im")) is not None
    if has_pixels or image.mode != "RGB" or not getattr(image, "fp", None):
        return None
    is_still = image.format == "MPO" or not getattr(image, "is_animated", False)
    if image.tell() or image.decoderconfig or not is_still or image.format == "TIFF":
        return None
    image.fp.seek(0)
    return bytes(image.fp.read())


def convert_later(image: Any, mode: str | None = None, *others: Any, **options: Any) -> Any:
    data = undecoded(image) if mode == "RGB" and not (others or options) else None
    if not data or image.format != "JPEG":
        return Image.open(io.BytesIO(data)) if data else NotImplemented
    # A JPEG's header takes a twentieth of a sample's time, so it is not parsed again.
    twin = object.__new__(type(image))
    vars(twin).update(vars(image), fp=io.BytesIO(data), filename="", info=dict(image.info))
    return twin


def decode_example_later(feature: Any, value: Any, *_: Any, **__: Any) -> Any:
    """Hugging Face's own would load the image, and turn it as its EXIF says."""
    try:
        data = value["bytes"] or Path(value["path"]).read_bytes()
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
    except (OSError, TypeError):
        return NotImplemented
    is_plain = image.mode == "RGB" and ExifTags.Base.Orientation not in image.getexif()
    return (
        image if is_plain and feature.decode and feature.mode in (None, "RGB") else NotImplemented
    )
