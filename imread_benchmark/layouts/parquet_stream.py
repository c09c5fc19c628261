"""Read the images and labels of Parquet files, as Hugging Face's `datasets` writes them."""

import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Any, NamedTuple

from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.listing import member_name
from imread_benchmark.layouts.streams import (
    TRIED_FILES,
    Extent,
    Label,
    StoredImage,
    Stream,
    missing_suffix,
    naming_damage,
)

_LABEL_NAMES = ("label", "labels", "cls", "class", "target")
_BATCH_BYTES = 2**20
_BATCH_ROWS = 256
_BUFFER_BYTES = 2**20


class Columns(NamedTuple):
    images: list[str]
    label: str | None
    class_names: list[str]
    """By their numbers. Empty unless the label is a `ClassLabel`."""
    has_text_labels: bool
    every: list[str]


class _Footer(NamedTuple):
    path: str
    metadata: Any
    columns: Columns
    first_rows: list[int]
    """Of each row group, and of one past the last."""


class ParquetStream(Stream):
    """A part is a row group."""

    SUFFIXES = (".parquet", ".parq", ".pq")
    KNOWS_TOTALS = True
    _latest: _Footer | None = None

    def _prepare(self) -> None:
        for path in self.paths[:TRIED_FILES]:
            with suppress(OSError):
                if self.columns(path).images:
                    self.first = path
                    break
        with naming_damage(self.first):
            images, _, _, self.has_text_labels, every = self.columns(self.first)
        if not images:
            message = f"{self.first}: has no column of images, only {listed(every)}"
            fix = "give files with one image in each row; a URL or a list of images is not read"
            raise LayoutError(message, fix)
        if self.field is None and images[1:]:
            raise self._several_fields(images)
        if self.field and self.field not in images:
            raise self._no_such_field(images)
        self.image_column = self.field or images[0]

    def columns(self, path: str) -> Columns:
        return self._footer(path).columns

    def names_in(self, path: str) -> list[str]:
        return self.columns(path).class_names

    def part_count(self, path: str) -> int:
        if self.image_column not in self.columns(path).images:
            raise OSError(f"it has no image field '{self.image_column}'")
        return len(self._footer(path).first_rows) - 1

    def image_count(self, path: str, part: int) -> int:
        first_rows = self._footer(path).first_rows
        return first_rows[part + 1] - first_rows[part]

    def labels(self, path: str) -> list[Label]:
        if not (label := self.columns(path).label):
            return []
        with open_parquet(path) as file:
            return list(file.read([label], use_threads=False).column(0).unique().to_pylist())

    def images(
        self, path: str, part: int, skipped: Counter[str], read_from: float = float("inf")
    ) -> Iterator[StoredImage]:
        footer = self._footer(path)
        stem, total = os.path.splitext(os.path.basename(path))[0], footer.first_rows[-1]
        others = {*footer.columns.every} - {self.image_column, footer.columns.label}
        skipped.update({f"column {name}": self.image_count(path, part) for name in others})
        with open_parquet(path, footer.metadata) as file:
            rows = read_rows(file, part, self.image_column, footer.columns.label)
            for number, (data, source, label) in enumerate(rows, footer.first_rows[part]):
                name = posixpath.basename(member_name(source or "")).lstrip(".")
                suffix = missing_suffix(name, data)
                place = f"row-{number}/{name}".rstrip("/") + suffix
                name = (name or f"{stem}-{number}") + suffix
                image = StoredImage(path, number, place, name, label, data or b"", total)
                yield self._from_outside(image, source) if data is None else image

    def _from_outside(self, image: StoredImage, source: str | None) -> StoredImage:
        """`to_parquet` keeps only the path of an image that was loaded from a file."""
        if not source:
            return image._replace(fault="the row has no image")
        for folder in (os.path.dirname(image.path), self.root, ""):
            if os.path.isfile(path := os.path.join(folder, source)):
                return image._replace(data=Extent(path, 0, os.path.getsize(path)))
        return image._replace(fault=f"the row holds only the path {source}, which is no file here")

    def _footer(self, path: str) -> _Footer:
        footer = self._latest
        if not (footer and footer.path == path):
            with open_parquet(path) as file:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                first_rows = list(accumulate((group.num_rows for group in groups), initial=0))
                self._latest = footer = _Footer(path, file.metadata, _columns(file), first_rows)
        return footer


@contextmanager
def open_parquet(path: str, metadata: Any = None) -> Iterator[Any]:
    """A `ParquetFile` that reads page by page. Its damage is raised as `OSError`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    settings = {"metadata": metadata, "buffer_size": _BUFFER_BYTES, "pre_buffer": False}
    try:
        with pq.ParquetFile(path, **settings) as file:
            yield file
    except pa.ArrowMemoryError:
        raise
    except pa.ArrowException as error:
        has_no_footer = "magic bytes" in str(error) or "file size is" in str(error)
        raise OSError("it is cut short, or not Parquet" if has_no_footer else error) from error


def _columns(file: Any) -> Columns:
    """An image is a struct of `bytes` and `path`. A file that has none may hold plain bytes."""
    import pyarrow as pa

    schema = file.schema_arrow
    features = _features(schema.metadata or {})
    structs, binaries, scalars = [], [], {}
    for column in schema:
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_struct(kind):
            is_image = features.get(column.name, {}).get("_type", "Image") == "Image"  # not Audio
            if is_image and kind.get_field_index("bytes") >= 0:
                structs.append(column.name)
        elif kind in (pa.binary(), pa.large_binary()):
            binaries.append(column.name)
        elif pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string()):
            scalars[column.name] = kind
    declared = [name for name in scalars if features.get(name, {}).get("_type") == "ClassLabel"]
    usual = [name for name in _LABEL_NAMES if name in (declared or scalars)]
    label = next(iter(usual or declared), None)
    names = features[label].get("names") if label and label in declared else None
    classes = [str(name) for name in names or ()]
    is_text = bool(label and not pa.types.is_integer(scalars[label]))
    return Columns(structs or binaries, label, classes, is_text, schema.names)


def read_rows(
    file: Any, group: int, image: str, label: str | None
) -> Iterator[tuple[bytes | None, str | None, Label]]:
    """The bytes, path and label of each row of a group, read about a megabyte at a time."""
    metadata = file.metadata.row_group(group)
    rows = _BATCH_BYTES * metadata.num_rows // max(1, metadata.total_byte_size)
    columns = [image, label] if label else [image]
    size = max(1, min(rows, _BATCH_ROWS))
    for batch in file.iter_batches(size, [group], columns, use_threads=False):
        labels = batch.column(label).to_pylist() if label else [None] * len(batch)
        for value, number in zip(batch.column(image).to_pylist(), labels, strict=True):
            if isinstance(value, dict):
                yield value["bytes"], value.get("path"), number
            else:
                yield value, None, number


def _features(metadata: dict[bytes, bytes]) -> dict[str, dict[str, Any]]:
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {name: feature for name, feature in features.items() if isinstance(feature, dict)}
    except (KeyError, TypeError, ValueError, AttributeError):  # another tool wrote the file
        return {}
