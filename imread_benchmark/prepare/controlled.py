"""Build the ablation: the same lossless sources as JPEGs, at every long edge and quality."""

import io
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import PIL
from PIL import Image

from imread_benchmark.core import files
from imread_benchmark.core.errors import CombinedInputError, InputError
from imread_benchmark.core.ids import hash_bytes
from imread_benchmark.core.parallel import ordered_map
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural, printable
from imread_benchmark.datasets.builder import NewItem, build_package, check_byte_limit
from imread_benchmark.datasets.package import Package
from imread_benchmark.datasets.source import Found, Source, UnreadableError
from imread_benchmark.datasets.variant import DESIGN, Variant
from imread_benchmark.decoders.pillow import pillow_codec
from imread_benchmark.formats.format import ImageError
from imread_benchmark.prepare import lossless

MAXIMUM_WORKLOADS = 400
_BYTES_PER_PIXEL = 24
"""At an encoder's peak: the file, the stored image, its RGBA and RGB copies, the resized one."""
_LISTED = 20


@dataclass(frozen=True)
class ControlledSettings:
    long_edges: list[int]
    qualities: list[int]
    include_native: bool
    subsampling: str
    seed: int
    byte_limit: int
    credit: dict[str, str]
    """The source's name, release, licence and address."""

    @property
    def cells(self) -> list[Variant]:
        edges = [*sorted(set(self.long_edges)), *([None] if self.include_native else [])]
        return [Variant(edge, quality) for edge in edges for quality in sorted(set(self.qualities))]


class _Checked(NamedTuple):
    name: str
    sha256: str
    pixels: int


def build_controlled(
    source: Source,
    settings: ControlledSettings,
    output_root: Path,
    progress: Progress,
    cores: int,
    memory: int,
) -> Package:
    if len(settings.cells) > MAXIMUM_WORKLOADS:
        message = f"{len(settings.cells):,} workloads are over the limit of {MAXIMUM_WORKLOADS}"
        raise InputError(message, "give fewer --long-edge and --quality values")
    ranked = source.fetch(source.ranked(settings.seed))
    sources = _check_headers(source, ranked, max(settings.long_edges, default=0), progress)
    at_once = max(1, min(cores, memory // (_BYTES_PER_PIXEL * max(s.pixels for s in sources) + 1)))
    # Each source is decoded once, and a package is written workload by workload: so via the disk.
    with files.staging(output_root) as spool:
        progress.stage(f"encoding {plural(len(settings.cells), 'version')} of each", len(ranked))
        items = (_unchanged(source, *pair) for pair in zip(ranked, sources, strict=True))
        _encode_all(source, items, settings, spool, at_once, progress)
        progress.stage("packaging", len(sources) * len(settings.cells))
        workloads = {c.workload_id: _items(c, sources, spool, progress) for c in settings.cells}
        return build_package("controlled", workloads, output_root, _provenance(settings, sources))


def _check_headers(
    source: Source, ranked: list[Found], longest: int, progress: Progress
) -> list[_Checked]:
    progress.stage(f"checking {plural(len(ranked), 'source')}", len(ranked))
    checked, refused = [], list[InputError]()
    for found in ranked:
        with _noting_refusal(source, path_text(found.name), refused):
            item = source.read(found)
            descriptor, _ = item.description
            lossless.check_header(descriptor, longest)
            checked.append(_Checked(item.name, hash_bytes(item.data), descriptor.pixels))
        progress.advance()
    _refuse(source, refused)
    return checked


def _unchanged(source: Source, found: Found, checked: _Checked) -> NewItem:
    item = source.read(found)
    if hash_bytes(item.data) != checked.sha256:
        message = f"{source.path / printable(item.name)}: changed while the package was built"
        raise InputError(message, "build it again once the folder is at rest")
    return item


def _encode_all(
    source: Source,
    items: Iterable[NewItem],
    settings: ControlledSettings,
    spool: Path,
    at_once: int,
    progress: Progress,
) -> None:
    """After one source is refused the rest are only decoded, so that all are named at once."""
    refused: list[InputError] = []
    sizes = dict.fromkeys(settings.cells, 0)

    def encode(numbered: tuple[int, NewItem]) -> dict[Variant, int]:
        number, item = numbered
        written = {}
        with _noting_refusal(source, item.name, refused):
            image = lossless.decode(item.data)
            for cell, data in () if refused else _versions(image, settings):
                written[cell] = (spool / f"{cell.workload_id}-{number}").write_bytes(data)
        return written

    for written in ordered_map(encode, enumerate(items), at_once):
        for cell, size in written.items():
            sizes[cell] += size
            shrink = "use fewer sources, or --no-native"
            check_byte_limit(cell.workload_id, sizes[cell], settings.byte_limit, shrink)
        progress.advance()
    _refuse(source, refused)


def _versions(image: Image.Image, settings: ControlledSettings) -> Iterator[tuple[Variant, bytes]]:
    resized, edge = image, None
    for cell in settings.cells:
        if cell.long_edge != edge:  # always from the source, never from another size
            edge = cell.long_edge
            resized = image.resize(_fitted(image.size, edge), Image.Resampling.LANCZOS)
        stream = io.BytesIO()
        options = {"quality": cell.quality, "subsampling": settings.subsampling}
        resized.save(stream, "JPEG", **options, optimize=False, progressive=False)
        yield cell, stream.getvalue()


def _fitted(size: tuple[int, int], long_edge: int | None) -> tuple[int, int]:
    """The short edge is rounded half up, in whole numbers."""
    longest = max(size)
    width, height = (
        max(1, (2 * side * (long_edge or longest) + longest) // (2 * longest)) for side in size
    )
    return width, height


def _items(
    cell: Variant, sources: list[_Checked], spool: Path, progress: Progress
) -> Iterator[NewItem]:
    for number, source in enumerate(sources):
        path = spool / f"{cell.workload_id}-{number}"
        yield NewItem(posixpath.splitext(source.name)[0] + ".jpg", None, path.read_bytes())
        path.unlink()
        progress.advance()


def _provenance(settings: ControlledSettings, sources: list[_Checked]) -> dict[str, str]:
    return {
        **{key: path_text(value) for key, value in settings.credit.items()},
        "design": DESIGN,
        "seed": str(settings.seed),
        "resampling": "lanczos",
        "subsampling": settings.subsampling,
        "encoding": "baseline, not optimised, metadata stripped",
        "encoder": f"Pillow {PIL.__version__}",
        "encoder_codec": pillow_codec(),
        **{f"sha256 of {source.name}": source.sha256 for source in sources},
    }


@contextmanager
def _noting_refusal(source: Source, name: str, refused: list[InputError]) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        refused.append(InputError(error.message, error.fix))
    except ImageError as error:
        message = f"{source.path / printable(name)}: {error.message}"
        refused.append(InputError(message, error.fix or lossless.MOVE_IT))


def _refuse(source: Source, errors: list[InputError]) -> None:
    shown = sorted(errors, key=str)[:_LISTED]
    if more := len(errors) - len(shown):
        shown.append(InputError(f"{source.path}: and {more:,} more sources"))
    if shown:
        raise CombinedInputError(shown)
