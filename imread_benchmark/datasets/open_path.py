"""Open a folder, an image, an archive, shards, Parquet or a package as a source of images."""

import os
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import starmap
from pathlib import Path

from imread_benchmark.core.documents import DocumentError
from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.archives import TarSource, ZipSource
from imread_benchmark.datasets.package import DESCRIPTOR, TAR, Package, Workload
from imread_benchmark.datasets.sharded.find import open_sharded
from imread_benchmark.datasets.source import (
    READ_ERRORS,
    WHOLE,
    Found,
    Source,
    Subset,
    cause_of,
    read_regular,
)
from imread_benchmark.formats.images import IMAGE_SUFFIXES, is_image
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.listing import file_start, walk
from imread_benchmark.layouts.patterns import expand, fixed_folder, is_pattern, stem_of

_GIVE_A_SOURCE = "give a folder, ZIP or tar of images, WebDataset shards, or Parquet"


def check_source(path: Path) -> None:
    if is_pattern(path):
        expand(path)
    elif not (path.is_dir() or path.is_file()):
        raise InputError(f"{path}: no such folder or file", _GIVE_A_SOURCE)


def check_no_subset(path: Path, subset: Subset) -> None:
    if subset.flags:
        message = f"{path}: not read as shards or Parquet, so {subset.flags[0]} does not apply"
        raise InputError(message, "leave it out, and give the path of the images that you mean")


def place_for_copy(source: Path) -> Path:
    """Beside the source, with its name less a file's suffix. An ending is still to be added."""
    source = Path(os.path.abspath(source))
    if is_pattern(source):  # beside its folder, as a copy inside would hide the shards
        folder = fixed_folder(source)
        return folder.parent / f"{folder.name}_{stem_of(source)}"
    name = source.name if source.is_dir() else source.stem.removesuffix(".tar")
    return source.parent / name.removesuffix(".lmdb")


def lies_inside(written: Path, source: Path) -> bool:
    return Path(os.path.realpath(written)).is_relative_to(os.path.realpath(source))


def check_outside(written: Path, source: Path, fix: str) -> None:
    if lies_inside(written, source):
        message = f"{written}: lies inside the source {source}, which is never changed"
        raise InputError(message, fix)


@contextmanager
def open_source(
    path: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES, subset: Subset = WHOLE
) -> Iterator[Source]:
    with ExitStack() as resources:
        try:
            check_source(path)
            sharded = open_sharded(path, suffixes, subset, resources)
            source = sharded or _open(path, suffixes, resources)
        except LayoutError as error:
            raise InputError(error.message, error.fix) from error
        except READ_ERRORS as error:
            message = f"{path}: cannot be opened: {cause_of(error)}"
            raise InputError(message, _GIVE_A_SOURCE) from error
        if not sharded:
            check_no_subset(path, subset)
        source.suffixes = suffixes
        yield source


def _open(path: Path, suffixes: tuple[str, ...], resources: ExitStack) -> Source:
    if path.is_dir():
        return _Tree(path)
    if not path.name.lower().endswith(suffixes):
        if tarfile.is_tarfile(path):  # first: a tar that ends with a ZIP looks like one
            return TarSource(path, resources)
        if zipfile.is_zipfile(path):
            return ZipSource(path, resources)
        if not is_image(file_start(str(path))):
            raise InputError(f"{path}: not a folder, nor a whole ZIP or tar", _GIVE_A_SOURCE)
    return Source(path, [Found(path.name, partial(read_regular, str(path)))])


class _Tree(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path, ())
        self._walk = walk(str(path), self.folders)
        self._files = starmap(_on_disk, self._walk)

    def ranked(self, seed: int, count: int = sys.maxsize) -> list[Found]:
        """Of a million files, only the few that are taken become objects."""
        return list(starmap(_on_disk, self._first(self._walk, seed, count)))


def _on_disk(name: str, path: str) -> Found:
    return Found(name, partial(read_regular, path), path=path)


@contextmanager
def open_workloads(
    path: Path, workload_ids: list[str], subset: Subset = WHOLE
) -> Iterator[dict[str | None, Source]]:
    """A package gives a source for each workload. Anything else is one source, under None."""
    if package := _as_package(path):
        check_no_subset(path, subset)
        wanted = dict.fromkeys(workload_ids or sorted(package.descriptor.workloads))
        yield {key: _packaged(package.workload(key)) for key in wanted}
    elif workload_ids:
        raise InputError(f"{path}: not a package, so it has no workloads", "leave out --workload")
    else:
        with open_source(path, subset=subset) as source:
            yield {None: source}


def _as_package(path: Path) -> Package | None:
    if (path.is_file() and path.suffix.lower() == ".json") or (
        (path / DESCRIPTOR).is_file() and (path / TAR).is_file()
    ):
        return Package.open(path)
    with suppress(DocumentError):  # a folder of images may hold another tool's package.json
        return Package.open(path) if (path / DESCRIPTOR).is_file() else None
    return None


def _packaged(workload: Workload) -> Source:
    files = (
        Found(entry.name, partial(workload.read, entry.item_id), position)
        for position, entry in enumerate(workload.entries)
    )
    return Source(workload.tar.parent, files)
