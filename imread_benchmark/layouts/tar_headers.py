"""List a tar's files by the three fields that a shard needs.

`tarfile` parses every field, and `webdataset` writes four headers for each labelled image. That
was four fifths of the time that reading a shard took.
"""

from collections.abc import Iterator
from tarfile import BLOCKSIZE, ReadError
from typing import Any

_FILES = (b"0", b"\0", b"7")
_WITHOUT_DATA = (b"1", b"2", b"3", b"4", b"5", b"6")
_PAX, _LONG_NAME = b"x", b"L"
_LARGEST_EXTENSION = 2**20
_END = bytes(BLOCKSIZE)


def tar_files(stream: Any) -> Iterator[tuple[str, int, int]]:
    """Each regular file's name, offset and size. It seeks only forwards, from the start."""
    offset, overrides = 0, dict[bytes, bytes]()
    while True:
        stream.seek(offset)
        header = read_exactly(stream, BLOCKSIZE)
        if header == _END and not any(stream.read(64)):
            return
        if _number(header[148:156]) != sum(header) - sum(header[148:156]) + 8 * ord(" "):
            raise ReadError("a header is damaged")
        offset += BLOCKSIZE
        kind, size = header[156:157], _number(header[124:136])
        if kind in (_PAX, _LONG_NAME):
            if size > _LARGEST_EXTENSION:
                raise ReadError("a header is damaged")
            data = read_exactly(stream, size)
            overrides.update(_records(data) if kind == _PAX else {b"path": _text(data)})
        else:
            if overrides.get(b"size", b"").isdigit():
                size = int(overrides[b"size"])
            if kind in _FILES:
                name = overrides.get(b"path") or _name(header)
                yield name.decode("utf-8", "surrogateescape"), offset, size
            elif kind in _WITHOUT_DATA:
                size = 0
            overrides = {}
        offset += size + -size % BLOCKSIZE


def read_exactly(stream: Any, size: int) -> bytes:
    data: bytes = stream.read(size)
    if len(data) < size:
        raise ReadError("it is cut short")
    return data


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _name(header: bytes) -> bytes:
    is_posix = header[257:263] == b"ustar\0"  # GNU's format keeps times where this has a prefix
    prefix = _text(header[345:500]) if is_posix else b""
    return prefix + b"/" + _text(header[:100]) if prefix else _text(header[:100])


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's form for a size of 8 GiB or more
        return int.from_bytes(field[1:], "big")
    digits = _text(field).strip()
    if digits.strip(b"01234567"):
        raise ReadError("a header is damaged")
    return int(digits or b"0", 8)


def _records(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each is `LENGTH KEY=VALUE` and a newline. The length counts all of that."""
    start = 0
    while start < len(data):
        digits = data[start : start + 8].partition(b" ")[0]
        if not (digits.isdigit() and int(digits)):
            raise ReadError("a header is damaged")
        key, _, value = data[start + len(digits) + 1 : start + int(digits) - 1].partition(b"=")
        yield key, value
        start += int(digits)
