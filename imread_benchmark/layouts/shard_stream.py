"""Read the images and labels of WebDataset shards."""

import io
import json
import os
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from imread_benchmark.formats.images import IMAGE_SUFFIXES
from imread_benchmark.layouts.errors import listed
from imread_benchmark.layouts.listing import MAXIMUM_FILE_BYTES, member_name
from imread_benchmark.layouts.shard_info import ShardInfo, read_shard_info
from imread_benchmark.layouts.shards import CLASS_FIELD, ShardSample, walk_shard
from imread_benchmark.layouts.streams import (
    TRIED_FILES,
    Extent,
    Label,
    StoredImage,
    Stream,
    missing_suffix,
)

_LABEL_FIELDS = (CLASS_FIELD, "class", "label")
"""Of a sample, or of its `json`."""
_LARGEST_LABEL_BYTES = 2**20
_FIRST_SAMPLES = 8


class ShardStream(Stream):
    """A shard has one part."""

    SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

    def _prepare(self) -> None:
        self._infos: dict[str, ShardInfo] = {}
        self._named = (self.field or "").lower().removeprefix(".")
        for path in self.paths[:TRIED_FILES]:
            if any(map(images_in, samples := first_samples(path))) or (samples and self.field):
                self.first = path
                break
        self._usual = next(filter(None, map(images_in, samples)), [])
        if self.field is None and self._usual[1:]:
            raise self._several_fields(self._usual)
        if self.field and samples and not any(map(self._chosen, samples)):
            raise self._no_such_field({field for sample in samples for field in sample.fields})
        self.has_text_labels = any(isinstance(_label_of(sample), str) for sample in samples)
        self.is_seekable = self.first.lower().endswith(".tar")

    def names_in(self, path: str) -> list[str]:
        """From beside the shard, or from the dataset's folder."""
        return self._info(os.path.dirname(path)).classes or self._info(self.root).classes

    def part_count(self, path: str) -> int:
        return 1

    def image_count(self, path: str, part: int) -> int:
        return self._recorded_count(path) or sum(1 for _ in self.labels(path))

    def labels(self, path: str) -> Iterator[Label]:
        return (image.label for image in self.images(path, 0, Counter()))

    def images(
        self, path: str, part: int, skipped: Counter[str], read_from: float = float("inf")
    ) -> Iterator[StoredImage]:
        count = 0
        with open(path, "rb") as shard:
            size, is_plain = os.fstat(shard.fileno()).st_size, _is_plain_tar(shard)
            self.is_seekable &= is_plain

            def wanted(field: str, length: int) -> bool:
                if _is_label(field, length):
                    return True
                if not (self._is_named(field) if self.field else _is_image_field(field)):
                    return False
                # Only its bytes can tell the format of a field that has no suffix.
                can_wait = is_plain and _is_image_field(field)
                return count >= read_from or (not can_wait and length <= MAXIMUM_FILE_BYTES)

            for number, sample in enumerate(walk_shard(shard, wanted)):
                chosen, label = self._chosen(sample), _label_of(sample)
                for field in sample.fields.keys() - {*chosen, *_LABEL_FIELDS}:
                    skipped[f".{field}"] += 1
                if chosen or label is not None or CLASS_FIELD in sample.fields or images_in(sample):
                    count += 1
                    key, total = member_name(sample.key), count * size / shard.tell()
                    image = StoredImage(path, number, key, key, label, b"", total)
                    yield self._with_data(image, sample, chosen)
        if count < (recorded := self._recorded_count(path)):
            raise tarfile.ReadError(f"it ends after {count:,} of its {recorded:,} samples")

    def check_end(self, path: str) -> None:
        with open(path, "rb") as shard:
            if _is_plain_tar(shard):
                size = shard.seek(-tarfile.BLOCKSIZE, os.SEEK_END)
                if size % tarfile.BLOCKSIZE or any(shard.read()):
                    raise tarfile.ReadError("it is cut short")

    def _info(self, folder: str) -> ShardInfo:
        if folder not in self._infos:
            self._infos[folder] = read_shard_info(folder)
        return self._infos[folder]

    def _recorded_count(self, path: str) -> int:
        """0 unless we wrote the shard, and it still has that size."""
        folder, name = os.path.split(path)
        return self._info(folder).counts.get((name, os.path.getsize(path)), 0)

    def _is_named(self, field: str) -> bool:
        """The field `left` takes `left.png` and `left.jpg`."""
        stem = field.rpartition(".")[0] if _is_image_field(field) else field
        return self._named in (field, stem)

    def _chosen(self, sample: ShardSample) -> list[str]:
        if self.field:
            return list(filter(self._is_named, sample.fields))
        images = images_in(sample)
        return [field for field in images if field in self._usual] or images

    def _with_data(self, image: StoredImage, sample: ShardSample, chosen: list[str]) -> StoredImage:
        if not chosen:
            return image._replace(fault=f"it has no {self.field or 'image'} field")
        if chosen[1:]:
            return image._replace(fault=f"it has several image fields ({listed(chosen)}): name one")
        offset, size, data = sample.fields[chosen[0]]
        place = f"{image.place}.{chosen[0]}"
        place += missing_suffix(place, data)
        # Without the field's name, it matches its partner in another dataset.
        name = f"{image.name}.{place.rpartition('.')[2]}" if self.field else place
        stored = Extent(image.path, offset, size) if data is None else data
        return image._replace(place=place, name=name, data=stored)


def first_samples(path: str, count: int = _FIRST_SAMPLES) -> list[ShardSample]:
    samples = []
    with suppress(Exception):  # the damage is named when the shard is read
        for sample in islice(walk_shard(path, _is_label), count):
            samples.append(sample)
    return samples


def images_in(sample: ShardSample) -> list[str]:
    return list(filter(_is_image_field, sample.fields))


@cache
def _is_image_field(field: str) -> bool:
    return f".{field}".endswith(IMAGE_SUFFIXES)


def _is_label(field: str, length: int) -> bool:
    return (field in _LABEL_FIELDS or field == "json") and length <= _LARGEST_LABEL_BYTES


def _is_plain_tar(shard: io.BufferedReader) -> bool:
    """By its contents, as a shard named .tar may be compressed."""
    try:
        tarfile.TarInfo.frombuf(shard.peek()[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def _label_of(sample: ShardSample) -> Label:
    data = {name: field.data for name, field in sample.fields.items()}
    for name in _LABEL_FIELDS:
        if text := (data.get(name) or b"").decode("utf-8-sig", "replace").strip():
            return int(text) if re.fullmatch(r"-?\d{1,18}", text, re.ASCII) else text
    with suppress(ValueError, RecursionError):
        record = json.loads(data.get("json") or b"{}")
        labels = map(record.get, _LABEL_FIELDS) if isinstance(record, dict) else ()
        return next((label for label in labels if type(label) in (int, str)), None)
    return None
