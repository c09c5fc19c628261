"""Open what is to be converted: image files, an NPY folder or an LMDB, alone or with its LR."""

import io
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import path_text, plural, printable
from imread_benchmark.datasets.conversion.meta_info import read_listing
from imread_benchmark.datasets.open_path import check_no_subset, open_source
from imread_benchmark.datasets.sharded.source import ShardedSource
from imread_benchmark.datasets.source import WHOLE, Found, Source, Subset
from imread_benchmark.formats.images import IMAGE_SUFFIXES, read_pixels
from imread_benchmark.layouts.database import LmdbReader
from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.listing import NPY_SUFFIXES, keyed
from imread_benchmark.layouts.meta import is_lmdb, portable_key, read_empty_classes
from imread_benchmark.layouts.pairs import match_pairs


class Problem(NamedTuple):
    """An image that cannot be used, and why."""

    name: str
    cause: str


class Member(NamedTuple):
    source: Source
    found: Found

    @property
    def name(self) -> str:
        return path_text(self.source.root / (self.found.place or self.found.name))

    @property
    def is_in_lmdb(self) -> bool:
        return isinstance(self.source, _LmdbSource)


@dataclass
class Origin:
    units: dict[str, tuple[Member, ...]]
    """By key: HR, then its LR if there is one."""
    sources: list[Source]
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lr_name: str | None = None

    def fetched(self, keys: list[str]) -> dict[str, tuple[Member, ...]]:
        """These units, made cheap to read in this order."""
        sides = [
            [Member(source, f) for f in source.fetch([self.units[key][n].found for key in keys])]
            for n, source in enumerate(self.sources)
        ]
        return dict(zip(keys, zip(*sides, strict=True), strict=True))


@contextmanager
def open_origin(
    path: Path,
    lr_path: Path | None,
    scale: int | None,
    lr_name: str | None,
    listing: Path | None,
    subset: Subset = WHOLE,
) -> Iterator[Origin]:
    with ExitStack() as opened:
        roots = [root for root in (path, lr_path) if root]
        sides = _subsets(subset, len(roots))
        sources = [_open(root, side, opened) for root, side in zip(roots, sides, strict=True)]
        hr, *lr = [_members(source) for source in sources]
        origin = Origin({key: (member,) for key, member in hr.items()}, sources)
        for source in sources:
            origin.notes += source.skipped_notes()
        one_root = bool(lr_path) and os.path.realpath(path) == os.path.realpath(lr_path or "")
        if lr and sides[0] != sides[1] and one_root:  # two fields of each sample or row
            keys = {member.found.position: key for key, member in hr.items()}
            beside = (member for member in lr[0].values() if member.found.position in keys)
            lr, one_root = [{keys[member.found.position]: member for member in beside}], False
        is_paired = listing and _keep_listed(origin, lr, listing)
        if lr_path and not is_paired:
            _pair(origin, lr[0], scale, lr_name, one_root=one_root, is_whole=not listing)
        yield origin


def _subsets(subset: Subset, count: int) -> list[Subset]:
    """For a pair, `--field hr,lr` names a field for each side."""
    fields = (subset.field or "").split(",")
    if count == len(fields) == 2:
        return [subset._replace(field=field.strip()) for field in fields]
    return [subset] * count


def usual_scale(scales: list[int]) -> int:
    return Counter(scales).most_common(1)[0][0] if scales else 1


def refusal(problems: list[Problem], fix: str) -> InputError:
    lines = [f"{printable(name)}: {printable(cause)}" for name, cause in problems]
    return InputError(listed(lines, "\nerror: "), fix)


def _keep_listed(origin: Origin, lr: list[dict[str, Member]], listing: Path) -> bool:
    """Returns whether the list names each image's LR too."""
    roots = [source.path for source in origin.sources]
    keys = {member.found.name: key for key, (member,) in origin.units.items()}
    partners = {member.found.name: member for side in lr for member in side.values()}
    lines, units = list(read_listing(listing, roots, keys)), {}
    is_paired = bool(lr and lines[0].lr)
    cause = f"is in {path_text(listing)}, and is no image there"
    for line in lines:
        if line.hr not in keys:
            origin.problems.append(Problem(path_text(roots[0] / line.hr), cause))
        elif is_paired and line.lr not in partners:
            origin.problems.append(Problem(path_text(roots[1] / (line.lr or line.hr)), cause))
        else:
            hr = origin.units[keys[line.hr]]
            units[keys[line.hr]] = (*hr, partners[line.lr]) if is_paired and line.lr else hr
    if not units:
        raise refusal(origin.problems, f"its lines must be paths below {roots[0]}")
    origin.units = dict(sorted(units.items()))
    return is_paired


def _pair(
    origin: Origin,
    lr: dict[str, Member],
    scale: int | None,
    name: str | None,
    *,
    one_root: bool,
    is_whole: bool,
) -> None:
    hr, (hr_source, lr_source) = origin.units, origin.sources
    try:
        pairing = match_pairs(hr, lr, name, scale, one_root=one_root)
    except LayoutError as error:
        raise InputError(f"{lr_source.path}: {error.message}", f"{error.fix} (--lr-name)") from None
    if not pairing.partners:
        message = (
            f"{lr_source.path}: no name there, such as {printable(next(iter(lr)))}, matches one "
            f"in {hr_source.path}, such as {printable(next(iter(hr)))}"
        )
        raise InputError(message, "give the LR name with --lr-name, such as {}x4")
    origin.units = {key: (*hr[key], lr[partner]) for key, partner in pairing.partners.items()}
    origin.lr_name = pairing.template
    cause = f"has no LR in {path_text(lr_source.path)}"
    origin.problems += [Problem(hr[key][0].name, cause) for key in pairing.without_lr]
    if is_whole and (extra := [path_text(lr[key].found.name) for key in pairing.without_hr]):
        count = plural(len(extra), "image")
        origin.notes.append(f"{lr_source.path}: left out {count} with no HR: {listed(extra)}")


def _members(source: Source) -> dict[str, Member]:
    found = _without_caches(source, list(source.images()))
    by_name = {file.name: Member(source, file) for file in found}
    keys = keyed((file.name for file in found), source.path).items()
    if isinstance(source, ShardedSource):  # read forwards, they need no copy
        keys = dict(sorted(keys, key=lambda pair: by_name[pair[1]].found.position)).items()
    return {key: by_name[name] for key, name in keys}


def _without_caches(source: Source, found: list[Found]) -> list[Found]:
    """Some trainers keep an image's pixels beside it, as 1.npy or 1.jpg.npy."""
    images = {file.name for file in found if not file.name.lower().endswith(NPY_SUFFIXES)}
    taken = images | {posixpath.splitext(name)[0] for name in images}
    kept = [f for f in found if f.name in images or posixpath.splitext(f.name)[0] not in taken]
    if caches := len(found) - len(kept):
        source.skipped[".npy beside its image"] = caches
    return kept


def _open(path: Path, subset: Subset, opened: ExitStack) -> Source:
    if not is_lmdb(path):
        return opened.enter_context(open_source(path, IMAGE_SUFFIXES + NPY_SUFFIXES, subset))
    check_no_subset(path, subset)
    reader = LmdbReader(str(path), read_pixels)
    opened.callback(reader.release)
    return _LmdbSource(path, reader)


class _LmdbSource(Source):
    """Each value as a file: a PNG as it is, raw pixels as an NPY."""

    suffixes = (".png", *NPY_SUFFIXES)

    def __init__(self, path: Path, reader: LmdbReader) -> None:
        super().__init__(path, self._list())
        self._reader = reader
        self.folders = dict.fromkeys(map(portable_key, read_empty_classes(str(path))))
        if unsafe := [name for name in self.folders if _leaves_folder(name)]:
            raise LayoutError(f"{path}: the class {unsafe[0]} cannot be a folder's name")

    def _list(self) -> Iterator[Found]:
        for key, form in self._reader.forms.items():
            if _leaves_folder(key):
                raise LayoutError(f"the key {key} cannot be a file's name")
            read = self._as_npy if form else self._reader.stored
            yield Found(key + (".npy" if form else ".png"), partial(read, key))

    def _as_npy(self, key: str) -> bytes:
        np.save(stream := io.BytesIO(), self._reader.view(key).pixels)
        return stream.getvalue()


def _leaves_folder(name: str) -> bool:
    return bool({"", ".", ".."} & set(name.split("/")))
