"""Find the samples that `webdataset` or `datasets` would stop at, though we can read them.

The rules are those libraries' own, which are stricter than our reader's. Tests compare the two.
"""

import io
import json
import os
import re
import tarfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from imread_benchmark.datasets.sharded.source import ShardedSource
from imread_benchmark.datasets.source import READ_ERRORS
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.formats.jpeg_markers import JPEG_START, parse_jpeg
from imread_benchmark.layouts.errors import listed
from imread_benchmark.layouts.listing import MAXIMUM_FILE_BYTES
from imread_benchmark.layouts.parquet_stream import ParquetStream, open_parquet, read_rows
from imread_benchmark.layouts.shards import tar_members

_KEY_AND_FIELD = re.compile(r"(?!__[^/]*__(?:$|/))((?:.*/|)[^.]+)[.]([^/]*)")
_DECODERS: dict[str, Callable[[bytes], object]] = {
    **dict.fromkeys(("txt", "text", "transcript"), bytes.decode),
    **dict.fromkeys(("cls", "cls2", "index", "inx", "id"), int),
    **dict.fromkeys(("json", "jsn"), json.loads),
    **dict.fromkeys(("npy", "npz"), lambda data: np.load(io.BytesIO(data))),
}
_TYPED_SAMPLES = 5
"""`datasets` takes the fields and their types from so many."""
_VOTING_SAMPLES = 1000

Faults = Iterator[tuple[str, str]]
"""Each a place and a cause."""


class _Member(NamedTuple):
    file: str
    key: str
    field: str
    fault: str | None = None
    record: object = None


def library_faults(source: ShardedSource) -> Faults:
    if isinstance(source.reader, ParquetStream):
        for file in source.files:
            with suppress(*READ_ERRORS):  # our reader names the damage
                yield from _parquet_faults(source.reader, str(source.root / file), file)
    else:
        yield from _shard_faults(source)


def _parquet_faults(reader: ParquetStream, path: str, name: str) -> Faults:
    images, label, *_ = reader.columns(path)
    with open_parquet(reader.first) as file:
        first = file.schema_arrow
    with open_parquet(path) as file:
        for column in file.schema_arrow:
            if column.name not in first.names:
                yield (
                    name,
                    f"datasets stops at its column {column.name}, which the first file lacks",
                )
            elif column.name not in (label, *images) and column not in first:
                try:
                    file.read([column.name]).column(0).cast(first.field(column.name).type)
                except (ValueError, TypeError, NotImplementedError) as error:
                    yield name, f"datasets stops at its column {column.name}: {error}"
        groups = range(file.num_row_groups)
        rows = chain.from_iterable(read_rows(file, n, reader.image_column, None) for n in groups)
        for number, (data, source, _) in enumerate(rows):
            if data is None and source and not os.path.isfile(source):
                cause = f"datasets looks for {source} from the working directory, and stops"
                yield f"{name}/row-{number}", cause
            elif fault := _exif_fault(data or b""):
                yield f"{name}/row-{number}", fault


def _exif_fault(data: bytes) -> str | None:
    if data.startswith(JPEG_START) and (exif := parse_jpeg(data, to_first_scan=True).exif):
        image = Image.new("L", (1, 1))
        image.info["exif"] = exif
        with warnings.catch_warnings(action="ignore"):
            try:
                image.getexif()
            except Exception:  # Pillow passes over such a block as it opens a JPEG
                return None
            try:
                ImageOps.exif_transpose(image)
            except Exception as error:  # Pillow's writer of EXIF raises all kinds
                return (
                    f"datasets stops as it applies the rotation, for the EXIF is damaged: {error}"
                )
    return None


def _shard_faults(source: ShardedSource) -> Faults:
    samples = chain.from_iterable(_samples(source, file) for file in source.files)
    first = list(islice(samples, _VOTING_SAMPLES))
    fields = [frozenset(member.field.lower() for member in sample) for sample in first]
    votes = Counter(each for each in fields if any(f".{f}".endswith(IMAGE_SUFFIXES) for f in each))
    [(usual, _)] = (votes or Counter(fields or [frozenset[str]()])).most_common(1)
    spelled = Counter(frozenset(m.field for m in sample) for sample in first[:_TYPED_SAMPLES])
    types: dict[str, type] = {}
    for number, sample in enumerate(chain(first, samples)):
        causes = [member.fault for member in sample if member.fault]
        is_typed = number < _TYPED_SAMPLES
        if cause := _fields_fault(sample, usual):
            causes.append(cause)
        elif is_typed and {member.field for member in sample} != spelled.most_common(1)[0][0]:
            causes.append("datasets stops unless the first five samples have the same fields")
        for member in sample:
            if member.record is not None:
                causes += _type_faults(member.field, member.record, types, is_typed=is_typed)
        if causes:
            yield f"{sample[0].file}/{sample[0].key}", "; ".join(dict.fromkeys(causes))


def _samples(source: ShardedSource, file: str) -> Iterator[list[_Member]]:
    with suppress(*READ_ERRORS), tarfile.open(source.root / file) as archive:
        for _, sample in groupby(_members(archive, file), lambda member: member.key):
            yield list(sample)


def _members(archive: tarfile.TarFile, file: str) -> Iterator[_Member]:
    for info in tar_members(archive):
        if not (info.isreg() and (parts := _KEY_AND_FIELD.fullmatch(info.name))):
            continue
        member, kind = _Member(file, parts[1], parts[2]), parts[2].rpartition(".")[2].lower()
        stream = archive.extractfile(info)
        data = stream.read() if stream and info.size <= MAXIMUM_FILE_BYTES else b""
        try:
            value = _DECODERS[kind](data) if kind in _DECODERS else None
        except Exception as error:  # NumPy parses a header as Python
            yield member._replace(
                fault=f"webdataset and datasets cannot decode its {kind}: {error}"
            )
        else:
            record = value if kind in ("json", "jsn") else None
            yield member._replace(fault=_exif_fault(data), record=record)


def _fields_fault(sample: list[_Member], usual: frozenset[str]) -> str | None:
    fields = Counter(member.field.lower() for member in sample)
    names = listed([f"{member.key}.{member.field}" for member in sample])
    if twice := [field for field, count in fields.items() if count > 1]:
        return f"webdataset and datasets stop, as it has {listed(twice)} twice"
    missing, starts = sorted(usual - fields.keys()), {f.rpartition(".")[0] for f in fields}
    if (missing or len(fields) > 1) and len(starts) == 1 and starts != {""}:
        return f"a key ends at its first dot, so webdataset finds other fields in {names}"
    if missing:
        return f"webdataset stops, as {names} is a sample with no {listed(missing, ' or ')}"
    return None


def _type_faults(
    place: str, value: Any, types: dict[str, type], *, is_typed: bool
) -> Iterator[str]:
    """`datasets` makes a column of each key. Later values need only be castable to its type."""
    kind, usual = type(value), types.get(place)
    if is_typed and usual in (None, type(None)):
        usual = types[place] = kind
    if usual is None or value is None:
        return
    if kind is not usual and (is_typed or not _can_cast(value, usual)):
        first = "null" if usual is type(None) else usual.__name__
        yield f"datasets stops, as {place} is {kind.__name__} here, and {first} at the start"
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _type_faults(f"{place}.{key}", inner, types, is_typed=is_typed)
    elif isinstance(value, list):
        for inner in value or [None]:
            yield from _type_faults(f"{place}[]", inner, types, is_typed=is_typed)


def _can_cast(value: Any, kind: type) -> bool:
    with suppress(TypeError, ValueError, OverflowError):
        return kind in (str, bool) or (kind in (int, float) and kind(value) is not None)
    return False
