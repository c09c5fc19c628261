"""Build a workload's layouts for a campaign, and show that each holds its source's pixels."""

import hashlib
import io
import re
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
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
from imread_benchmark.datasets.conversion.entries import BadImageError, Encoder, Picture
from imread_benchmark.datasets.conversion.writers import write_layout
from imread_benchmark.datasets.package import ManifestEntry, Workload
from imread_benchmark.decoders.registry import REFERENCE, load_adapter
from imread_benchmark.formats.format import Array, Header, ImageError
from imread_benchmark.formats.images import IMAGE_SUFFIXES, read_header, read_pixels
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.layouts.pixels import swapped, to_rgb
from imread_benchmark.layouts.reader import Reader, View
from imread_benchmark.worker.items import checksum
from imread_benchmark.worker.pixels import difference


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
    """Whether the plain file goes to the measured decoder, and not to its format's library."""


@dataclass
class BuiltLayout:
    layout: Layout
    roots: list[Path]
    """HR's, then LR's."""
    entry_count: int = 0
    seconds: float = 0.0
    checks: list[list[Check]] = field(default_factory=list)
    """For each image, its entries'."""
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
        pictures = ([side.picture() for side in sides] for sides in self.images)
        units = zip(self._keys, pictures, strict=True)
        encoder, began = Encoder(layout, self.scale), time.perf_counter()
        written = write_layout(
            units, encoder, made.roots, self._threads(layout), self.progress, _refuse
        )
        made.entry_count, made.seconds = written.entries, time.perf_counter() - began
        return made

    def verify(self, layouts: Sequence[BuiltLayout]) -> None:
        """Read every entry back, and compare it with its source. Then give each layout its ID."""
        readers = [
            [made.layout.container.reader(str(root), read_pixels, True) for root in made.roots]
            for made in layouts
        ]
        digests = [hashlib.sha256() for _ in layouts]

        def verify_image(number: int) -> list[tuple[list[Check], bytes]]:
            sources = [self._source(side) for side in self.images[number]]
            return [
                self._compare(made.layout, sides, number, sources)
                for made, sides in zip(layouts, readers, strict=True)
            ]

        try:
            threads = min(self._threads(made.layout) for made in layouts)
            for found in ordered_map(verify_image, range(len(self.images)), threads):
                for made, digest, (checks, hashes) in zip(layouts, digests, found, strict=True):
                    made.checks.append(checks)
                    digest.update(hashes)
                self.progress.advance()
        finally:
            for reader in chain.from_iterable(readers):
                reader.release()
        source = [[side.entry.item_id for side in sides] for sides in self.images]
        for made, digest in zip(layouts, digests, strict=True):
            tiling = made.layout.tiling and asdict(made.layout.tiling)
            form = {"container": made.layout.container.name, "tiling": tiling, "scale": self.scale}
            projection = {"source": source, "recipe": form, "outputs": digest.hexdigest()}
            made.layout_id = make_id("layout", projection)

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
    ) -> tuple[list[Check], bytes]:
        checks, hashes = [], b""
        ordinary = [header.is_ordinary for header in self._headers[number]]
        for key, box in layout.cuts(self._keys[number], *sources[0].shape[:2]).items():
            checksums = []
            for reader, pixels, scale in zip(readers, sources, (1, self.scale), strict=False):
                expected = pixels[box.shrunk(scale).slices]
                if not _are_equal(reader.view(key), expected):
                    message = f"{reader.where(key)}: does not hold its source's pixels"
                    raise BenchmarkError(message, "the disk may be faulty: try another")
                checksums.append(checksum(to_rgb(expected, "BGR")))
                hashes += hashlib.sha256(reader.stored(key)).digest()
            checks.append(Check(key, box.height, box.width, checksums, ordinary))
        return checks, hashes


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
