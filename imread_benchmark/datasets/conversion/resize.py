"""Make one image's smaller copy, in which every reader sees the same picture as before."""

import io
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import Image
from PIL.PngImagePlugin import putchunk

from imread_benchmark.datasets.conversion import masks
from imread_benchmark.formats.format import ORIENTATION_TAG, Array, Header
from imread_benchmark.formats.images import (
    any_header,
    check_size,
    format_of,
    not_one_picture,
    read_pixels,
)
from imread_benchmark.formats.jpeg_markers import JPEG_START
from imread_benchmark.formats.tiff import TIFF
from imread_benchmark.formats.with_pillow import exif_orientation

DEFAULT_FORMAT, DEFAULT_QUALITY = "jpeg", 90

_SAVE_OPTIONS: dict[str, dict[str, Any]] = {"jpeg": {"subsampling": "4:4:4"}, "webp": {"method": 2}}
"""At one file size, 4:4:4 loses less than 4:2:0. WebP's usual method takes twice as long."""
_LONGEST_SIDES = {"jpeg": 65_500, "webp": 16_383}
_LEFT_TO_LANCZOS = 1.25
"""Reduced decoding stops this far above the copy's size, since its own filter is a poor one."""
_LOBES = 3
_PNG_HEADER_BYTES = 33
_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="%d"/>'
    b"</rdf:RDF></x:xmpmeta>"
)


@dataclass(frozen=True)
class Resize:
    shorter_side: int
    format: str = DEFAULT_FORMAT
    """Or "webp"."""
    quality: int = DEFAULT_QUALITY

    def size_of(self, height: int, width: int) -> tuple[int, int]:
        """The copy's height and width."""
        ratio = min(1, self.shorter_side / min(height, width))
        return round(height * ratio), round(width * ratio)


class Copy(NamedTuple):
    data: bytes
    suffix: str
    """The usual one of the format that `data` is in."""
    is_mask: bool = False


def resize_command(source: Path | str, output: Path | str, resize: Resize) -> list[str]:
    """The words of the command that builds such a copy. Quote them with `shlex.join`."""
    words = ["imread-benchmark", "dataset", "resize", str(source), str(output)]
    words += ["--shorter-side", str(resize.shorter_side)]
    if resize.format != DEFAULT_FORMAT:
        words += ["--format", resize.format]
    if resize.quality != DEFAULT_QUALITY:
        words += ["--quality", str(resize.quality)]
    return words


def resized_copy(data: bytes, resize: Resize) -> Copy:
    """An image that is small enough keeps its bytes. Raises `ImageError` for a bad one."""
    header = any_header(io.BytesIO(data))
    check_size(*header.size)
    size, is_mask = resize.size_of(*header.size), False
    if size != header.size:
        pixels, scale = _decoded(data, header, resize.shorter_side * _LEFT_TO_LANCZOS)
        if is_mask := masks.looks_like_a_mask(data, pixels):
            metadata = _metadata(data, header, is_grey=pixels.ndim == 2)
            data = masks.in_its_own_format(data, pixels, size, metadata) or _encoded(
                masks.nearest(pixels, size), data, header, None
            )
        else:
            smaller = _resampled(pixels, size, (header.height * scale, header.width * scale))
            data = _encoded(smaller, data, header, resize)
    elif not not_one_picture(header):
        _decoded(data, header, 1)  # damage is refused at any size
    kind = format_of(data)
    assert kind
    return Copy(data, kind.suffixes[0], is_mask)


def _decoded(data: bytes, header: Header, shorter_side: float) -> tuple[Array, float]:
    """The pixels and their scale. A JPEG is decoded at the fewest eighths that are enough."""
    eighths = next((n for n in range(1, 8) if min(header.size) * n / 8 >= shorter_side), 8)
    if data.startswith(JPEG_START) and header.colour != "cmyk" and header.bits == 8:
        height, width = (-(-side * eighths // 8) for side in header.size)
        colours = "GRAY" if header.colour == "grey" else "RGB"
        with suppress(ValueError):  # `read_pixels` reads an odd file, or names its damage
            pixels = simplejpeg.decode_jpeg(data, colours, min_height=height, min_width=width)
            if pixels.shape[:2] == (height, width):
                return pixels[..., 0] if colours == "GRAY" else pixels, eighths / 8
    return read_pixels(data), 1


def _resampled(pixels: Array, size: tuple[int, int], extent: tuple[float, float]) -> Array:
    """`extent` is the picture's exact height and width, which reduced decoding rounds up."""
    ratios = np.divide(extent, size)
    if pixels.dtype == np.uint8:
        is_opaque = pixels.shape[2:] == (4,) and pixels[..., 3].min() == 255
        return _lanczos(pixels[..., :3] if is_opaque else pixels, size, ratios)
    values = _lanczos(pixels.astype(np.result_type(pixels.dtype, np.float32)), size, ratios)
    if pixels.dtype.kind != "f":
        limits = np.iinfo(pixels.dtype)
        values = values.round().clip(limits.min, limits.max)
    return values.astype(pixels.dtype.newbyteorder("="))


def _lanczos(pixels: Array, size: tuple[int, int], ratios: Array) -> Array:
    """Filter, then interpolate. That is close to Pillow's Lanczos, in a quarter of its time.

    Pillow would also blacken what is transparent, which a reader that drops alpha sees.
    """
    if (step := int(ratios.min() / 2)) > 1:  # or the kernels would be long
        pixels = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        ratios = ratios / step
    down, across = map(_lanczos_kernel, ratios)
    smooth = cv2.sepFilter2D(pixels, -1, across, down, borderType=cv2.BORDER_REFLECT)
    fy, fx = 1 / ratios
    smaller = cv2.resize(smooth, None, fx=fx, fy=fy, interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(smaller[: size[0], : size[1]])


def _lanczos_kernel(ratio: float) -> Array:
    reach = int(_LOBES * ratio)
    distances = np.arange(-reach, reach + 1) / ratio
    weights: Array = np.sinc(distances) * np.sinc(distances / _LOBES)
    weights /= weights.sum()
    return weights


def _encoded(pixels: Array, original: bytes, header: Header, resize: Resize | None) -> bytes:
    """In the format that was asked for. If none was, or it cannot hold the image, without loss."""
    is_grey, stream = pixels.ndim == 2, io.BytesIO()
    # Pillow turns a TIFF unasked, and no other format.
    is_turned_tiff = header.orientation != 1 and format_of(original) is TIFF
    if is_turned_tiff or pixels.dtype not in (np.uint8, np.uint16):
        return _tiff(pixels, header.orientation)
    needs_png = pixels.dtype == np.uint16 or pixels.shape[2:] == (4,)
    if not resize or needs_png or max(pixels.shape) > _LONGEST_SIDES[resize.format]:
        return _png(pixels, _metadata(original, header, is_grey=is_grey))
    metadata = _metadata(original, header, is_grey=is_grey and resize.format == "jpeg")
    options = _SAVE_OPTIONS[resize.format] | metadata
    Image.fromarray(pixels).save(stream, resize.format, quality=resize.quality, **options)
    return stream.getvalue()


def _metadata(original: bytes, header: Header, *, is_grey: bool) -> dict[str, bytes]:
    """What changes how a reader shows the pixels, under the names of Pillow's `save`."""
    profile, in_exif, anywhere = b"", header.orientation, 1
    # Damaged metadata is common and harms no pixel, and Pillow lacks some formats.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        image = Image.open(io.BytesIO(original))
        profile = image.info.get("icc_profile") or b""
        if image.format == "PNG" and b"eXIf" in original:
            image.load()  # that chunk may follow the pixels
        in_exif = exif_orientation(image.info.get("exif", b""))
        anywhere = Image.Image.getexif(image).get(ORIENTATION_TAG, 1)  # a PNG's own would decode
    metadata = {}
    if profile[16:20] == (b"GRAY" if is_grey else b"RGB "):
        metadata["icc_profile"] = profile
    if in_exif != 1:
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = in_exif
        metadata["exif"] = exif.tobytes()
    elif anywhere in range(2, 9):  # Pillow applies XMP's too, and OpenCV does not
        metadata["xmp"] = _XMP % anywhere
    return metadata


def _png(pixels: Array, metadata: dict[str, bytes]) -> bytes:
    """Pillow cannot write 16-bit colour, and imagecodecs writes no metadata."""
    import imagecodecs

    plain, chunks = bytes(imagecodecs.png_encode(pixels)), io.BytesIO()
    if profile := metadata.get("icc_profile"):
        putchunk(chunks, b"iCCP", b"ICC\0\0", zlib.compress(profile))
    if exif := metadata.get("exif"):
        putchunk(chunks, b"eXIf", exif.removeprefix(b"Exif\0\0"))
    if xmp := metadata.get("xmp"):
        putchunk(chunks, b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0", xmp)
    return plain[:_PNG_HEADER_BYTES] + chunks.getvalue() + plain[_PNG_HEADER_BYTES:]


def _tiff(pixels: Array, orientation: int) -> bytes:
    import tifffile

    tifffile.imwrite(
        stream := io.BytesIO(),
        pixels,
        photometric="minisblack" if pixels.ndim == 2 else "rgb",
        compression="zlib",
        extratags=[(ORIENTATION_TAG, "H", 1, orientation, True)],
    )
    return stream.getvalue()
