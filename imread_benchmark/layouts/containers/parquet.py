"""Parquet files of the images' own bytes, as Hugging Face's `datasets` keeps them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imread_benchmark.layouts.container import Container, Entry, Write
from imread_benchmark.layouts.parquet_stream import ParquetStream
from imread_benchmark.layouts.stream_files import StreamByKey

_GROUP_ROWS = 100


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
    reader=lambda root, decode, _: StreamByKey(ParquetStream, root, decode),
    writer=_one_more_file,
    dataset="ParquetDataset",
    stream=ParquetStream,
    libraries=("datasets",),
    requirements={"pyarrow": "pyarrow"},
)
