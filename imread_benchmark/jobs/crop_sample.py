"""Package a seeded sample of the user's images, or of their pairs, to be cropped."""

import heapq
import math
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.errors import InputError
from imread_benchmark.core.ids import seeded_rank
from imread_benchmark.core.text import path_text
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.datasets.conversion.entries import BadImageError, Encoder, Picture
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
    open_origin,
    refusal,
    usual_scale,
)
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.datasets.package import Package
from imread_benchmark.datasets.sample import PackagedSample
from imread_benchmark.datasets.sharded.find import is_sharded
from imread_benchmark.datasets.sharded.source import ShardedSource, UniqueNames
from imread_benchmark.datasets.source import WHOLE, Subset
from imread_benchmark.evidence.cells import KEPT_AS
from imread_benchmark.evidence.storage import SAMPLE_OF
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.formats.format import Header
from imread_benchmark.formats.images import format_by_suffix, format_of
from imread_benchmark.layouts.classes import find_classes
from imread_benchmark.layouts.containers.lmdb import LMDB
from imread_benchmark.layouts.layout import Layout
from imread_benchmark.layouts.meta import is_lmdb
from imread_benchmark.layouts.npy_files import NPY_MAGIC
from imread_benchmark.layouts.pairs import nearest_scale

HR, LR = "images", "lr"
DEFAULT_IMAGES = 256
DEFAULT_PIXELS = 64_000_000
"""Every layout of that many takes about 2.5 GB of the disk."""
_FEWEST_IMAGES = 8

_Candidate = tuple[str, tuple[Member, ...]]


class Roots(NamedTuple):
    hr: Path
    lr: Path | None

    @property
    def paths(self) -> list[Path]:
        return [self.hr, self.lr] if self.lr else [self.hr]


def are_plain_files(sources: list[Roots]) -> bool:
    paths = [path for roots in sources for path in roots.paths]
    return all(path.is_dir() and not (is_lmdb(path) or is_sharded(path)) for path in paths)


@dataclass(frozen=True)
class Request:
    roots: list[Roots]
    lr_name: str | None
    scale: int | None
    least_side: int
    image_count: int | None
    seed: int
    default_images: int = DEFAULT_IMAGES
    listing: Path | None = None
    """A trainer's list of the images that count."""
    subset: Subset = WHOLE


@dataclass
class CropSample(PackagedSample):
    package: Package = field(init=False)
    workload_id: str = HR
    scale: int = 1
    headers: list[list[Header]] = field(default_factory=list)
    bad: list[Problem] = field(default_factory=list)
    """What a converter would refuse."""
    small: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    was_pre_decoded: bool = False
    kept_as: str | None = None
    """The layout of a source of shards or Parquet."""
    has_unnumbered_labels: bool = False
    """Whether its labels are text, with no list of them."""
    lr_name: str | None = None
    """As it was given or found."""
    names: list[str] = field(default_factory=list)
    """Of the images that `headers` are of."""
    formats: set[str] = field(default_factory=set)
    """By every file's name, and by the contents of those that were taken."""

    @property
    def taken(self) -> int:
        return len(self.headers)

    @property
    def has_classes(self) -> bool:
        names = [entry.name for entry in self.workload.entries]
        classes = find_classes((), {name.rpartition("/")[0] for name in names})
        return len(classes.names) > 1 and all(map(classes.of, names))

    def warnings(self) -> list[Advice]:
        return [Advice("input", path_text(note), "") for note in self.notes]

    @property
    def exclusions(self) -> list[Exclusion]:
        found = [*self.bad, *self.small]
        return [Exclusion(path=p, decoder=None, kind="unsuitable", reason=why) for p, why in found]


def sample_crops(request: Request, output: Path, name: str, memory: int) -> CropSample:
    sample, items = CropSample(), dict[str, list[NewItem]]()
    limit, pixels, size, examined = request.image_count or request.default_images, 0, 0, 0
    with ExitStack() as opened:
        (first, *others), count = request.roots, 2 * limit
        if not (others or first.lr or request.listing) and is_sharded(first.hr):
            candidates = _drawn(sample, request, count, opened)
        else:
            candidates = _listed(sample, request, count, opened)
        for key, members in candidates:
            has_enough = pixels >= DEFAULT_PIXELS and sample.taken >= _FEWEST_IMAGES
            if sample.taken == limit or (has_enough and not request.image_count):
                break
            examined += 1
            pictures = _take(sample, members, request)
            for workload_id, picture in zip((HR, LR), pictures, strict=False):
                item_name = path_text(key) + PurePosixPath(picture.name).suffix
                items.setdefault(workload_id, []).append(NewItem(item_name, None, picture.data))
                size += len(picture.data)
                sample.formats.update(kind.name for kind in [format_of(picture.data)] if kind)
            pixels += math.prod(sample.headers[-1][0].size) if pictures else 0
            if size > memory:
                raise InputError(f"--sample {limit}: does not fit in memory", "sample fewer")
    if not items:
        fix = "give a smaller --crop" if sample.small else "check the images, and --scale"
        raise refusal([*sample.small, *sample.bad], f"no image can be measured: {fix}")
    if turned := turned_pairs(zip(sample.names, sample.headers, strict=True)):
        sample.notes.append(turned)
    usable = round(sample.found * sample.taken / examined)
    provenance = {SAMPLE_OF: str(usable)} | ({KEPT_AS: sample.kept_as} if sample.kept_as else {})
    sample.package = build_package(name, items, output, provenance)
    return sample


def _listed(
    sample: CropSample, request: Request, count: int, opened: ExitStack
) -> Iterable[_Candidate]:
    settings = (request.scale, request.lr_name, request.listing, request.subset)
    origins = [opened.enter_context(open_origin(hr, lr, *settings)) for hr, lr in request.roots]
    for origin in origins:
        sample.found += len(origin.units)
        sample.bad += origin.problems
        sample.notes += origin.notes
        sample.lr_name = origin.lr_name
        names = (member.found.name for members in origin.units.values() for member in members)
        suffixes = {f".{name.rpartition('.')[2]}" for name in names}
        sample.formats.update(kind.name for kind in map(format_by_suffix, suffixes) if kind)
    candidates = list(_ranked(origins, request.seed, count))
    if request.roots[0].lr:
        sample.scale = request.scale or _found_scale([members for _, members in candidates])
    return candidates


def _drawn(
    sample: CropSample, request: Request, count: int, opened: ExitStack
) -> Iterable[_Candidate]:
    """Without listing every shard. A key is the class's folder, then the shard and key."""
    source = opened.enter_context(open_source(request.roots[0].hr, subset=request.subset))
    assert isinstance(source, ShardedSource)
    sample.kept_as = source.container.name
    sample.has_unnumbered_labels = source.has_unnumbered_labels

    def rank(name: str) -> bytes:
        return seeded_rank(request.seed, 0, path_text(posixpath.splitext(name)[0]))

    places = UniqueNames()
    for found in source.draw_by(rank, count):
        sample.found, sample.found_is_estimate = source.image_count, source.count_is_estimate
        for error in source.damaged.values():
            if error.message not in sample.notes:
                sample.notes.append(error.message)
        folder = found.name.partition("/")[0] if found.label else ""
        key = posixpath.splitext(posixpath.join(folder, found.place or ""))[0]
        yield places.take(key), (Member(source, found),)


def _ranked(origins: list[Origin], seed: int, most: int) -> Iterator[_Candidate]:
    """Several roots are one dataset; their keys begin with the root's number."""
    keys = ((number, key) for number, origin in enumerate(origins) for key in origin.units)
    ranked = heapq.nsmallest(most, keys, key=lambda k: seeded_rank(seed, k[0], path_text(k[1])))
    units = [
        origin.fetched([key for root, key in ranked if root == number])
        for number, origin in enumerate(origins)
    ]
    for number, key in ranked:
        yield f"{number + 1}/{key}" if origins[1:] else key, units[number][key]


def _found_scale(pairs: list[tuple[Member, ...]]) -> int:
    scales = []
    for hr, lr in pairs[:16]:
        try:
            scales.append(nearest_scale(header_of(hr).size, header_of(lr).size))
        except BadImageError:
            continue  # it is reported if it is taken
    return usual_scale(scales)


def _take(sample: CropSample, members: tuple[Member, ...], request: Request) -> list[Picture]:
    """No pictures if the image cannot be used; the sample then says why."""
    name = members[0].name
    try:
        hr, *lr = headers = [header_of(member) for member in members]
        if cause := lr and pair_mismatch(hr, lr[0], sample.scale):
            raise BadImageError(name, cause)
        if min(hr.height, hr.width) < request.least_side:
            cause = f"{hr.width}x{hr.height} is smaller than the crop of {request.least_side}"
            sample.small.append(Problem(name, cause))
            return []
        pictures = [_as_a_file(sample, picture_of(member)) for member in members]
    except BadImageError as error:
        sample.bad.append(Problem(error.name, error.cause))
        return []
    sample.headers.append(headers)
    sample.names.append(name)
    return pictures


def _as_a_file(sample: CropSample, picture: Picture) -> Picture:
    """The plain files of a pre-decoded source are PNGs of its pixels."""
    if not picture.data.startswith(NPY_MAGIC):
        return picture
    sample.was_pre_decoded = True
    [[entry]] = Encoder(Layout(LMDB)).entries("", [picture])
    return Picture("image.png", entry.data)
