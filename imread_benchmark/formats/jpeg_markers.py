"""Walk a JPEG's markers (ITU-T T.81, annex B). Damage ends the walk; it never raises."""

import re
import struct
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

Table = tuple[int, ...]

JPEG_START = b"\xff\xd8"

# Skips entropy-coded data, with its stuffed zeros and restart markers, and junk between segments.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_EOI, _SOS, _DQT, _COM = 0xD9, 0xDA, 0xDB, 0xFE
_SEGMENT_KINDS = {b"Exif\0": "exif", b"ICC_PROFILE\0": "icc", b"http://ns.adobe.com/x": "xmp"}


def _zigzag_key(position: int) -> tuple[int, int]:
    row, column = divmod(position, 8)
    return row + column, row if (row + column) % 2 else column


_ZIGZAG = sorted(range(64), key=_zigzag_key)
_STORED_AT = [_ZIGZAG.index(position) for position in range(64)]


class Frame(NamedTuple):
    width: int
    height: int
    precision: int
    progressive: bool
    arithmetic: bool
    sampling: tuple[tuple[int, int], ...]
    table_slots: tuple[int, ...]


class JpegMarkers:
    def __init__(self) -> None:
        self.frame: Frame | None = None
        self.tables: dict[int, Table] = {}
        self.scan_count = 0
        self.metadata_bytes: Counter[str] = Counter()
        self.exif = b""
        self.junk: list[tuple[int, int]] = []
        """Where bytes stand between the segments before the first scan."""
        self.end: int | None = None
        """Where the image ends. None if its end marker is missing."""

    def used_tables(self) -> tuple[Table, ...]:
        """Row by row, in the order that the components first use them: luminance first."""
        slots = dict.fromkeys(self.frame.table_slots if self.frame else ())
        return tuple(self.tables[slot] for slot in slots if slot in self.tables)


def lacks_end(data: bytes) -> bool:
    """Whether no end marker follows the last scan. Trailing data may give a false alarm."""
    return data.find(b"\xff\xda", data.rfind(b"\xff\xd9") + 1) >= 0


def parse_jpeg(data: bytes, *, to_first_scan: bool = False) -> JpegMarkers:
    """Read the first image only: an MPO's other frames and any trailing bytes follow its end."""
    header = JpegMarkers()
    position = 2
    while found := _MARKER.search(data, position):
        start, marker = found.end(), found[0][1]
        if found.start() > position and not header.scan_count:
            header.junk.append((position, found.start()))
        if marker == _EOI:
            header.end = start
            break
        position = start + max(2, int.from_bytes(data[start : start + 2]))
        if position > len(data):
            break
        payload = data[start + 2 : position]
        if marker == _SOS:
            header.scan_count += 1
            if to_first_scan:
                break
        elif marker == _DQT:
            header.tables = _tables(payload) | header.tables
        elif marker in _FRAMES:
            header.frame = header.frame or _frame(marker, payload)
        elif 0xE0 <= marker <= 0xEF or marker == _COM:
            kinds = (kind for prefix, kind in _SEGMENT_KINDS.items() if payload.startswith(prefix))
            kind = "comment" if marker == _COM else next(kinds, "other")
            header.metadata_bytes[kind] += len(payload)
            header.exif = header.exif or (payload if kind == "exif" else b"")
    return header


def _frame(marker: int, payload: bytes) -> Frame | None:
    if len(payload) < 9:
        return None
    precision, height, width, count = struct.unpack_from(">BHHB", payload)
    components = payload[6 : 6 + 3 * count]
    return Frame(
        width=width,
        height=height,
        precision=precision,
        progressive=marker & 3 == 2,
        arithmetic=marker > 0xC8,
        sampling=tuple(divmod(factors, 16) for factors in components[1::3]),
        table_slots=tuple(components[2::3]),
    )


@lru_cache(maxsize=256)  # a dataset has few distinct tables
def _tables(payload: bytes) -> dict[int, Table]:
    tables, position = {}, 0
    while position < len(payload):
        wide, slot = divmod(payload[position], 16)
        layout = ">64H" if wide else ">64B"
        end = position + 1 + struct.calcsize(layout)
        if end > len(payload):
            break
        stored = struct.unpack_from(layout, payload, position + 1)
        tables[slot], position = tuple(stored[at] for at in _STORED_AT), end
    return tables
