"""WebDataset shards: tars of the files' own bytes, each read from start to end."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from imread_benchmark.formats.format import Decode
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.container import Container, Entry, Write
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.reader import DecodingReader
from imread_benchmark.layouts.shards import (
    CLASS_FIELD,
    CLASS_NAMES,
    ShardSample,
    end_shard,
    walk_shard,
    write_sample,
)
from imread_benchmark.layouts.streams import StoredImage, Stream, files_of

_SHARD_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_CLASS_FIELDS = (CLASS_FIELD, "class", "label")
"""Of a sample, or of its `json`."""


class ShardStream(Stream):
    def __init__(self, roots: Sequence[str], field: str | None = None) -> None:
        self.pieces = files_of(roots, _SHARD_SUFFIXES)
        self._field = field and field.lower().removeprefix(".")

    def read(self, piece: str) -> Iterator[StoredImage]:
        has_images = has_others = False
        try:
            for sample in walk_shard(piece, self._wants):
                if image := self._image_of(sample, f"{piece}: {sample.key}"):
                    has_images = True
                    yield image
                else:
                    has_others = True
        except (LayoutError, MemoryError):
            raise
        except Exception as error:  # tarfile and each decompressor have kinds of their own
            raise LayoutError(f"{piece}: {error}", "write or download that shard again") from error
        if has_others and not has_images:
            field = f" in the field '{self._field}'" if self._field else ""
            raise LayoutError(f"{piece}: has no image{field}", "give field, such as 'left.png'")

    def class_names(self) -> list[str]:
        path = Path(self.pieces[0]).with_name(CLASS_NAMES)
        return list(json.loads(path.read_bytes())) if path.exists() else []

    def _wants(self, field: str, _size: int) -> bool:
        return field in (*_CLASS_FIELDS, "json") or self._is_image(field)

    def _is_image(self, field: str) -> bool:
        """The field "left" is `left.png` or `left.jpg`."""
        has_suffix = f".{field}".endswith(IMAGE_SUFFIXES)
        return field == self._field or (
            has_suffix and self._field in (None, field.rpartition(".")[0])
        )

    def _image_of(self, sample: ShardSample, where: str) -> StoredImage | None:
        """None for a sample that has no image, such as a README."""
        images = [field for field in sample.fields if self._is_image(field)]
        if images[1:]:
            fix = f"choose one, as in field={images[0]!r}"
            raise LayoutError(f"{where}: has the images {' and '.join(images)}", fix)
        if not images:
            return None
        return StoredImage(where, sample.fields[images[0]].data or b"", _class_number(sample))


def _class_number(sample: ShardSample) -> int | None:
    data = {name: field.data for name, field in sample.fields.items()}
    text = next(filter(None, map(data.get, _CLASS_FIELDS)), None)
    with suppress(ValueError, TypeError):
        if text:
            number = int(text.decode("utf-8-sig"))
        else:
            record = dict(json.loads(data.get("json") or b"{}"))
            number = next((record[name] for name in _CLASS_FIELDS if name in record), -1)
        if type(number) is int and number >= 0:
            return number
    return None


class _ShardsByKey(DecodingReader):
    def __init__(self, root: str, decode: Decode, _switch: bool) -> None:
        self.root, self.decode = root, decode
        self._places = {
            sample.key: (path, place)
            for path in ShardStream([root]).pieces
            for sample in walk_shard(path)
            for field, place in sample.fields.items()
            if field != CLASS_FIELD
        }
        self.keys = sorted(self._places)

    def stored(self, key: str) -> bytes:
        path, place = self._places[key]
        with open(path, "rb", buffering=0) as file:
            file.seek(place.offset)
            return file.read(place.size)

    def tree(self) -> tuple[list[str], Collection[str]]:
        return self.keys, ()


@contextmanager
def _one_more_shard(directory: Path) -> Iterator[Write]:
    with (directory / f"{len(os.listdir(directory)):06}.tar").open("xb") as shard:

        def write(entries: list[Entry]) -> None:
            for entry in entries:  # any class costs the same to read
                write_sample(shard, entry.key, {entry.suffix[1:]: entry.data, CLASS_FIELD: b"0"})

        yield write
        end_shard(shard)


SHARDS = Container(
    "shards",
    reader=_ShardsByKey,
    writer=_one_more_shard,
    dataset="ShardDataset",
    stream=ShardStream,
    suffixes=_SHARD_SUFFIXES,
    command=("shards",),
    name_ending="_shards",
    libraries=("webdataset",),
)
