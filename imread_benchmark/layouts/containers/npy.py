"""A folder with an NPY file for each entry."""

import io

from imread_benchmark.formats.format import Array, Decode
from imread_benchmark.layouts.container import TRAINNER, Container, Entry
from imread_benchmark.layouts.containers.files import folder_writer
from imread_benchmark.layouts.reader import Reader


def _reader(root: str, _decode: Decode, mapped: bool) -> Reader:
    from imread_benchmark.layouts.npy_files import NpyReader

    return NpyReader(root, mapped=mapped)


def _encode(key: str, pixels: Array) -> Entry:
    import numpy as np

    np.save(stream := io.BytesIO(), np.ascontiguousarray(pixels), allow_pickle=False)
    return Entry(key, ".npy", stream.getvalue())


NPY = Container(
    "npy",
    reader=_reader,
    writer=folder_writer,
    dataset="NpyDataset",
    encode=_encode,
    switch="mmap",
    command=("npy",),
    name_ending="_npy",
    trainers=(TRAINNER,),
)
