"""Parquet files of the images' own bytes, as Hugging Face's `datasets` keeps them."""

import os
import posixpath
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.formats.format import Decode
from imread_benchmark.layouts.container import Container, Entry, Write
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.parquet import find_columns, open_parquet, read_rows
from imread_benchmark.layouts.reader import DecodingReader
from imread_benchmark.layouts.streams import StoredImage, Stream, files_of

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_GROUP_ROWS = 100


class RowGroup(NamedTuple):
    path: str
    number: int
    first_row: int


class ParquetStream(Stream):
    def __init__(self, roots: Sequence[str], field: str | None = None) -> None:
        paths = files_of(roots, _PARQUET_SUFFIXES)
        self.pieces = [group for path in paths for group in _row_groups(path)]
        with _naming(paths[0]), open_parquet(paths[0]) as file:
            images, self._label, self._classes = find_columns(file)
        if field not in images and (field or len(images) != 1):
            message = f"{paths[0]}: its columns of images are: {', '.join(images) or 'none'}"
            raise LayoutError(message, "name one of them as field")
        self._image = field or images[0]
        if self._label and not self._classes:
            self._classes = _named_classes(paths, self._label)
        self._numbers = {name: number for number, name in enumerate(self._classes)}

    def read(self, piece: RowGroup) -> Iterator[StoredImage]:
        with _naming(piece.path), open_parquet(piece.path) as file:
            rows = read_rows(file, piece.number, self._image, self._label)
            for place, (embedded, path, label) in enumerate(rows, piece.first_row):
                where = f"{piece.path}: row {place}"
                data = embedded or _file_beside(piece.path, path, where)
                number = self._numbers[label] if isinstance(label, str) else label
                yield StoredImage(where, data, None if number == -1 else number)

    def class_names(self) -> list[str]:
        return self._classes


def _row_groups(path: str) -> Iterator[RowGroup]:
    with _naming(path), open_parquet(path) as file:
        first_row = 0
        for number in range(file.num_row_groups):
            yield RowGroup(path, number, first_row)
            first_row += file.metadata.row_group(number).num_rows


def _named_classes(paths: list[str], label: str) -> list[str]:
    """Labels that are text are numbered in order, as ImageFolder numbers its folders."""
    names = set()
    for path in paths:
        with _naming(path), open_parquet(path) as file:
            names.update(file.read([label], use_threads=False).column(0).unique().to_pylist())
    return sorted(name for name in names if isinstance(name, str))


def _file_beside(parquet: str, path: str | None, where: str) -> bytes:
    if not (path and (file := Path(parquet).parent / path).is_file()):
        raise LayoutError(f"{where}: holds no image", "write the dataset with its images embedded")
    return file.read_bytes()


@contextmanager
def _naming(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise LayoutError(f"{path}: {error}", "write or download that file again") from error


class _ParquetByKey(DecodingReader):
    def __init__(self, root: str, decode: Decode, _switch: bool) -> None:
        self.root, self.decode, self._stream = root, decode, ParquetStream([root])
        self._places = {}
        for group in self._stream.pieces:
            with open_parquet(group.path) as file:
                for place, row in enumerate(read_rows(file, group.number, "image")):
                    self._places[posixpath.splitext(row.path or "")[0]] = group, place
        self.keys = sorted(self._places)

    def stored(self, key: str) -> bytes:
        group, place = self._places[key]
        return next(islice(self._stream.read(group), place, None)).data

    def tree(self) -> tuple[list[str], Collection[str]]:
        return self.keys, ()


@contextmanager
def _one_more_file(directory: Path) -> Iterator[Write]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    image = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    schema = pa.schema({"image": image, "label": pa.int64()})
    rows: list[dict[str, object]] = []
    path = directory / f"{len(os.listdir(directory)):06}.parquet"
    # As `datasets` writes images: neither compressed again, nor in a dictionary.
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as file:

        def end_group() -> None:
            file.write_table(pa.Table.from_pylist(rows, schema))
            rows.clear()

        def write(entries: list[Entry]) -> None:
            for key, suffix, data, *_ in entries:  # any class costs the same to read
                rows.append({"image": {"bytes": data, "path": key + suffix}, "label": 0})
            if len(rows) >= _GROUP_ROWS:
                end_group()

        yield write
        if rows:
            end_group()


PARQUET = Container(
    "parquet",
    reader=_ParquetByKey,
    writer=_one_more_file,
    dataset="ParquetDataset",
    stream=ParquetStream,
    suffixes=_PARQUET_SUFFIXES,
    libraries=("datasets",),
    requirements={"pyarrow": "pyarrow"},
)
