"""What an item's headers say about it. No pixel is decoded, so it is the same everywhere."""

import io
from functools import lru_cache

from imread_benchmark.core.documents import Record
from imread_benchmark.core.ids import make_id
from imread_benchmark.datasets.quality import estimate_quality
from imread_benchmark.formats.format import Header, ImageError
from imread_benchmark.formats.images import MAXIMUM_PIXELS, any_header, format_of
from imread_benchmark.formats.jpeg_markers import JPEG_START, JpegMarkers, Table, parse_jpeg

Tables = list[list[int]]

_SUBSAMPLING = {(2, 1): "4:2:2", (2, 2): "4:2:0", (1, 2): "4:4:0", (4, 1): "4:1:1", (4, 2): "4:1:0"}


class ItemDescriptor(Record):
    """Whatever the headers do not give is None."""

    format: str
    width: int | None = None
    height: int | None = None
    components: int | None = None
    bits_per_sample: int | None = None
    bits_per_pixel: float | None = None
    """Of the whole file, metadata included."""
    progressive: bool | None = None
    arithmetic: bool | None = None
    subsampling: str | None = None
    scan_count: int | None = None
    metadata_bytes: dict[str, int] | None = None
    quantisation_digest: str | None = None
    quality_estimate: int | None = None
    """An estimate from the tables: the libjpeg setting whose tables are nearest."""

    @property
    def pixels(self) -> int:
        return (self.width or 0) * (self.height or 0)

    @property
    def too_large(self) -> bool:
        return self.pixels > MAXIMUM_PIXELS


def describe(data: bytes) -> tuple[ItemDescriptor, Tables]:
    """Describe any bytes. The quantisation tables come apart, as many items share them."""
    if data.startswith(JPEG_START):
        markers = parse_jpeg(data)
        return _describe_jpeg(markers, len(data)), [list(table) for table in markers.used_tables()]
    if (kind := format_of(data)) is None:
        return ItemDescriptor(format="unknown" if data else "empty"), []
    if (header := header_if_any(data)) is None:
        return ItemDescriptor(format=kind.name), []
    descriptor = ItemDescriptor(
        format=kind.name,
        width=header.width,
        height=header.height,
        components=header.components or None,
        bits_per_sample=header.bits,
        bits_per_pixel=_bits_per_pixel(len(data), header.width * header.height),
    )
    return descriptor, []


def header_if_any(data: bytes) -> Header | None:
    try:
        return any_header(io.BytesIO(data))
    except ImageError:
        return None


def _describe_jpeg(header: JpegMarkers, size: int) -> ItemDescriptor:
    frame, tables = header.frame, header.used_tables()
    if frame is None:
        return ItemDescriptor(format="jpeg")
    return ItemDescriptor(
        format="jpeg",
        width=frame.width,
        height=frame.height,
        components=len(frame.sampling),
        bits_per_sample=frame.precision,
        bits_per_pixel=_bits_per_pixel(size, frame.width * frame.height),
        progressive=frame.progressive,
        arithmetic=frame.arithmetic,
        subsampling=_subsampling(frame.sampling),
        scan_count=header.scan_count,
        metadata_bytes=dict(header.metadata_bytes),
        quantisation_digest=_digest(tables) if tables else None,
        quality_estimate=estimate_quality(tables[:2]) if tables else None,
    )


@lru_cache(maxsize=1024)
def _digest(tables: tuple[Table, ...]) -> str:
    return make_id("quantisation", {"tables": tables})


def _bits_per_pixel(size: int, pixels: int) -> float | None:
    return round(8 * size / pixels, 4) if pixels else None


def _subsampling(sampling: tuple[tuple[int, int], ...]) -> str:
    if len(sampling) == 1:
        return "gray"
    if len(set(sampling)) == 1:
        return "4:4:4"
    if sampling[1:3] == ((1, 1), (1, 1)) and sampling[0] in _SUBSAMPLING:
        return _SUBSAMPLING[sampling[0]]
    return " ".join(f"{horizontal}x{vertical}" for horizontal, vertical in sampling)
