"""Estimate a JPEG's quality setting from its quantisation tables. The file does not store it."""

from functools import cache, lru_cache

from imread_benchmark.formats.jpeg_markers import Table

# ITU-T T.81, tables K.1 and K.2, which libjpeg scales.
# fmt: off
_LUMINANCE = (
    16, 11, 10, 16, 24, 40, 51, 61,
    12, 12, 14, 19, 26, 58, 60, 55,
    14, 13, 16, 24, 40, 57, 69, 56,
    14, 17, 22, 29, 51, 87, 80, 62,
    18, 22, 37, 56, 68, 109, 103, 77,
    24, 35, 55, 64, 81, 104, 113, 92,
    49, 64, 78, 87, 103, 121, 120, 101,
    72, 92, 95, 98, 112, 100, 103, 99,
)
_CHROMINANCE = (
    17, 18, 24, 47, 99, 99, 99, 99,
    18, 21, 26, 66, 99, 99, 99, 99,
    24, 26, 56, 99, 99, 99, 99, 99,
    47, 66, 99, 99, 99, 99, 99, 99,
    *(99,) * 32,
)
# fmt: on


@lru_cache(maxsize=1024)
def estimate_quality(tables: tuple[Table, ...]) -> int:
    """The libjpeg setting whose luminance and chrominance tables are nearest to these."""
    values = [min(value, 255) for table in tables for value in table]

    def distance(quality: int) -> int:
        return sum(abs(a - b) for a, b in zip(values, _libjpeg_tables(quality), strict=False))

    return min(range(1, 101), key=distance)


@cache
def _libjpeg_tables(quality: int) -> Table:
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    return tuple(min(max((v * percent + 50) // 100, 1), 255) for v in _LUMINANCE + _CHROMINANCE)
