"""Parquet files, as Hugging Face's `datasets` writes them, as a source of images."""

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.datasets.archives import member_name
from imread_benchmark.datasets.sharded.labels import Labels
from imread_benchmark.datasets.sharded.source import (
    ShardedSource,
    StoredImage,
    failing,
    missing_suffix,
)
from imread_benchmark.datasets.source import READ_ERRORS, cause_of, read_regular
from imread_benchmark.layouts.errors import listed
from imread_benchmark.layouts.parquet import Columns, Row, find_columns, open_parquet, read_rows


class _Opened(NamedTuple):
    name: str
    file: Any
    columns: Columns
    first_rows: list[int]
    """Of each row group."""


class ParquetSource(ShardedSource):
    """A part is a row group."""

    LAYOUT = "parquet"
    SUFFIXES = (".parquet", ".parq", ".pq")
    KNOWS_TOTALS = SUFFIX_DECIDES = True
    _latest: _Opened | None = None

    @classmethod
    def holds_dataset(cls, path: Path, *, is_alone: bool) -> bool:
        if is_alone:
            return path.name.lower().endswith(cls.SUFFIXES)
        with _arrow_errors():
            return bool(find_columns(open_parquet(str(path))).images)

    def prepare(self, first: str) -> None:
        try:
            opened = self._open(first)
        except READ_ERRORS as error:
            message = f"{self.root / first}: cannot be read: {cause_of(error)}"
            raise InputError(
                message, "copy it again; in a Git clone, run `git lfs pull`"
            ) from error
        images, every = opened.columns.images, opened.file.schema_arrow.names
        if not images:
            message = f"{self.root / first}: has no column of images, only {listed(every)}"
            fix = "give files with one image in each row; a URL or a list of images is not read"
            raise InputError(message, fix)
        if self.field is None and images[1:]:
            raise self.several_fields(images)
        if self.field and self.field not in images:
            message = f"{self.path}: has no image field '{self.field}'"
            raise InputError(message, suggest(self.field, images))
        self._first_name, self._image = first, self.field or images[0]
        self.labels = Labels(opened.columns.class_names)

    def part_count(self, file: str) -> int:
        opened = self._open(file)
        if self._image not in opened.columns.images:
            raise OSError(f"it has no image field '{self._image}'")
        if opened.columns.class_names not in ([], self.labels.names):
            message = f"{self.root / file}: has other classes than {self._first_name}"
            raise InputError(message, "give the folder or the files of one dataset")
        return len(opened.first_rows)

    def stored_images(self, file: str, part: int, skipped: Counter[str]) -> Iterator[StoredImage]:
        opened = self._open(file)
        stem, total = posixpath.splitext(posixpath.basename(file))[0], opened.file.metadata.num_rows
        with _arrow_errors():
            rows = read_rows(opened.file, part, self._image, opened.columns.label)
            for number, row in enumerate(rows, opened.first_rows[part]):
                name = posixpath.basename(member_name(row.path or "")).lstrip(".")
                suffix = missing_suffix(name, row.data)
                place = posixpath.join(f"row-{number}", name).rstrip("/") + suffix
                data = self._outside(file, row) if row.data is None else row.data
                name = name or f"{stem}-{number}"
                yield StoredImage(number, place, name + suffix, row.label, data, total)

    def _outside(self, file: str, row: Row) -> Callable[[], bytes]:
        """`to_parquet` keeps only the path of an image that was loaded from a file."""
        if not row.path:
            return failing("the row has no image")
        for folder in ((self.root / file).parent, self.root, "."):
            if os.path.isfile(path := os.path.join(folder, row.path)):
                return partial(read_regular, path)
        return failing(f"the row holds only the path {row.path}, which is no file here")

    def _open(self, name: str) -> _Opened:
        if not (self._latest and self._latest.name == name):
            with _arrow_errors():
                file = open_parquet(os.path.join(self.root, name))
                metadata, first_rows = file.metadata, [0]
                for group in range(metadata.num_row_groups):
                    first_rows.append(first_rows[-1] + metadata.row_group(group).num_rows)
                self._latest = _Opened(name, file, find_columns(file), first_rows[:-1])
        return self._latest


@contextmanager
def _arrow_errors() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except pa.ArrowInvalid as error:
        has_no_footer = "magic bytes" in str(error) or "file size is" in str(error)
        raise OSError("it is cut short, or not Parquet" if has_no_footer else error) from error
    except pa.ArrowMemoryError:
        raise
    except pa.ArrowException as error:
        raise OSError(error) from error
