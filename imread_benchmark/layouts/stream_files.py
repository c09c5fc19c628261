"""Find the shards or Parquet files of a path."""

import os
import posixpath
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.formats.format import Decode
from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.listing import is_hidden, walk
from imread_benchmark.layouts.patterns import expand, fixed_folder, is_pattern
from imread_benchmark.layouts.reader import DecodingReader
from imread_benchmark.layouts.splits import (
    check_one_configuration,
    files_of_split,
    find_split,
    splits_of,
)
from imread_benchmark.layouts.streams import Stream


class StreamFiles(NamedTuple):
    root: str
    paths: list[str]
    every_split: list[str]


def data_files(folder: str) -> Iterator[tuple[str, str]]:
    """Names and paths. A job that was given a pattern may have left its results among them."""
    for name, path in walk(folder, {}):
        is_package = name.endswith("items.tar") and Path(path).with_name("package.json").exists()
        if is_package or is_hidden(name) or name.startswith("imread-results/"):
            continue
        if os.path.isfile(path) or not os.path.exists(path):  # a pipe would block for ever
            yield name, path


def files_at(path: Path, suffixes: tuple[str, ...]) -> tuple[Path, list[str]]:
    """A folder, and the names below it of a file, or of a folder's or a pattern's files."""
    if is_pattern(path):
        root = fixed_folder(path)
        names = [str(file.relative_to(root)) for file in expand(path)]
        return root, [name for name in names if name.lower().endswith(suffixes)] or names
    if not path.is_dir():
        return path.parent, [path.name] if path.is_file() else []
    names = [name for name, _ in data_files(str(path)) if name.lower().endswith(suffixes)]
    return path, sorted(names, key=os.fsencode)


def choose_files(path: Path, root: Path, names: list[str], split: str | None) -> StreamFiles:
    chosen = files_of_split(path, names, split)
    if path.is_dir():
        check_one_configuration(path, chosen)
    paths, every = ([os.path.join(root, name) for name in some] for some in (chosen, names))
    return StreamFiles(str(root), paths, every)


def files_of(roots: Sequence[str], suffixes: tuple[str, ...], split: str | None) -> StreamFiles:
    """For a Dataset, which takes the training split of several unless it is told another."""
    found = []
    for path in map(Path, roots):
        root, names = files_at(path, suffixes)
        if not names:
            fix = "give such a file, their folder, or a pattern"
            raise LayoutError(f"{path}: no {suffixes[0]} file is there", fix)
        wanted, splits = split, splits_of(names)
        if not split and len(splits) > 1 and (wanted := find_split(splits, "train")):
            others = listed(sorted(splits.keys() - {wanted}))
            message = f"{path}: reading the split {wanted}, and not {others}"
            warnings.warn(f"{message}. Name one with split=.", stacklevel=3)
        found.append(choose_files(path, root, names, wanted))
    if not found:
        raise LayoutError(
            "the list of files is empty", "with fewer files than ranks, give a folder"
        )
    return StreamFiles(
        os.path.commonpath([os.path.abspath(files.root) for files in found]),
        [path for files in found for path in files.paths],
        [path for files in found for path in files.every_split],
    )


def open_stream(kind: type[Stream], folder: str) -> Stream:
    """Of a layout that we built."""
    files = files_of([folder], kind.SUFFIXES, None)
    return kind(files.root, files.paths)


class StreamByKey(DecodingReader):
    """To check a layout that we built."""

    def __init__(self, kind: type[Stream], root: str, decode: Decode) -> None:
        self.root, self.decode, self._stream = root, decode, open_stream(kind, root)
        self._spans = {
            posixpath.splitext(image.name)[0]: span._replace(start=place, stop=place + 1)
            for span in self._stream.spans()
            for place, image in enumerate(self._stream.images(span.path, span.part, Counter()))
        }
        self.keys = sorted(self._spans)

    def stored(self, key: str) -> bytes:
        return next(self._stream.read(self._spans[key])).read()

    def tree(self) -> tuple[list[str], Collection[str]]:
        return self.keys, ()
