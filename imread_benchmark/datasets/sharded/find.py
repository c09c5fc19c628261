"""Tell whether a path is shards or Parquet, and open it as that."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.package import DESCRIPTOR, TAR
from imread_benchmark.datasets.sharded import patterns
from imread_benchmark.datasets.sharded.parquet import ParquetSource
from imread_benchmark.datasets.sharded.source import ShardedSource
from imread_benchmark.datasets.sharded.splits import files_of_split
from imread_benchmark.datasets.sharded.webdataset import ShardSource
from imread_benchmark.datasets.source import READ_ERRORS, Subset
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.listing import HIDDEN, file_start, litter, walk

KINDS: tuple[type[ShardedSource], ...] = (ShardSource, ParquetSource)
"""Shards first: some tools leave a Parquet file of URLs beside each shard."""

_TRIED_FILES = 16
_RESULTS = "imread-results/"


def is_sharded(path: Path) -> bool:
    return _find(path, IMAGE_SUFFIXES, Subset()) is not None


def open_sharded(
    path: Path, suffixes: tuple[str, ...], subset: Subset, resources: ExitStack
) -> ShardedSource | None:
    if not (found := _find(path, suffixes, subset)):
        return None
    kind, root, names = found
    names = files_of_split(path, names, subset.split)
    source = kind(path, root, names, subset.field, resources)
    source.prepare(_first_whole(kind, root, names) or names[0])
    return source


def _find(
    path: Path, suffixes: tuple[str, ...], subset: Subset
) -> tuple[type[ShardedSource], Path, list[str]] | None:
    """The kind, a folder, and the files' names below it."""
    if path.is_file():
        for kind in KINDS:
            with suppress(*READ_ERRORS):
                is_asked = any(subset) and path.name.lower().endswith(kind.SUFFIXES)
                if is_asked or kind.holds_dataset(path, is_alone=True):
                    return kind, path.parent, [path.name]
        return None
    is_pattern = patterns.is_pattern(path)
    if is_pattern:
        root = patterns.fixed_folder(path)
        names = [str(file.relative_to(root)) for file in patterns.expand(path)]
    else:
        root, names = path, sorted(_files_unless_images(path, suffixes), key=os.fsencode)
    for kind in KINDS:
        files = [name for name in names if name.lower().endswith(kind.SUFFIXES)]
        is_certain = is_pattern or kind.SUFFIX_DECIDES or subset.field
        if files and (is_certain or _first_whole(kind, root, files)):
            return kind, root, files
    if is_pattern:
        raise InputError(f"{path}: names no shard and no Parquet file", "give the images' folder")
    return None


def _files_unless_images(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    """A folder with an image in it is a folder of images, whatever else it holds."""
    names = []
    with suppress(OSError):  # the folder's own source names the cause
        for name, path in walk(str(folder), {}):
            if (
                _is_a_result(name, path)
                or (kind := litter(name, suffixes, file_start, path)) == HIDDEN
            ):
                continue
            if kind is None:
                return []
            if os.path.isfile(path) or not os.path.exists(path):  # a pipe would block for ever
                names.append(name)
    return names


def _is_a_result(name: str, path: str) -> bool:
    """A job that was given a pattern may have left its output beside the shards."""
    is_package = name.endswith(TAR) and os.path.exists(path.removesuffix(TAR) + DESCRIPTOR)
    return is_package or name.startswith(_RESULTS)


def _first_whole(kind: type[ShardedSource], root: Path, names: list[str]) -> str | None:
    for name in names[:_TRIED_FILES]:
        with suppress(*READ_ERRORS):
            if (root / name).is_file() and kind.holds_dataset(root / name, is_alone=False):
                return name
    return None
