"""`dataset shards`: write a source's files, shuffled and unchanged, as WebDataset shards."""

import math
import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core import files
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.conversion import space
from imread_benchmark.datasets.conversion.entries import BadImageError, Picture, as_bad_image
from imread_benchmark.datasets.conversion.headers import picture_of
from imread_benchmark.datasets.conversion.origins import Member
from imread_benchmark.datasets.sharded.source import ShardedSource, UniqueNames
from imread_benchmark.datasets.source import Source
from imread_benchmark.formats.images import check_pixels, format_by_suffix, format_of
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.layouts.shard_info import write_shard_info
from imread_benchmark.layouts.shards import (
    CLASS_FIELD,
    end_shard,
    sample_key,
    write_sample,
)
from imread_benchmark.layouts.splits import split_word
from imread_benchmark.prepare.converter import Converter, committed

_USUAL_WORKERS = 16
"""The count is a multiple of this, so that 2, 4, 8 or 16 workers each get as many shards."""
_SHARD_BYTES = 512 * 2**20
_SAMPLE_OVERHEAD = 2048
"""Two headers, the class's block, and the image's padding."""
_MOST_SPLITS = 5


class WrittenShards(NamedTuple):
    pattern: Path
    shard_count: int
    item_count: int
    class_count: int
    fields: dict[str, int]
    """How many samples have each image field."""


@dataclass
class ShardConversion(Converter):
    source: Source
    output: Path
    seed: int
    shard_count: int | None
    _fields: Counter[str] = field(default_factory=Counter)
    _written: list[str] = field(default_factory=list)

    def run(self, threads: int) -> WrittenShards:
        if isinstance(self.source, ShardedSource) and self.source.may_number_otherwise():
            message = (
                f"{self.source.path}: its labels are text, which other files would number otherwise"
            )
            raise InputError(message, "give the folder of all files, and choose with --split")
        shuffled = self.source.fetch(self.source.ranked(self.seed))
        classes = self.source.classes
        has_classes = any(classes.of(found.name) for found in shuffled)
        numbers = {name: number for number, name in enumerate(classes.names) if has_classes}
        members = [Member(self.source, found) for found in shuffled]
        members, size = self._choose(members, threads, has_classes=has_classes)
        count = self._count(len(members), size)
        space.check_space({self.output: space.Need(size, count)}, Layout(FILES), lambda: 1)
        self.progress.stage(f"writing {plural(len(members), 'image')}", len(members))
        with committed([self.output]) as (staged,):
            samples, counts = self._samples(members, numbers), Counter[Path]()
            for number in range(count):
                share = len(range(number, len(members), count))
                with (path := staged / f"shard-{number:06}.tar").open("xb") as shard:
                    for key, fields in islice(samples, share):
                        write_sample(shard, key, fields)
                        counts[path] += 1
                    end_shard(shard)
            self._check_any_written(len(self._written))
            names = list(map(path_text, self.source.class_names)) if has_classes else []
            write_shard_info(staged, names, counts)
            files.sync_filesystem(staged)
        self._warn(has_classes=has_classes)
        pattern = self.output / f"shard-{{000000..{count - 1:06}}}.tar"
        return WrittenShards(pattern, count, len(self._written), len(numbers), dict(self._fields))

    def _choose(
        self, members: list[Member], threads: int, *, has_classes: bool
    ) -> tuple[list[Member], int]:
        """The images that can be written, and their size in a shard. Others are refused at once."""

        def size_of(member: Member, picture: Picture) -> int:
            with as_bad_image(member.name):
                check_pixels(picture.data)
            if has_classes and not self.source.classes.of(member.found.name):
                raise BadImageError(member.name, "has no class, and other images have one")
            return len(picture.data) + _SAMPLE_OVERHEAD

        self.progress.stage(f"checking {plural(len(members), 'image')}", len(members))
        usable = list(self._each(members, picture_of, size_of, threads, self._note))
        self.skipped.sort()
        self._refuse_or_skip(len(usable), self.source)
        return [member for member, _ in usable], sum(size for _, size in usable)

    def _count(self, images: int, size: int) -> int:
        if self.shard_count is None:
            return min(images, _USUAL_WORKERS * math.ceil(size / _SHARD_BYTES / _USUAL_WORKERS))
        if self.shard_count > images:
            message = f"--shards {self.shard_count}: more than the {plural(images, 'image')}"
            raise InputError(message, "give fewer, so that no shard is empty")
        return self.shard_count

    def _samples(
        self, members: list[Member], numbers: dict[str, int]
    ) -> Iterator[tuple[str, dict[str, bytes]]]:
        classes, keys = self.source.classes, self._keys(members)
        for member, picture in self._read(members, picture_of, self._on_bad_image):
            self.progress.advance()
            name = member.found.name
            # Readers ask for a field by its name, so .JPEG and .jpg must be one.
            kind = format_by_suffix(name) or format_of(picture.data)
            assert kind
            image_field = kind.suffixes[0][1:]
            fields = {image_field: picture.data}
            if folder := classes.of(name):
                fields[CLASS_FIELD] = b"%d" % numbers[folder]
            self._fields[image_field] += 1
            self._written.append(name)
            yield keys[name], fields

    def _keys(self, members: list[Member]) -> dict[str, str]:
        """By name. A reader would take a dot for the key's end, and equal keys for one sample."""
        unique, keys = UniqueNames(), {}
        for name in sorted(member.found.name for member in members):
            stem = posixpath.splitext(name)[0] if format_by_suffix(name) else name
            stem = stem.removeprefix(self.source.classes.prefix)
            keys[name] = unique.take(sample_key(stem))
            if keys[name] != stem:
                self.renamed[path_text(name)] = path_text(keys[name])
        return keys

    def _warn(self, *, has_classes: bool) -> None:
        self.warnings += self.source.skipped_notes()
        if not has_classes:
            self.warnings.append(f"the images have no classes, so no sample has {CLASS_FIELD}")
        elif len(names := self.source.class_names) <= _MOST_SPLITS:
            for name in [path_text(name) for name in names if split_word(name)][:1]:
                fix = "If it is a split, give its folder."
                self.warnings.append(f"{name} is taken for a class. {fix}")
        if len(self._fields) > 1:
            either = ";".join(sorted(self._fields))
            self.warnings.append(
                f"the images have several formats: ask webdataset for '{either}'. "
                "Hugging Face's load_dataset cannot read such shards."
            )
        empty = self.source.classes_without(self._written)
        self._warn_of_changes(empty, "keys must differ and hold no dot, so")
