"""Encode images on all cores, and write their entries. Nothing is ever overwritten."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core import files
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.conversion.entries import BadImageError, Encoder, Picture
from imread_benchmark.layouts.container import Entry
from imread_benchmark.layouts.meta import EMPTY_CLASSES, portable_key

Unit = tuple[str, Sequence[Picture]]


class Written(NamedTuple):
    images: int
    entries: int
    deep_images: int
    """Those of more than 8 bits."""


def write_layout(
    units: Iterable[Unit],
    encoder: Encoder,
    directories: Sequence[Path],
    threads: int,
    progress: Progress,
    on_bad_image: Callable[[BadImageError], None],
) -> Written:
    """Fill a directory for HR, and one for LR. On return all is on the disk."""

    def encode(unit: Unit) -> list[list[Entry]] | BadImageError:
        try:
            return encoder.entries(*unit)
        except BadImageError as error:
            return error

    images = entries = deep = 0
    open_writer = encoder.layout.container.writer
    with ExitStack() as opened:
        writers = [opened.enter_context(open_writer(directory)) for directory in directories]
        for sides in ordered_map(encode, units, threads):
            if isinstance(sides, BadImageError):
                on_bad_image(sides)
            elif sides[0]:
                for write, side in zip(writers, sides, strict=True):
                    write(side)
                images, entries = images + 1, entries + len(sides[0])
                deep += not all(side[0].is_eight_bit for side in sides)
            progress.advance()
    for directory in directories:
        files.sync_filesystem(directory)
    return Written(images, entries, deep)


def keep_empty_classes(directory: Path, folders: list[str], *, is_lmdb: bool) -> None:
    """Without them, every later class would get another number."""
    if is_lmdb:
        lines = "".join(f"{portable_key(folder)}\n" for folder in folders)
        files.write_synced(directory / EMPTY_CLASSES, lines.encode())
        return
    for folder in folders:
        (directory / folder).mkdir(parents=True, exist_ok=True)
