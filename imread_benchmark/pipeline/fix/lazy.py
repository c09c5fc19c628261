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
    data = bytes(image.fp.read())
    return None if is_cut_short(data, image.format) else data


def is_cut_short(data: bytes, kind: str) -> bool:
    """Such a file must fail where it does without us, even if the crop lies above the cut."""
    if kind in ("JPEG", "MPO"):
        return (end := data.rfind(b"\xff\xd9")) < 0 or data.find(b"\xff\xda", end) >= 0
    return kind == "PNG" and data.rfind(b"IEND") < 0


def convert_later(image: Any, mode: str | None = None, *others: Any, **options: Any) -> Any:
    data = undecoded(image) if mode == "RGB" and not (others or options) else None
    if not data:
        return NotImplemented
    if image.format != "JPEG":
        return as_if_decoded(Image.open(io.BytesIO(data)))
    # A JPEG's header takes a twentieth of a sample's time, so it is not parsed again.
    twin = object.__new__(type(image))
    vars(twin).update(vars(image), fp=io.BytesIO(data), filename="", info=dict(image.info))
    return as_if_decoded(twin)


def as_if_decoded(image: Any) -> Any:
    image.draft = lambda *_: None  # or `thumbnail` would decode it at a smaller scale
    return image


def decode_example_later(feature: Any, value: Any, *_: Any, **__: Any) -> Any:
    """Hugging Face's own would load the image, and turn it as its EXIF says."""
    try:
        data = value["bytes"] or Path(value["path"]).read_bytes()
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
    except (OSError, TypeError):
        return NotImplemented
    is_plain = undecoded(image) and ExifTags.Base.Orientation not in image.getexif()
    is_wanted = feature.decode and feature.mode in (None, "RGB")
    return as_if_decoded(image) if is_plain and is_wanted else NotImplemented
