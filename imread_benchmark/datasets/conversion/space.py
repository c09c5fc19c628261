"""Check, before a conversion, that it will fit."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import size_text
from imread_benchmark.datasets.conversion.entries import BadImageError
from imread_benchmark.formats.format import Header
from imread_benchmark.layouts.layout import Layout

_PAGE = 4096
"""An entry is rounded up to a block or a page, and has a header or a line."""
_PILOT_IMAGES, _PILOT_MARGIN = 16, 1.15
_COPIES_IN_FLIGHT = 3
"""Of an image's entries: as they are made, as they wait, and as they are written."""

T = TypeVar("T")


@dataclass(frozen=True)
class Need:
    """Of one side: HR or LR."""

    raw_bytes: int
    entries: int

    def bytes_at(self, share_of_raw: float) -> int:
        return int(self.raw_bytes * share_of_raw) + _PAGE * self.entries


def needs(layout: Layout, units: Sequence[Sequence[Header]], scale: int) -> list[Need]:
    sizes, entries = [0] * len(units[0]), 0
    for headers in units:
        count, pixels = layout.extent(*headers[0].size)
        entries += count
        for side, header in enumerate(headers):
            sizes[side] += pixels * header.pixel_bytes // (scale**2 if side else 1)
    return [Need(size, entries) for size in sizes]


def thread_count(
    layout: Layout, units: Sequence[Sequence[Header]], scale: int, cores: int, memory: int
) -> int:
    """As many as there are cores, unless the largest image's entries would not fit that often."""
    largest = max(units, key=lambda sides: sides[0].raw_bytes)
    entries = sum(need.bytes_at(1) for need in needs(layout, [largest], scale))
    if entries > memory:
        message = f"one image would give {size_text(entries)}, and {size_text(memory)} may be used"
        raise InputError(message, "give a larger step between tiles, or allow more memory")
    return max(1, min(cores, memory // (_COPIES_IN_FLIGHT * entries + largest[0].raw_bytes)))


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(existing_parent(path)).free


def existing_parent(path: Path) -> Path:
    return next(filter(Path.exists, (path.absolute(), *path.absolute().parents)))


def encoded_share(units: Sequence[T], sizes: Callable[[T], tuple[int, int]]) -> float:
    """The share of their raw size that a few take. `sizes` gives one's encoded and raw size."""
    pairs = []
    for unit in units[:: max(1, len(units) // _PILOT_IMAGES)]:
        with suppress(BadImageError):  # the conversion itself reports it
            pairs.append(sizes(unit))
    return sum(size for size, _ in pairs) / sum(raw for _, raw in pairs) if pairs else 1


def check_space(wanted: Mapping[Path, Need], layout: Layout, pilot: Callable[[], float]) -> None:
    """`pilot` encodes a few images for their share of the raw size, if the raw size will not do."""
    by_disk: dict[int, list[Path]] = {}
    for path in wanted:
        by_disk.setdefault(existing_parent(path).stat().st_dev, []).append(path)
    for paths in by_disk.values():
        here, free = [wanted[path] for path in paths], free_bytes(paths[0])
        size = sum(need.bytes_at(1) for need in here)
        if size > free and not layout.container.pre_decoded:
            share = _PILOT_MARGIN * pilot()
            size = sum(need.bytes_at(share) for need in here)
        fix = "free some space, or write to another disk"
        if size > free:
            message = f"needs about {size_text(size)}, and its disk has {size_text(free)} free"
            raise InputError(f"{paths[0]}: {message}", fix)
        status, count = os.statvfs(existing_parent(paths[0])), sum(need.entries for need in here)
        if status.f_files and status.f_favail < count and not layout.container.is_lmdb:
            message = f"needs {count:,} files, and its disk has {status.f_favail:,} inodes free"
            raise InputError(f"{paths[0]}: {message}", f"{fix}, or write an LMDB")
