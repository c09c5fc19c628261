"""WebDataset shards: tars of the files' own bytes, each read from start to end."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imread_benchmark.layouts.container import Container, Entry, Write
from imread_benchmark.layouts.shard_stream import ShardStream
from imread_benchmark.layouts.shards import CLASS_FIELD, end_shard, write_sample
from imread_benchmark.layouts.stream_files import StreamByKey


@contextmanager
def _one_more_shard(directory: Path) -> Iterator[Write]:
    with (directory / f"{len(os.listdir(directory)):06}.tar").open("xb") as shard:

        def write(entries: list[Entry]) -> None:
            for entry in entries:  # any class costs the same to read
                write_sample(shard, entry.key, {entry.suffix[1:]: entry.data, CLASS_FIELD: b"0"})

        yield write
        end_shard(shard)


SHARDS = Container(
    "shards",
    reader=lambda root, decode, _: StreamByKey(ShardStream, root, decode),
    writer=_one_more_shard,
    dataset="ShardDataset",
    stream=ShardStream,
    command=("shards",),
    name_ending="_shards",
    libraries=("webdataset",),
)
