"""`storage-supply`: a real DataLoader delivers crops from a layout on a disk."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from imread_benchmark.core.typed import OneOrMany, Section, Word, mistake
from imread_benchmark.layouts.containers.files import FILES
from imread_benchmark.layouts.layout import SHORTER_SIDE, TILE_SIZE, TILE_STEP, Tiling, layouts
from imread_benchmark.pipeline.engines.processes import Processes
from imread_benchmark.pipeline.parts import Settings
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.registry import TRANSFORMS, parts_in
from imread_benchmark.pipeline.sources.on_disk import OnDisk
from imread_benchmark.plans.protocols.profiles import Crop, PipelineProfile, profiles_of
from imread_benchmark.plans.protocols.protocol import Planned, ProtocolSection

DEFAULT_CROP = 128
MAXIMUM_SCALE = 64

if TYPE_CHECKING:
    LayoutName = str
else:
    LayoutName = Word[Literal[tuple(layouts(Tiling()))]]
Cache = Word[Literal["warm", "cold"]]
CropMode = Word[Literal["patch", "resized"]]
_MOST_LAYOUTS = len(layouts(Tiling()))
LayoutNames = Annotated[OneOrMany[LayoutName], Field(min_length=1, max_length=_MOST_LAYOUTS)]


class Disk(Section):
    path: str | None = Field(default=None, min_length=1)
    cache: OneOrMany[Cache] | None = Field(default=None, min_length=1, max_length=2)


def _as_disk(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


class Paired(Section):
    lr_workload: str
    scale: int = Field(ge=1, le=MAXIMUM_SCALE)


class Tiles(Section):
    size: Crop = TILE_SIZE
    step: Crop = TILE_STEP


class StorageSection(ProtocolSection):
    layouts: LayoutNames = Field(default=["files", "npy", "lmdb", "lmdb-raw"])
    tiles: Tiles = Field(default_factory=Tiles)
    mmap: OneOrMany[bool] = Field(default=[False], min_length=1, max_length=2)
    readahead: OneOrMany[bool] = Field(default=[False], min_length=1, max_length=2)
    crop: Crop = DEFAULT_CROP
    crop_mode: CropMode = "patch"
    resize: Crop | None = Field(default=None, description="The shorter side, before the crop.")
    shorter_side: OneOrMany[Crop] | None = Field(
        default=None, min_length=1, max_length=16, description="Of the resized copies."
    )
    labelled: bool | None = Field(default=None, description="Deliver each sample's class too.")
    paired: Paired | None = None
    cache: OneOrMany[Cache] = Field(default=["warm"], min_length=1, max_length=2)
    disks: OneOrMany[
        Annotated[Disk, BeforeValidator(_as_disk, json_schema_input_type=Disk | str)]
    ] = Field(default_factory=lambda: [Disk()], min_length=1, max_length=8)
    worker_profiles: OneOrMany[PipelineProfile] = Field(
        default_factory=lambda: [PipelineProfile(workers=[0])], min_length=1, max_length=64
    )

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        tiled = any(name.startswith("tiles") for name in self.layouts)
        if self.crop_mode == "resized" and (tiled or self.paired):
            fix = "leave out the tiles and paired, or write crop_mode: patch"
            raise mistake("a resized crop is of a whole, single image", fix)
        if self.resize and (tiled or self.paired or self.crop_mode == "resized"):
            fix = "leave out resize, or the tiles, paired and crop_mode"
            raise mistake("resize comes before a patch of a whole, single image", fix)
        if self.resize and self.resize < self.crop:
            raise mistake(f"a crop of {self.crop} does not fit after resize", "raise resize")
        if tiled and self.crop > self.tiles.size:
            raise mistake(f"a crop of {self.crop} does not fit in a tile", "raise tiles.size")
        sizes = [self.crop, self.tiles.size, self.tiles.step] if tiled else [self.crop]
        if self.paired and any(size % self.paired.scale for size in sizes):
            fix = f"make the crop and the tiles' size and step multiples of {self.paired.scale}"
            raise mistake("LR cannot be cut where HR is", fix)
        return self

    @model_validator(mode="after")
    def _layouts_suit(self) -> Self:
        if self.labelled and (self.paired or any(one.fix for one in self.worker_profiles)):
            raise mistake("labelled goes with neither paired nor a fix", "leave out labelled")
        for name in self.layouts:
            layout = layouts(Tiling())[name]
            if layout.is_lossy and self.crop_mode != "resized":
                message = f"a patch of {name} would show another part of the picture"
                raise mistake(message, "write crop_mode: resized")
            has_threads = any(profile.loader != Processes.NAME for profile in self.worker_profiles)
            if layout.container.stream and (self.paired or has_threads):
                message = f"the layout {name} gives single images to a plain DataLoader"
                raise mistake(message, "leave it out, or paired and loader")
        return self

    @model_validator(mode="after")
    def _profiles_suit(self) -> Self:
        for profile in (each for each in self.worker_profiles if each.needs_files):
            if self.paired or FILES.name not in self.layouts:
                fix = "add the layout files, and leave out paired"
                raise mistake("image_folder and reduced_decode read single image files", fix)
            if profile.reduced_decode and not (self.resize or self.crop_mode == "resized"):
                fix = "give resize, or write crop_mode: resized"
                raise mistake("a reduced decode would change what a patch shows", fix)
        return self

    def expand(self) -> list[Planned]:
        transforms = tuple(parts_in(dict(self), TRANSFORMS))
        return [
            Planned(
                Pipeline(
                    source=source, decoding=profile.decoding, transforms=transforms, engine=engine
                ),
                profile.decoder,
            )
            for source, profile in itertools.product(self._sources(), self.worker_profiles)
            if source.layout == FILES.name or not profile.needs_files
            for engine in profile.engines()
        ]

    def _sources(self) -> Iterator[OnDisk]:
        places = [(disk.path, cache) for disk in self.disks for cache in disk.cache or self.cache]
        for name in self.layouts:
            source = OnDisk(layout=name, cache="warm", **dict(self.paired or ()))
            source = replace(source, labelled=self.labelled or None)
            if source.stored_as.tiling:
                source = replace(source, tile_size=self.tiles.size, tile_step=self.tiles.step)
            switch = source.container.switch
            ways: list[Any] = [{switch: on} for on in getattr(self, switch)] if switch else [{}]
            sides = (self.shorter_side or [SHORTER_SIDE]) if source.stored_as.is_lossy else [None]
            for side, way, (disk, cache) in itertools.product(sides, ways, places):
                yield replace(source, shorter_side=side, disk=disk, cache=cache, **way)

    def unused(self, measured: list[Pipeline]) -> Iterator[tuple[str, str]]:
        sources = [pipeline.on_disk for pipeline in measured if pipeline.on_disk]
        for name in self.layouts:
            if all(source.layout != name for source in sources):
                yield "layouts", f"the layout {name} is never measured: no profile can read it"
        for key, is_set, applies in (
            ("tiles", self.tiles != Tiles(), any(source.tile_size for source in sources)),
            ("shorter_side", self.shorter_side, any(source.shorter_side for source in sources)),
            ("mmap", any(self.mmap), any(source.mmap for source in sources)),
            ("readahead", any(self.readahead), any(source.readahead for source in sources)),
        ):
            if is_set and not applies:
                yield key, f"{key} applies to none of the measured layouts"

    @classmethod
    def of(cls, planned: list[Planned]) -> Self:
        return cls.model_validate(cls.content(planned))

    @classmethod
    def content(cls, planned: list[Planned]) -> dict[str, Any]:
        sources = [one.pipeline.on_disk for one in planned if one.pipeline.on_disk]
        first, tiled = sources[0], next((source for source in sources if source.tile_size), None)
        transforms = planned[0].pipeline.transforms
        return {
            **{key: value for part in transforms for key, value in part.settings.items()},
            "layouts": _distinct(source.layout for source in sources),
            "tiles": {"size": tiled.tile_size, "step": tiled.tile_step} if tiled else {},
            "mmap": _distinct(source.mmap for source in sources) or [False],
            "readahead": _distinct(source.readahead for source in sources) or [False],
            "shorter_side": _distinct(source.shorter_side for source in sources) or None,
            "labelled": first.labelled,
            "paired": first.scale and {"lr_workload": first.lr_workload, "scale": first.scale},
            "disks": [
                {"path": disk, "cache": _distinct(s.cache for s in sources if s.disk == disk)}
                for disk in sorted({source.disk for source in sources}, key=str)
            ],
            "worker_profiles": profiles_of(_profiles(planned)),
        }


def _distinct(values: Iterable[Any]) -> list[Any]:
    return sorted(set(values) - {None})


def _profiles(planned: list[Planned]) -> Iterator[Settings]:
    """A profile names its decoder only where some of the plan's were measured without it."""
    decoders: dict[tuple[tuple[str, Any], ...], list[str | None]] = {}
    for pipeline, decoder in planned:
        profile = pipeline.engine.settings | pipeline.decoding.settings
        decoders.setdefault(tuple(profile.items()), []).append(decoder)
    every = _distinct(one.decoder for one in planned)
    for settings, measured in decoders.items():
        names = _distinct(measured)
        if names and names != every:
            yield from (dict(settings) | {"decoder": name} for name in names)
        else:
            yield dict(settings)
