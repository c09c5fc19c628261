"""Count what a source holds, from the headers of every file. No pixel is decoded."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import count_text, path_text
from imread_benchmark.datasets.builder import NewItem
from imread_benchmark.datasets.descriptor import ItemDescriptor, header_if_any
from imread_benchmark.datasets.image_stats import Tally
from imread_benchmark.datasets.sharded.source import ShardedSource
from imread_benchmark.datasets.source import Source, UnreadableError
from imread_benchmark.formats.images import (
    MAXIMUM_PIXELS,
    format_by_suffix,
    format_of,
    not_one_picture,
)
from imread_benchmark.layouts.classes import hidden_classes
from imread_benchmark.layouts.splits import split_word

_TINY_EDGE = 16
_ANNOTATIONS, _IMAGES = ("annotations", "annotation", "labels"), ("images", "jpegimages")
_USUAL_SUBSAMPLINGS = (None, "4:2:0", "4:2:2", "4:4:4", "gray")

ODD_KINDS = {
    "damaged-shard": "a shard or Parquet file that cannot be read to its end",
    "unreadable": "cannot be read",
    "empty": "empty",
    "not-an-image": "not an image in a known format",
    "no-frame": "has no usable image header",
    "too-large": f"claims over {MAXIMUM_PIXELS:,} pixels",
    "truncated": "ends too early, so it is probably cut short",
    "not-one-picture": "has several frames, or bands that are not colours",
    "empty-class": "a class's folder with no image, which ImageFolder refuses",
    "hidden-class": (
        "a folder that ImageFolder takes for a class: it raises if there is no image in it, "
        "and otherwise the labels of the classes after it shift by one"
    ),
    "wrong-suffix": "its suffix is another format's",
    "deep": "more than 8 bits a sample",
    "cmyk": "CMYK or YCCK",
    "arithmetic": "arithmetic coding",
    "unusual-subsampling": "an unusual chroma subsampling",
    "exif-rotated": "asks for a rotation or a flip, which some libraries apply",
    "alpha": "has an alpha channel",
    "palette": "has a palette, whose indices may be a mask's classes",
    "grey": "grey",
    "tiny": f"under {_TINY_EDGE} pixels on an edge",
    "trailing-data": "data after the image's end, such as an MPO's other frames",
    "duplicate": "the same bytes as an earlier file",
}
"""The gravest first."""


@dataclass
class Inspection:
    skipped: Counter[str]
    tally: Tally = field(default_factory=Tally)
    odd_files: dict[str, list[str]] = field(default_factory=lambda: {k: [] for k in ODD_KINDS})
    reasons: dict[str, str] = field(default_factory=ODD_KINDS.copy)
    _digests: set[bytes] = field(default_factory=set)

    def add(self, item: NewItem) -> None:
        data, (descriptor, _) = item.data, item.description
        self.tally.add(descriptor, len(data))
        for kind in _odd_kinds(item.name, data, descriptor):
            self.odd_files[kind].append(item.name)
        digest = hashlib.sha256(data).digest()[:16]
        if data and digest in self._digests:
            self.odd_files["duplicate"].append(item.name)
        self._digests.add(digest)


def inspect_source(source: Source, progress: Progress) -> Inspection:
    listed, total, is_estimate = source.stream()
    inspection = Inspection(source.skipped)
    inspection.odd_files["unreadable"] += source.unreadable_folders
    progress.stage(f"reading {count_text(total, 'file', is_estimate)}", total)
    for found in listed:
        try:
            inspection.add(source.read(found))
        except UnreadableError as error:
            inspection.odd_files["unreadable"].append(error.name)
        progress.advance()
    if _has_classes(source):
        hidden = hidden_classes(source.classes, source.folders)
        inspection.odd_files["hidden-class"] += map(path_text, hidden)
        inspection.odd_files["empty-class"] += map(path_text, source.empty_classes)
    if isinstance(source, ShardedSource):
        inspection.reasons["exif-rotated"] = (
            "asks for a rotation or a flip, which Hugging Face's datasets applies "
            f"and {source.container.dataset} does not"
        )
    inspection.odd_files["damaged-shard"] += source.damaged
    return inspection


def _has_classes(source: Source) -> bool:
    """Not where images lie loose, or in splits or beside annotations, as COCO's do."""
    prefix, names = source.classes
    empty = {name.removeprefix(prefix) for name in source.empty_classes}
    filled = [name.lower() for name in names if name not in empty]
    if any(name.lower() in _ANNOTATIONS for name in empty):
        return False
    return not all(name in _IMAGES or split_word(name) for name in filled)


def _odd_kinds(name: str, data: bytes, descriptor: ItemDescriptor) -> Iterator[str]:
    """What is unusual about a file. Decoders disagree on most of these."""
    if (kind := format_of(data)) is None:
        yield "not-an-image" if data else "empty"
        return
    if not (descriptor.pixels and (header := header_if_any(data))):
        yield "no-frame"
        return
    end = kind.end(data) if kind.end else len(data)
    checks = {
        "too-large": descriptor.too_large,
        "truncated": end is None,
        "not-one-picture": not_one_picture(header),
        "wrong-suffix": format_by_suffix(name) not in (kind, None),
        "deep": header.bits > 8,
        "cmyk": header.colour == "cmyk",
        "arithmetic": descriptor.arithmetic,
        "unusual-subsampling": descriptor.subsampling not in _USUAL_SUBSAMPLINGS,
        "exif-rotated": header.orientation != 1,
        "alpha": header.has_alpha,
        "palette": header.colour == "palette" and kind.name != "gif",
        "grey": header.colour == "grey",
        "tiny": min(header.width, header.height) < _TINY_EDGE,
        "trailing-data": end and data[end:].strip(b"\0"),
    }
    yield from (check for check, holds in checks.items() if holds)
