"""`dataset tiles`, `npy` and `lmdb`: survey the images, check the space, write, then commit."""

import posixpath
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.conversion import space
from imread_benchmark.datasets.conversion.entries import Encoder, Picture
from imread_benchmark.datasets.conversion.headers import (
    header_of,
    pair_mismatch,
    picture_of,
    turned_pairs,
)
from imread_benchmark.datasets.conversion.origins import (
    Member,
    Origin,
    Problem,
    refusal,
    usual_scale,
)
from imread_benchmark.datasets.conversion.writers import (
    Written,
    keep_empty_classes,
    write_layout,
)
from imread_benchmark.formats.format import Header
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.layouts.listing import NPY_SUFFIXES
from imread_benchmark.layouts.meta import portable_key
from imread_benchmark.layouts.pairs import nearest_scale
from imread_benchmark.prepare.converter import Converter, committed


@dataclass
class Conversion(Converter):
    origin: Origin
    layout: Layout
    outputs: list[Path]
    scale: int | None
    npy_order: str | None = None
    palette_indices: bool = False
    _units: dict[str, tuple[Member, ...]] = field(default_factory=dict)
    _headers: dict[str, list[Header]] = field(default_factory=dict)
    """Of the units that can be converted."""

    def run(self, cores: int, memory: int) -> Written:
        self.warnings += self.origin.notes
        self._choose()
        encoder = Encoder(
            self.layout, self.scale or 1, self.npy_order or "BGR", self.palette_indices
        )
        every = list(self._headers.values())
        threads = space.thread_count(self.layout, every, encoder.scale, cores, memory)
        needs = space.needs(self.layout, every, encoder.scale)
        wanted = dict(zip(self.outputs, needs, strict=True))
        sizes = partial(self._sizes, encoder)
        space.check_space(
            wanted, self.layout, partial(space.encoded_share, list(self._units), sizes)
        )
        self.progress.stage(f"converting {plural(len(every), 'image')}", len(every))
        with committed(self.outputs) as staged:
            units = self._read(self._units, self._pictures, self._on_bad_image)
            written = write_layout(
                units, encoder, staged, threads, self.progress, self._on_bad_image
            )
            self._check_any_written(written.entries)
            empty = self._keep_classes(staged)
        self._warn_of_output(written)
        self._warn_of_sources()
        why = "keys must differ"
        if self.layout.container.is_lmdb:
            why += ", and traiNNer and BasicSR take no dot, space or non-ASCII in one"
        self._warn_of_changes(empty, f"{why}, so these have new names:")
        return written

    def _choose(self) -> None:
        """Keep what can be converted. All that cannot is refused at once."""
        units = self.origin.fetched(list(self.origin.units))
        self.skipped += self.origin.problems
        surveyed = self._survey(list(units), lambda key: list(map(header_of, units[key])))
        self._headers = headers = dict(surveyed)
        if self.outputs[1:]:
            self.scale = self.scale or usual_scale(
                [nearest_scale(hr.size, lr.size) for hr, lr in headers.values()]
            )
            self._check_tiling(self.scale)
            for key, (hr, lr) in list(headers.items()):
                if cause := pair_mismatch(hr, lr, self.scale):
                    self.skipped.append(Problem(units[key][0].name, cause))
                    del headers[key]
        self._refuse_or_skip(len(headers), *self.origin.sources)
        small = [key for key, (hr, *_) in headers.items() if not self.layout.extent(*hr.size)[0]]
        for key in small:
            height, width = headers.pop(key)[0].size
            cause = f"{width}x{height} is smaller than the tile"
            self.skipped.append(Problem(units[key][0].name, cause))
        if not headers:
            fix = "give a smaller --size, or keep such images with --keep-small"
            raise refusal(self.skipped, fix)
        self._units = {key: units[key] for key in headers}

    def _check_tiling(self, scale: int) -> None:
        if (tiling := self.layout.tiling) and (tiling.size % scale or tiling.step % scale):
            message = f"--size {tiling.size} and --step {tiling.step} cannot be cut from LR"
            raise InputError(message, f"give multiples of the scale, {scale}")

    def _pictures(self, key: str) -> list[Picture]:
        return [picture_of(member) for member in self._units[key]]

    def _sizes(self, encoder: Encoder, key: str) -> tuple[int, int]:
        entries = chain.from_iterable(encoder.entries(key, self._pictures(key)))
        needs = space.needs(self.layout, [self._headers[key]], encoder.scale)
        return sum(len(entry.data) for entry in entries), sum(need.raw_bytes for need in needs)

    def _keep_classes(self, staged: list[Path]) -> list[str]:
        """Returns the classes that have no image."""
        skipped = {problem.name for problem in self.skipped}
        kept = (k for k, sides in self._units.items() if skipped.isdisjoint(m.name for m in sides))
        if empty := self.origin.sources[0].classes_without(kept):
            for directory in staged:
                keep_empty_classes(directory, empty, is_lmdb=self.layout.container.is_lmdb)
        return empty

    def _warn_of_sources(self) -> None:
        units, headers = self._units, self._headers
        every = [pair for key in units for pair in zip(units[key], headers[key], strict=True)]
        palettes = [member.name for member, header in every if header.colour == "palette"]
        if palettes and not self.palette_indices:
            self.warnings.append(
                f"a palette becomes colours in {plural(len(palettes), 'image')}, such as "
                f"{palettes[0]}. To keep a mask's class numbers, give --palette-indices."
            )
        guessed = sum(
            member.found.name.lower().endswith(NPY_SUFFIXES)
            for member, header in every
            if header.colour != "grey" and not member.is_in_lmdb
        )
        if guessed and not self.npy_order:
            self.warnings.append(
                f"{plural(guessed, 'NPY file')} taken as BGR, as OpenCV and traiNNer save them. "
                "If they are RGB, as Pillow's are, give --channel-order rgb."
            )
        if turned := turned_pairs((units[key][0].name, sides) for key, sides in headers.items()):
            self.warnings.append(turned)
        elif names := [member.name for member, header in every if header.orientation != 1]:
            self.warnings.append(
                f"a rotation is asked for by {plural(len(names), 'image')}, such as "
                f"{names[0]}. The copy has the pixels as they are stored, and no such tag."
            )

    def _warn_of_output(self, written: Written) -> None:
        container = self.layout.container
        for key, (hr, *_) in self._units.items():
            stored = portable_key(key) if container.is_lmdb else key
            if stored != posixpath.splitext(hr.found.name)[0]:
                self.renamed[path_text(hr.found.name)] = path_text(stored)
        if (tiling := self.layout.tiling) and tiling.step > tiling.size:
            self.warnings.append("--step is over --size, so the pixels between tiles are left out")
        if written.deep_images:
            self.warnings.append(
                f"over 8 bits, and kept so: {plural(written.deep_images, 'image')}. A reader that "
                "takes every image for uint8 will cut or misread them."
            )
        if not container.trainers:
            ours = f"imread_benchmark.data.{container.dataset}"
            self.warnings.append(f"traiNNer and BasicSR cannot read {container.name}; {ours} can")
