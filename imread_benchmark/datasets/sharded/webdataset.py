"""WebDataset shards as a source of images."""

import io
import json
import os
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.archives import member_name
from imread_benchmark.datasets.sharded.labels import Label, Labels
from imread_benchmark.datasets.sharded.source import (
    ShardedSource,
    StoredImage,
    failing,
    missing_suffix,
)
from imread_benchmark.datasets.source import (
    MAXIMUM_FILE_BYTES,
    READ_ERRORS,
    Found,
    check_size,
)
from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.errors import listed
from imread_benchmark.layouts.shards import (
    CLASS_FIELD,
    CLASS_NAMES,
    Field,
    ShardSample,
    walk_shard,
)

_LABEL_FIELDS = (CLASS_FIELD, "class", "label")
"""Of a sample, or of its `json`."""
_CLASS_LINES = "classnames.txt"
_LARGEST_LABEL_BYTES = 2**20
_LIBRARY_OWNER = "bigdata"
"""Whom the `webdataset` library names as the owner of each member."""
_FIRST_SAMPLES = 8


class ShardSource(ShardedSource):
    LAYOUT = "shards"
    SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

    @classmethod
    def holds_dataset(cls, path: Path, *, is_alone: bool) -> bool:
        """A tar on its own is an archive of a folder, unless it shows that it is a shard."""
        if not is_alone and re.search(r"\d", path.name.rpartition(".t")[0]):
            return any(map(_images_in, islice(walk_shard(str(path)), 4 * _FIRST_SAMPLES)))
        with tarfile.open(path) as archive:
            if (first := archive.next()) and first.uname == _LIBRARY_OWNER:
                return True
        return any(CLASS_FIELD in sample.fields for sample in _first_samples(path))

    def prepare(self, first: str) -> None:
        path = self.root / first
        self.labels = Labels(_class_names(path, self.root))
        samples = _first_samples(path)
        self._usual = next(filter(None, map(_images_in, samples)), [])
        if self.field is None and self._usual[1:]:
            raise self.several_fields(self._usual)
        if self.field and samples and not any(map(self._chosen, samples)):
            fields = {field for sample in samples for field in sample.fields}
            message = f"{self.path}: has no field '{self.field}'"
            raise InputError(message, suggest(self.field, fields))
        self._is_compressed = not first.lower().endswith(".tar")

    def part_count(self, file: str) -> int:
        return 1

    def fetch(self, wanted: list[Found]) -> list[Found]:
        return super().fetch(wanted) if self._is_compressed else wanted

    def stored_images(self, file: str, part: int, skipped: Counter[str]) -> Iterator[StoredImage]:
        path = os.path.join(self.root, file)
        with open(path, "rb") as shard:
            size, is_plain = os.fstat(shard.fileno()).st_size, _is_plain(shard)
            self._is_compressed |= not is_plain

            def wanted(field: str, length: int) -> bool:
                if field in _LABEL_FIELDS or field == "json":
                    return length <= _LARGEST_LABEL_BYTES
                if _is_image(field):
                    is_needed = not is_plain and (not self.field or self._is_named(field))
                else:  # only its bytes can tell its format
                    is_needed = self._is_named(field)
                return is_needed and length <= MAXIMUM_FILE_BYTES

            count = 0
            for number, sample in enumerate(walk_shard(shard, wanted)):
                chosen = self._chosen(sample)
                unused = sample.fields.keys() - {*chosen, *_LABEL_FIELDS}
                skipped.update(path_text(f".{field}") for field in unused)
                if chosen or CLASS_FIELD in sample.fields or _images_in(sample):
                    count += 1
                    yield StoredImage(
                        number, *self._image(path, sample, chosen), count * size / shard.tell()
                    )

    def check_end(self, file: str) -> None:
        with open(self.root / file, "rb") as shard:
            if _is_plain(shard):
                size = shard.seek(-tarfile.BLOCKSIZE, os.SEEK_END)
                if size % tarfile.BLOCKSIZE or any(shard.read()):
                    raise tarfile.ReadError("it is cut short")

    def _is_named(self, field: str) -> bool:
        """`--field left` takes `left.png` and `left.jpg`."""
        wanted = (self.field or "").lower().removeprefix(".")
        return field == wanted or (bool(wanted) and _is_image(field) and _stem(field) == wanted)

    def _chosen(self, sample: ShardSample) -> list[str]:
        if self.field:
            return list(filter(self._is_named, sample.fields))
        images = _images_in(sample)
        return [field for field in images if field in self._usual] or images

    def _image(
        self, path: str, sample: ShardSample, chosen: list[str]
    ) -> tuple[str, str, Label, bytes | Callable[[], bytes]]:
        """Its place, name, label and data."""
        key, label = member_name(sample.key), _label(sample)
        if len(chosen) != 1:
            cause = f"has no {path_text(self.field or 'image')} field"
            if chosen:
                cause = f"has several image fields ({path_text(listed(chosen))}): give --field"
            return key, key, label, failing(f"it {cause}")
        field = sample.fields[chosen[0]]
        place = f"{key}.{chosen[0]}"
        place += missing_suffix(place, field.data)
        data = partial(_read_field, path, field) if field.data is None else field.data
        # Without the field's name, it matches its partner in another dataset.
        name = f"{key}.{place.rpartition('.')[2]}" if self.field else place
        return place, name, label, data


def _first_samples(path: Path) -> list[ShardSample]:
    samples = []
    with suppress(*READ_ERRORS):  # the damage is named when the shard is read
        for sample in islice(walk_shard(str(path)), _FIRST_SAMPLES):
            samples.append(sample)
    return samples


@cache
def _is_image(field: str) -> bool:
    return f".{field}".endswith(IMAGE_SUFFIXES)


def _images_in(sample: ShardSample) -> list[str]:
    return list(filter(_is_image, sample.fields))


def _stem(field: str) -> str:
    return field.rpartition(".")[0]


def _is_plain(shard: io.BufferedReader) -> bool:
    """By its contents, as a shard named .tar may be compressed."""
    try:
        tarfile.TarInfo.frombuf(shard.peek()[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def _read_field(path: str, field: Field) -> bytes:
    with open(path, "rb", buffering=0) as shard:
        return os.pread(shard.fileno(), check_size(field.size), field.offset)


def _label(sample: ShardSample) -> Label:
    data = {name: field.data for name, field in sample.fields.items()}
    for name in _LABEL_FIELDS:
        if text := (data.get(name) or b"").decode("utf-8-sig", "replace").strip():
            return int(text) if re.fullmatch(r"-?\d{1,18}", text, re.ASCII) else text
    with suppress(ValueError, RecursionError):
        record = json.loads(data.get("json") or b"{}")
        labels = map(record.get, _LABEL_FIELDS) if isinstance(record, dict) else ()
        return next((label for label in labels if type(label) in (int, str)), None)
    return None


def _class_names(shard: Path, root: Path) -> list[str]:
    """From beside the shard, or from the dataset's folder."""
    for folder in (shard.parent, root):
        with suppress(OSError, ValueError):
            names = json.loads((folder / CLASS_NAMES).read_bytes())
            if isinstance(names, list) and all(isinstance(name, str) for name in names):
                return list(map(path_text, names))
        with suppress(OSError, ValueError):
            return (folder / _CLASS_LINES).read_text("utf-8-sig").strip().splitlines()
    return []
