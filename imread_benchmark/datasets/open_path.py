"""Open a folder, an image, a ZIP or a tar as a source."""

import os
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import starmap
from pathlib import Path

from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.archives import TarSource, ZipSource
from imread_benchmark.datasets.source import (
    READ_ERRORS,
    Found,
    Source,
    cause_of,
    read_regular,
)
from imread_benchmark.formats.images import IMAGE_SUFFIXES, is_image
from imread_benchmark.layouts.listing import file_start, walk

_GIVE_A_SOURCE = "give a folder, ZIP or tar of images"


def check_source(path: Path) -> None:
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path}: no such folder or file", _GIVE_A_SOURCE)


def lies_inside(written: Path, source: Path) -> bool:
    return Path(os.path.realpath(written)).is_relative_to(os.path.realpath(source))


def check_outside(written: Path, source: Path, fix: str) -> None:
    if lies_inside(written, source):
        message = f"{written}: lies inside the source {source}, which is never changed"
        raise InputError(message, fix)


@contextmanager
def open_source(path: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> Iterator[Source]:
    check_source(path)
    fix = _GIVE_A_SOURCE
    with ExitStack() as resources:
        source: Source
        try:
            if path.is_dir():
                source = _Tree(path)
            elif path.name.lower().endswith(suffixes):
                source = _OneFile(path)
            elif tarfile.is_tarfile(path):  # first: a tar that ends with a ZIP looks like one
                source = TarSource(path, resources)
            elif zipfile.is_zipfile(path):
                source = ZipSource(path, resources)
            elif is_image(file_start(str(path))):
                source = _OneFile(path)
            else:
                raise InputError(f"{path}: not a folder, nor a whole ZIP or tar", fix)
        except READ_ERRORS as error:
            raise InputError(f"{path}: cannot be opened: {cause_of(error)}", fix) from error
        source.suffixes = suffixes
        yield source


class _OneFile(Source):
    def _files(self) -> Iterator[Found]:
        yield Found(self.path.name, partial(read_regular, str(self.path)))


class _Tree(Source):
    def ranked(self, seed: int, count: int = sys.maxsize) -> list[Found]:
        """Of a million files, only the few that are taken become objects."""
        return list(
            starmap(_own_file, self._first(walk(str(self.path), self.folders), seed, count))
        )

    def _files(self) -> Iterator[Found]:
        return starmap(_own_file, walk(str(self.path), self.folders))


def _own_file(name: str, path: str) -> Found:
    return Found(name, partial(read_regular, path), path=path)
