"""`dataset resize`: write a folder like the source, with a smaller copy of each image."""

import io
import posixpath
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from imread_benchmark.core import files
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.datasets.conversion import space
from imread_benchmark.datasets.conversion.entries import BadImageError, Picture, as_bad_image
from imread_benchmark.datasets.conversion.headers import header_of, picture_of
from imread_benchmark.datasets.conversion.origins import Member
from imread_benchmark.datasets.conversion.resize import Copy, Resize, resized_copy
from imread_benchmark.datasets.conversion.writers import keep_empty_classes
from imread_benchmark.datasets.source import Source
from imread_benchmark.formats.format import Header
from imread_benchmark.formats.images import any_header, format_by_suffix, format_title
from imread_benchmark.layouts.container import Entry
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.errors import listed
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.layouts.listing import is_hidden, keyed
from imread_benchmark.prepare.converter import Converter, committed


@dataclass
class Totals:
    item_count: int = 0
    resized_count: int = 0
    source_bytes: int = 0
    output_bytes: int = 0


@dataclass(frozen=True)
class _Image:
    key: str
    member: Member
    header: Header


@dataclass
class ResizeConversion(Converter):
    source: Source
    output: Path
    resize: Resize
    _totals: Totals = field(default_factory=Totals)
    _written: list[str] = field(default_factory=list)
    _lossless: list[str] = field(default_factory=list)
    _masks: list[str] = field(default_factory=list)
    _palettes: list[str] = field(default_factory=list)

    def run(self, cores: int, memory: int) -> Totals:
        images = self._choose()
        layout = Layout(FILES)
        threads = space.thread_count(layout, [[image.header] for image in images], 1, cores, memory)
        need = space.Need(sum(map(self._raw_bytes, images)), len(images))
        space.check_space(
            {self.output: need}, layout, partial(space.encoded_share, images, self._sizes)
        )
        self.progress.stage(f"resizing {plural(len(images), 'image')}", len(images))
        with committed([self.output]) as (staged,):
            # Pillow warns of damaged EXIF, and one thread's filter would undo another's.
            with FILES.writer(staged) as write, warnings.catch_warnings(action="ignore"):
                for pair in self._each(images, _picture, self._copy, threads, self._on_bad_image):
                    write([self._entry(pair[0], *pair[1])])
            self._check_any_written(self._totals.item_count)
            empty = self.source.classes_without(self._written)
            # At every depth, since ImageFolder may be given `train/` or `val/` of the copy.
            every = [name for name in self.source.folders if not is_hidden(f"{name}/")]
            keep_empty_classes(staged, [*every, *empty], is_lmdb=False)
            files.sync_filesystem(staged)
        self._warn()
        self._warn_of_changes(empty, "names must differ with the new suffix, so")
        return self._totals

    def _choose(self) -> list[_Image]:
        """The images that can be copied. All that cannot are refused at once."""
        found = self.source.fetch(self.source.in_stored_order())
        names = keyed((file.name for file in found), self.source.path)
        keys = {name: key for key, name in names.items()}
        surveyed = self._survey([Member(self.source, file) for file in found], self._header)
        images = [_Image(keys[member.found.name], member, header) for member, header in surveyed]
        self._refuse_or_skip(len(images), self.source)
        return images

    def _header(self, member: Member) -> Header:
        with suppress(BadImageError):
            return header_of(member)
        with as_bad_image(member.name):  # an animation loses nothing if it keeps its bytes
            copy = resized_copy(picture_of(member).data, self.resize)
            return any_header(io.BytesIO(copy.data))

    def _raw_bytes(self, image: _Image) -> int:
        height, width = self.resize.size_of(*image.header.size)
        return height * width * image.header.pixel_bytes

    def _sizes(self, image: _Image) -> tuple[int, int]:
        return len(self._copy(image, _picture(image))[1].data), self._raw_bytes(image)

    def _copy(self, _: _Image, picture: Picture) -> tuple[int, Copy]:
        with as_bad_image(picture.name):
            return len(picture.data), resized_copy(picture.data, self.resize)

    def _entry(self, image: _Image, source_bytes: int, copy: Copy) -> Entry:
        """Name a copy, and count it. A suffix changes only if it would name another format."""
        name = image.member.found.name
        self._written.append(name)
        self._totals.item_count += 1
        self._totals.source_bytes += source_bytes
        self._totals.output_bytes += len(copy.data)
        if self.resize.size_of(*image.header.size) == image.header.size:
            return Entry(name, "", copy.data)
        self._totals.resized_count += 1
        stored_as = format_by_suffix(copy.suffix)
        if copy.is_mask:
            self._masks.append(path_text(name))
        elif stored_as and stored_as.name != self.resize.format:
            self._lossless.append(path_text(name))
        elif image.header.colour == "palette":
            self._palettes.append(path_text(name))
        if format_by_suffix(name) in (stored_as, None):
            return Entry(name, "", copy.data)
        if image.key != posixpath.splitext(name)[0]:
            self.renamed[path_text(name)] = path_text(image.key)
        return Entry(image.key, copy.suffix, copy.data)

    def _warn(self) -> None:
        self.warnings += self.source.skipped_notes()
        if not self._totals.resized_count:
            side = self.resize.shorter_side
            self.warnings.append(f"no image's shorter side is over {side}, so none was resized")
        if self._lossless:
            self.warnings.append(
                f"{format_title(self.resize.format)} would not keep the alpha, depth, length or "
                f"orientation of {plural(len(self._lossless), 'image')}, so PNG or TIFF was used: "
                f"{listed(self._lossless)}"
            )
        if self._masks:
            self.warnings.append(
                f"took {plural(len(self._masks), 'image')} for masks, and resized by nearest "
                f"neighbour without compression loss: {listed(self._masks)}"
            )
        if self._palettes:
            self.warnings.append(
                f"a palette becomes blended colours in {plural(len(self._palettes), 'image')}, "
                f"such as {self._palettes[0]}, which does not look like a mask"
            )


def _picture(image: _Image) -> Picture:
    return picture_of(image.member)
