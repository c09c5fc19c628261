"""A Parquet file of images, as Hugging Face's `datasets` writes it: its columns and its rows."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

PARQUET_MAGIC = b"PAR1"

_LABEL_NAMES = ("label", "labels", "cls", "class", "target")
_BATCH_BYTES = 2**20
_BATCH_ROWS = 256
_BUFFER_BYTES = 2**20


class Columns(NamedTuple):
    images: list[str]
    label: str | None
    class_names: list[str]
    """By their numbers. Empty unless the label is a `ClassLabel`."""


class Row(NamedTuple):
    data: bytes | None
    """None if the image is not embedded, or the row has none."""
    path: str | None
    """The file's name; or, without `data`, where it lay when the row was written."""
    label: int | str | None
    """A number is -1 where a split has no labels."""


def open_parquet(path: str) -> Any:
    """A `pyarrow.parquet.ParquetFile` that reads page by page, however large a row group is."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def find_columns(file: Any) -> Columns:
    """An image is a struct of `bytes` and `path`. A file that has none may hold plain bytes."""
    import pyarrow as pa

    schema = file.schema_arrow
    features = _features(schema.metadata or {})
    structs, binaries, scalars = [], [], []
    for column in schema:
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_struct(kind):
            is_image = features.get(column.name, {}).get("_type", "Image") == "Image"  # not Audio
            if is_image and kind.get_field_index("bytes") >= 0:
                structs.append(column.name)
        elif kind in (pa.binary(), pa.large_binary()):
            binaries.append(column.name)
        elif pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string()):
            scalars.append(column.name)
    declared = [name for name in scalars if features.get(name, {}).get("_type") == "ClassLabel"]
    usual = [name for name in _LABEL_NAMES if name in (declared or scalars)]
    label = next(iter(usual or declared), None)
    names = features[label].get("names") if label and label in declared else None
    return Columns(structs or binaries, label, [str(name) for name in names or ()])


def read_rows(file: Any, group: int, image: str, label: str | None = None) -> Iterator[Row]:
    """The rows of one row group in order, about a megabyte at a time."""
    metadata = file.metadata.row_group(group)
    rows = _BATCH_BYTES * metadata.num_rows // max(1, metadata.total_byte_size)
    columns = [image, label] if label else [image]
    size = max(1, min(rows, _BATCH_ROWS))
    for batch in file.iter_batches(size, [group], columns, use_threads=False):
        labels = batch.column(label).to_pylist() if label else [None] * len(batch)
        for value, number in zip(batch.column(image).to_pylist(), labels, strict=True):
            if isinstance(value, dict):
                yield Row(value["bytes"], value.get("path"), number)
            else:
                yield Row(value, None, number)


def _features(metadata: dict[bytes, bytes]) -> dict[str, dict[str, Any]]:
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {name: feature for name, feature in features.items() if isinstance(feature, dict)}
    except (KeyError, TypeError, ValueError, AttributeError):  # another tool wrote the file
        return {}
