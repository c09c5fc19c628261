"""An LMDB, of PNGs or of raw pixels."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from imread_benchmark.formats.format import Array, Decode
from imread_benchmark.layouts.container import (
    BASICSR,
    TRAINNER,
    Container,
    Entry,
    Write,
    unstorable,
)
from imread_benchmark.layouts.reader import Reader

_FIRST_MAP_BYTES = 2**20
_TRANSACTION_BYTES = 64 * 2**20


def _reader(root: str, decode: Decode, readahead: bool) -> Reader:
    from imread_benchmark.layouts.database import LmdbReader

    return LmdbReader(root, decode, readahead=readahead)


def _encode_raw(key: str, pixels: Array) -> Entry:
    from imread_benchmark.layouts.meta import raw_line
    from imread_benchmark.layouts.pixels import channel_count

    data = pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes()
    shape = (pixels.shape[0], pixels.shape[1], channel_count(pixels))
    return Entry(key, "", data, raw_line(key, shape, pixels.dtype.name))


@contextmanager
def _writer(directory: Path) -> Iterator[Write]:
    import lmdb

    from imread_benchmark.layouts.meta import META

    try:
        # Format 0.9, which every reader opens, whatever LMDB_DEFAULT_LIB_VERSION says.
        with lmdb.open(
            str(directory), map_size=_FIRST_MAP_BYTES, sync=False, mode=0o666, lib_version=0
        ) as environment:
            transactions = _Transactions(environment)
            yield transactions.add
            transactions.commit()
    except lmdb.Error as error:
        # A write that is cut short, as on a full disk, comes back as an input/output error.
        raise OSError(errno.ENOSPC, f"the disk may be full ({error})") from error
    (directory / META).write_text("".join(line for _, line in sorted(transactions.lines)))


class _Transactions:
    def __init__(self, environment: Any) -> None:
        self._environment = environment
        self._pending: list[Entry] = []
        self._pending_bytes = 0
        self.lines: list[tuple[str, str]] = []

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            if len(entry.key) > (most := self._environment.max_key_size()):
                raise unstorable(entry.key, f"an LMDB's key holds at most {most} bytes")
            self._pending.append(entry)
            self._pending_bytes += len(entry.data)
        if self._pending_bytes >= _TRANSACTION_BYTES:
            self.commit()

    def commit(self) -> None:
        import lmdb

        while True:
            try:
                with self._environment.begin(write=True) as transaction:
                    for entry in self._pending:
                        if not transaction.put(entry.key.encode(), entry.data, overwrite=False):
                            raise unstorable(entry.key, "another image has the same key")
                break
            except lmdb.MapFullError:  # the map is address space only: the file grows as it fills
                size = self._environment.info()["map_size"]
                self._environment.set_mapsize(2 * (size + self._pending_bytes))
        self.lines += [(entry.key, entry.meta_line) for entry in self._pending]
        self._pending, self._pending_bytes = [], 0


LMDB = Container(
    "lmdb",
    reader=_reader,
    writer=_writer,
    dataset="LmdbDataset",
    switch="readahead",
    command=("lmdb",),
    name_ending=".lmdb",
    trainers=(TRAINNER, BASICSR),
    requirements={"lmdb": "lmdb"},
    is_lmdb=True,
)
LMDB_RAW = replace(
    LMDB,
    name="lmdb-raw",
    encode=_encode_raw,
    command=("lmdb", "--encoding", "raw"),
    name_ending="_raw.lmdb",
    trainers=(),
)
