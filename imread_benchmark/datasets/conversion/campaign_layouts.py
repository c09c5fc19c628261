"""Build a workload's layouts for a campaign, and show that each holds its source's pixels."""

import hashlib
import io
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple, NoReturn

import numpy as np

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import printable
from imread_benchmark.datasets.conversion import space
from imread_benchmark.datasets.conversion.crop_error import Original
from imread_benchmark.datasets.conversion.entries import (
    BadImageError,
    Encoder,
    Picture,
    as_bad_image,
)
from imread_benchmark.datasets.conversion.resize import Resize, resized_copy
from imread_benchmark.datasets.conversion.writers import Unit, write_layout
from imread_benchmark.datasets.package import ManifestEntry, Workload
from imread_benchmark.decoders.registry import REFERENCE, load_adapter
from imread_benchmark.formats.format import Array, Header, ImageError
from imread_benchmark.formats.images import IMAGE_SUFFIXES, read_header, read_pixels
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.layout import Layout, Resizing
from imread_benchmark.layouts.pixels import swapped, to_rgb
from imread_benchmark.layouts.reader import Reader, View
from imread_benchmark.layouts.stream_files import open_stream
from imread_benchmark.layouts.streams import Stream
from imread_benchmark.worker.items import checksum
from imread_benchmark.worker.pixels import difference

_COPIES = "copies"
_FAULTY = "the disk may be faulty: try another"


class Side(NamedTuple):
    """An image of a workload, and the checksum of the reference's pixels for it."""

    workload: Workload
    entry: ManifestEntry
    reference_checksum: int

    def picture(self) -> Picture:
        name = self.entry.name
        if PurePosixPath(name).suffix.lower() not in IMAGE_SUFFIXES:
            name += ".png"
        return Picture(name, self.workload.read(self.entry.item_id))


class Check(NamedTuple):
    """What an entry must give when it is read whole."""

    key: str
    height: int
    width: int
    checksums: list[int]
    """HR's, then LR's."""
    are_ordinary: list[bool]
    """Whether the plain file goes to the measured decoder, and not to its format's library.
    False for a resized copy, which no audit has seen."""


class _Compared(NamedTuple):
    """One image, in one layout."""

    checks: list[Check]
    hashes: bytes
    squared_error: float | None = None


@dataclass
class BuiltLayout:
    layout: Layout
    roots: list[Path]
    """HR's, then LR's."""
    entry_count: int = 0
    seconds: float = 0.0
    checks: list[list[Check]] = field(default_factory=list)
    """For each image, its entries'."""
    squared_errors: list[float] = field(default_factory=list)
    """For each image of a resized copy."""
    layout_id: str = ""

    @property
    def bytes_on_disk(self) -> int:
        return sum(512 * path.stat().st_blocks for root in self.roots for path in root.iterdir())


@dataclass
class LayoutBuilder:
    """For one set of images, or of pairs."""

    images: Sequence[Sequence[Side]]
    scale: int
    cores: int
    memory: int
    progress: Progress

    def __post_init__(self) -> None:
        # A package's names are never used as paths.
        stems = (PurePosixPath(sides[0].entry.name).stem for sides in self.images)
        self._keys = [f"{n:06}-{re.sub(r'[^0-9A-Za-z]', '_', s)[:60]}" for n, s in enumerate(stems)]
        self._headers = [[_header(side.picture()) for side in sides] for sides in self.images]

    def build(self, layout: Layout, directory: Path) -> BuiltLayout:
        names = ("hr", "lr")[: len(self.images[0])]
        made = BuiltLayout(layout, [directory / name for name in names])
        needs = space.needs(layout, self._headers, self.scale)
        space.check_space(dict(zip(made.roots, needs, strict=True)), layout, lambda: 1)
        for root in made.roots:
            root.mkdir(parents=True)
        files.sync_filesystem(directory)  # or others' dirty pages would count as conversion
        began, count = time.perf_counter(), len(self.images)
        if layout.resizing:
            made.entry_count = self._write_resized(layout, layout.resizing, made.roots[0])
        else:
            for first in range(min(layout.file_count, count)):
                units = self._units(range(first, count, layout.file_count))
                made.entry_count += self._write(units, layout, made.roots, self.progress)
        made.seconds = time.perf_counter() - began
        shutil.rmtree(directory / _COPIES, ignore_errors=True)
        return made

    def _units(self, numbers: Iterable[int]) -> Iterator[Unit]:
        return ((self._keys[n], [side.picture() for side in self.images[n]]) for n in numbers)

    def _write(
        self, units: Iterable[Unit], layout: Layout, roots: list[Path], progress: Progress
    ) -> int:
        encoder, threads = Encoder(layout, self.scale), self._threads(layout)
        return write_layout(units, encoder, roots, threads, progress, _refuse).entries

    def _write_resized(self, layout: Layout, resizing: Resizing, root: Path) -> int:
        """As a user does: `dataset resize`, and then any other converter on its output."""
        resize = Resize(resizing.shorter_side, resizing.format)

        def resized(unit: Unit) -> Unit:
            key, [picture] = unit
            try:
                with as_bad_image(picture.name):
                    copy = resized_copy(picture.data, resize)
            except BadImageError as error:
                _refuse(error)
            return key, [Picture(key + copy.suffix, copy.data)]

        originals = self._units(range(len(self.images)))
        units = ordered_map(resized, originals, self._threads(Layout(FILES)))
        if layout.container == FILES:
            return self._write(units, layout, [root], self.progress)
        copies = root.with_name(_COPIES)
        self._write(units, Layout(FILES), [copies], self.progress)
        read = ((p.stem, [Picture(p.name, p.read_bytes())]) for p in sorted(copies.iterdir()))
        return self._write(read, layout, [root], Progress())

    def verify(self, layouts: Sequence[BuiltLayout]) -> None:
        """Read every entry back, and compare it with its source. Then give each layout its ID."""
        readers = [
            [made.layout.container.reader(str(root), read_pixels, True) for root in made.roots]
            for made in layouts
        ]
        digests = [hashlib.sha256() for _ in layouts]

        def verify_image(number: int) -> list[_Compared]:
            sources = [self._source(side) for side in self.images[number]]
            original = cache(lambda crop: Original(to_rgb(sources[0], "BGR"), crop))
            return [
                self._compare_copy(resizing, sides[0], number, original(resizing.crop))
                if (resizing := made.layout.resizing)
                else self._compare(made.layout, sides, number, sources)
                for made, sides in zip(layouts, readers, strict=True)
            ]

        try:
            threads = min(self._threads(made.layout) for made in layouts)
            for found in ordered_map(verify_image, range(len(self.images)), threads):
                for made, digest, compared in zip(layouts, digests, found, strict=True):
                    made.checks.append(compared.checks)
                    digest.update(compared.hashes)
                    if compared.squared_error is not None:
                        made.squared_errors.append(compared.squared_error)
                self.progress.advance()
        finally:
            for reader in chain.from_iterable(readers):
                reader.release()
        source = [[side.entry.item_id for side in sides] for sides in self.images]
        for made, digest in zip(layouts, digests, strict=True):
            tiling = made.layout.tiling and asdict(made.layout.tiling)
            form: dict[str, object] = {
                "container": made.layout.container.name,
                "tiling": tiling,
                "scale": self.scale,
            }
            if resizing := made.layout.resizing:
                form["resizing"] = {
                    "shorter_side": resizing.shorter_side,
                    "format": resizing.format,
                }
            if stream := made.layout.container.stream:
                self._check_stream(open_stream(stream, str(made.roots[0])), made.roots[0])
                form["file_count"] = made.layout.file_count
            projection = {"source": source, "recipe": form, "outputs": digest.hexdigest()}
            made.layout_id = make_id("layout", projection)

    def _check_stream(self, stream: Stream, root: Path) -> None:
        """It was compared by key, and is timed in order."""
        images = chain.from_iterable(map(stream.read, stream.spans()))
        found = sorted(hashlib.sha256(image.read()).hexdigest() for image in images)
        if found != sorted(side.entry.item_id for [side] in self.images):
            raise BenchmarkError(f"{root}: does not give each of its source's files once", _FAULTY)

    def _threads(self, layout: Layout) -> int:
        return space.thread_count(layout, self._headers, self.scale, self.cores, self.memory)

    def _source(self, side: Side) -> Array:
        """The converter's pixels, which must themselves be the reference's."""
        picture = side.picture()
        try:
            pixels = Encoder(Layout(FILES)).pixels(picture)
        except BadImageError as error:
            _refuse(error)
        rgb = to_rgb(pixels, "BGR")
        if checksum(rgb) != side.reference_checksum:
            decode = load_adapter(REFERENCE).decoder.open(None)
            if wrong := difference(rgb, decode(picture.data)):
                _refuse(BadImageError(picture.name, f"its format's library {wrong}"))
        return pixels

    def _compare(
        self, layout: Layout, readers: list[Reader], number: int, sources: list[Array]
    ) -> _Compared:
        checks, hashes = [], b""
        ordinary = [header.is_ordinary for header in self._headers[number]]
        for key, box in layout.cuts(self._keys[number], *sources[0].shape[:2]).items():
            checksums = []
            for reader, pixels, scale in zip(readers, sources, (1, self.scale), strict=False):
                expected = pixels[box.shrunk(scale).slices]
                if not _are_equal(reader.view(key), expected):
                    message = f"{reader.where(key)}: does not hold its source's pixels"
                    raise BenchmarkError(message, _FAULTY)
                checksums.append(checksum(to_rgb(expected, "BGR")))
                hashes += hashlib.sha256(reader.stored(key)).digest()
            checks.append(Check(key, box.height, box.width, checksums, ordinary))
        return _Compared(checks, hashes)

    def _compare_copy(
        self, resizing: Resizing, reader: Reader, number: int, original: Original
    ) -> _Compared:
        key, [header] = self._keys[number], self._headers[number]
        view, size = reader.view(key), Resize(resizing.shorter_side).size_of(*header.size)
        if view.pixels.shape[:2] != size:
            raise BenchmarkError(f"{reader.where(key)}: is not its source's smaller copy", _FAULTY)
        rgb = to_rgb(view.pixels, view.order)
        check = Check(key, *size, [checksum(rgb)], [False])
        digest = hashlib.sha256(reader.stored(key)).digest()
        return _Compared([check], digest, original.squared_error(rgb))


def _are_equal(view: View, expected: Array) -> bool:
    stored = swapped(view.pixels) if view.order == "RGB" else view.pixels
    return stored.dtype == expected.dtype and np.array_equal(*np.atleast_3d(stored, expected))


def _header(picture: Picture) -> Header:
    try:
        return read_header(io.BytesIO(picture.data))
    except ImageError as error:
        _refuse(BadImageError(picture.name, error.message))


def _refuse(error: BadImageError) -> NoReturn:
    message = f"{printable(error.name)}: cannot be converted: {error.cause}"
    raise BenchmarkError(message, "take it out of the workload") from error
