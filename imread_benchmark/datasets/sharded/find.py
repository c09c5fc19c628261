"""Tell whether a path is shards or Parquet, and open it as that."""

import re
import tarfile
from contextlib import ExitStack, suppress
from pathlib import Path

from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.sharded.source import ShardedSource
from imread_benchmark.datasets.source import READ_ERRORS, Subset
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.container import Container
from imread_benchmark.layouts.containers.parquet import PARQUET
from imread_benchmark.layouts.containers.shards import SHARDS
from imread_benchmark.layouts.listing import file_start, litter
from imread_benchmark.layouts.patterns import is_pattern
from imread_benchmark.layouts.shard_stream import first_samples, images_in
from imread_benchmark.layouts.shards import CLASS_FIELD
from imread_benchmark.layouts.stream_files import choose_files, data_files, files_at
from imread_benchmark.layouts.streams import TRIED_FILES

_LIBRARY_OWNER = "bigdata"
"""Whom the `webdataset` library names as the owner of each member."""
_SEARCHED_SAMPLES = 32


def is_sharded(path: Path) -> bool:
    return _find(path, IMAGE_SUFFIXES, Subset()) is not None


def open_sharded(
    path: Path, suffixes: tuple[str, ...], subset: Subset, resources: ExitStack
) -> ShardedSource | None:
    if not (found := _find(path, suffixes, subset)):
        return None
    container, root, names = found
    files = choose_files(path, root, names, subset.split)
    return ShardedSource(path, container, files, subset.field, resources)


def _find(
    path: Path, suffixes: tuple[str, ...], subset: Subset
) -> tuple[Container, Path, list[str]] | None:
    """The kind, a folder, and the files' names below it."""
    if path.is_file() and _is_a_shard(path):  # whatever its suffix
        return SHARDS, path.parent, [path.name]
    if path.is_dir() and _may_hold_images(path, suffixes):
        return None
    # Shards first: some tools leave a Parquet file of URLs beside each shard.
    for container in (SHARDS, PARQUET):
        assert container.stream
        root, names = files_at(path, container.stream.SUFFIXES)
        if not (names and names[0].lower().endswith(container.stream.SUFFIXES)):
            continue
        is_asked = any(subset) if path.is_file() else subset.field or is_pattern(path)
        tried = (root / name for name in names[:TRIED_FILES] if path.is_dir())
        if container is PARQUET or is_asked or any(map(_is_one_of_many, tried)):
            return container, root, names
    if is_pattern(path):
        raise InputError(f"{path}: names no shard and no Parquet file", "give the images' folder")
    return None


def _may_hold_images(folder: Path, suffixes: tuple[str, ...]) -> bool:
    """A folder with an image in it is a folder of images, whatever else it holds."""
    with suppress(OSError):  # the folder's own source names the cause
        files = data_files(str(folder))
        return any(litter(name, suffixes, file_start, path) is None for name, path in files)
    return True


def _is_a_shard(path: Path) -> bool:
    """A tar on its own is an archive of a folder, unless it shows that it is a shard."""
    with suppress(*READ_ERRORS), tarfile.open(path) as archive:
        if (first := archive.next()) and first.uname == _LIBRARY_OWNER:
            return True
    return any(CLASS_FIELD in sample.fields for sample in first_samples(str(path)))


def _is_one_of_many(path: Path) -> bool:
    if re.search(r"\d", path.name.rpartition(".t")[0]):
        return any(map(images_in, first_samples(str(path), _SEARCHED_SAMPLES)))
    return _is_a_shard(path)
