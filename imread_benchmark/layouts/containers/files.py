"""A folder with an image file for each entry."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imread_benchmark.layouts.container import (
    BASICSR,
    TRAINNER,
    Container,
    Entry,
    Write,
    unstorable,
)
from imread_benchmark.layouts.folders import FileReader


@contextmanager
def folder_writer(directory: Path) -> Iterator[Write]:
    def write(entries: list[Entry]) -> None:
        for entry in entries:
            path = directory / f"{entry.key}{entry.suffix}"
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(entry.data)
            except OSError as error:
                if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG):
                    raise unstorable(entry.key, error.strerror or "") from error
                raise

    yield write


FILES = Container(
    "files",
    reader=lambda root, decode, _: FileReader(root, decode),
    writer=folder_writer,
    dataset="FileDataset",
    trainers=(TRAINNER, BASICSR),
)
