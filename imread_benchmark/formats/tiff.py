"""TIFF, through tifffile. Pillow and OpenCV drop bands and pages, turn it, or give black."""

import io
from typing import Any, BinaryIO

from imread_benchmark.formats.format import (
    ORIENTATION_TAG,
    Array,
    Format,
    Header,
    ImageError,
    to_full_range,
    without_grey_alpha,
)

_TIFF_COLOURS = {
    "MINISWHITE": ("grey", 1),
    "MINISBLACK": ("grey", 1),
    "PALETTE": ("palette", 1),
    "RGB": ("rgb", 3),
    "SEPARATED": ("cmyk", 4),
}
_TIFF_USUAL_CODECS = ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS")
_TIFF_PREMULTIPLIED, _TIFF_ALPHA = 1, 2


def _tiff_name(value: Any) -> str:
    """tifffile gives a plain number for a value that it does not know."""
    return str(getattr(value, "name", value))


def _tiff_header(file: BinaryIO) -> Header:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        # Previews and masks are no frames. ImageJ may store a stack behind its one page.
        whole = sum(not getattr(each, "subfiletype", 0) & 0b101 for each in tiff.pages)
        stacked = tiff.series[0].size // max(page.size, 1)
        return _tiff_page_header(page)._replace(frames=max(whole, stacked, page.imagedepth))


def _tiff_page_header(page: Any) -> Header:
    import numpy as np

    space, codec = _tiff_name(page.photometric), _tiff_name(page.compression)
    space = "RGB" if space == "YCBCR" and "JPEG" in codec else space  # the codec converts it
    colour, bands = _TIFF_COLOURS.get(space, ("rgb", 3))
    count, bits = page.samplesperpixel, int(np.max(page.bitspersample))
    # Many writers leave the fourth band of RGB unnamed.
    is_named = tuple(page.extrasamples) in ((_TIFF_PREMULTIPLIED,), (_TIFF_ALPHA,))
    alpha = count == bands + 1 and (colour == "rgb" or (colour == "grey" and is_named))
    refusal = None
    if space not in _TIFF_COLOURS or (colour == "cmyk" and bits != 8):
        refusal = f"has the colour space {space} in {bits} bits, which is not converted"
    elif count != bands + alpha:
        refusal = f"has {count} bands, which are not just colours and alpha"
    elif page.dtype is None or page.dtype.kind not in "buif":
        refusal = f"has {page.dtype} values, which are not pixels"
    orientation = int(page.tags.valueof(ORIENTATION_TAG, 1))
    is_plain = page.dtype == np.uint8 and (bits, orientation, page.planarconfig) == (8, 1, 1)
    is_plain = is_plain and space in ("RGB", "MINISBLACK") and not alpha
    return Header(
        page.imagelength,
        page.imagewidth,
        count,
        bits,
        colour,
        has_alpha=alpha,
        orientation=orientation,
        is_ordinary=is_plain and codec in _TIFF_USUAL_CODECS,
        refusal=refusal,
    )


def _tiff_values(data: bytes) -> tuple[Array, Any]:
    """The first page's values with the bands last, and that page."""
    import numpy as np
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ImageError("a damaged TIFF: it is cut short")  # tifffile would fill it in
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            message = f"has the compression {_tiff_name(page.compression)}, which cannot be read"
            raise ImageError(message, "pip install imagecodecs, or save it as a PNG")
        values = page.asarray(maxworkers=1)
    return np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values, page


def _tiff_pixels(data: bytes) -> Array:
    import numpy as np
    from PIL import Image

    values, page = _tiff_values(data)
    header, is_unsigned = _tiff_page_header(page), values.dtype.kind in "bu"
    if header.colour == "palette":
        colours = page.colormap.T
        shift = 8 if colours.max() > 255 else 0  # some writers store 8 bits there
        expanded: Array = (colours >> shift).astype(np.uint8)[values.astype(np.intp)]
        return expanded
    if header.colour == "cmyk":
        inks = Image.frombytes("CMYK", (header.width, header.height), values.tobytes())
        return np.array(inks.convert("RGB"))
    # tifffile stretches bands of unequal depths itself.
    if is_unsigned and header.bits <= 16 and np.ndim(page.bitspersample) == 0:
        values = to_full_range(values, 2**header.bits - 1)
    values = np.atleast_3d(values)
    white = np.iinfo(values.dtype).max if is_unsigned else 1
    if _tiff_name(page.photometric) == "MINISWHITE":
        if not is_unsigned:
            raise ImageError(f"has {values.dtype} values with white as 0, and black is not known")
        values[..., 0] = white - values[..., 0]
    if header.has_alpha and tuple(page.extrasamples) == (_TIFF_PREMULTIPLIED,):
        share = values[..., -1:] / white
        straight = values[..., :-1] / np.where(share > 0, share, 1)
        values[..., :-1] = np.minimum(straight + 0.5, white) if is_unsigned else straight
    return without_grey_alpha(values)


def _tiff_indices(data: bytes) -> Array:
    values = _tiff_values(data)[0]
    return values.astype("uint8") if values.dtype.kind == "b" else values


_TIFF_START = rb"II[*+]\0|MM\0[*+]"
TIFF = Format(
    "tiff", "TIFF", (".tif", ".tiff"), _TIFF_START, _tiff_header, _tiff_pixels, _tiff_indices
)
