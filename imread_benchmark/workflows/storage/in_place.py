"""How our Dataset reads the user's own shards or Parquet files, where they are."""

import glob
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.layouts.container import Container
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.streams import files_of


class InPlace(NamedTuple):
    layout: str
    root: str | list[str]
    has_class_numbers: bool
    """False for shards whose labels are text, which only a pass over all could number."""


def in_place(container: Container, files: list[Path], field: str | None) -> InPlace:
    """`files` are those of the chosen split, or of the pattern."""
    assert container.stream
    paths, has_numbers = sorted(map(os.path.abspath, files)), True
    with suppress(LayoutError, StopIteration):  # the sample has named what is damaged
        stream = container.stream(paths[:1], field)
        has_numbers = next(stream.read(next(iter(stream.pieces)))).label is not None
    return InPlace(container.name, _shortest_root(paths, container.suffixes), has_numbers)


def _shortest_root(paths: list[str], suffixes: tuple[str, ...]) -> str | list[str]:
    """Their folder or a pattern, if it gives just these files."""
    if not paths[1:]:
        return paths[0]
    start = os.path.commonprefix(paths).rstrip("0123456789")  # noqa: RUF071 - of characters
    for root in (os.path.commonpath(paths), f"{glob.escape(start)}*{Path(paths[0]).suffix}"):
        with suppress(LayoutError):
            if files_of([root], suffixes) == paths:
                return root
    return paths
