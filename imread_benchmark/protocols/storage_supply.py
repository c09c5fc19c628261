"""`storage-supply`: a real DataLoader delivers crops from a layout on a disk."""

import itertools
import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.typed import OneOrMany, Section, Word, mistake
from imread_benchmark.decoders.contract import Contract
from imread_benchmark.decoders.registry import REFERENCE, lead, library_of, load_adapter
from imread_benchmark.layouts.layout import (
    FILES,
    NPY,
    TILE_SIZE,
    TILE_STEP,
    Layout,
    Tiling,
    recipes,
)
from imread_benchmark.protocols.loader import (
    Crop,
    LoaderProtocol,
    profiles_of,
)
from imread_benchmark.protocols.pipeline import CHOICES, PipelineProfile, PipelineSettings
from imread_benchmark.protocols.protocol import (
    DECODER,
    Footprint,
    Placement,
    ProtocolSection,
    Settings,
    WorkloadSize,
)

DEFAULT_CROP = 128
MAXIMUM_SCALE = 64

LayoutName = Word[
    Literal[
        "files", "npy", "lmdb", "lmdb-raw", "tiles", "tiles-npy", "tiles-lmdb", "tiles-lmdb-raw"
    ]
]
Cache = Word[Literal["warm", "cold"]]
CropMode = Word[Literal["patch", "resized"]]

_OF_THE_LAYOUT = ("tile_size", "tile_step", "mmap", "readahead")
_SHORTEST_REGION = math.sqrt(0.08 * 3 / 4)
"""Of a resized crop, as a share of the image's shorter side."""


class StorageSettings(PipelineSettings):
    layout: str
    crop: int
    crop_mode: str
    cache: str
    resize: int | None = None
    disk: str | None = None
    tile_size: int | None = None
    tile_step: int | None = None
    mmap: bool | None = None
    readahead: bool | None = None
    lr_workload: str | None = None
    scale: int | None = None

    @property
    def recipe(self) -> Layout:
        # Small images are kept, so that every layout holds the same ones.
        size, step = self.tile_size or TILE_SIZE, self.tile_step or TILE_STEP
        return recipes(Tiling(size, step, keep_small=True))[self.layout]

    @property
    def needed_side(self) -> int | None:
        """A shorter side of this many pixels has all the detail that any crop can show."""
        resized = math.ceil(self.crop / _SHORTEST_REGION)
        return resized if self.crop_mode == "resized" else self.resize

    @property
    def description(self) -> str:
        resize = f"resize {self.resize}" if self.resize else ""
        crop = f"{'resized ' * (self.crop_mode == 'resized')}crop {self.crop}"
        pairs = f"pairs at x{self.scale}" if self.scale else ""
        disk = f"on {self.disk}" if self.disk else ""
        conditions = self.describe(resize, crop, pairs, f"{self.cache} cache", disk)
        return f"{self.layout_text}{self.choices_text}, {conditions}"

    @property
    def layout_text(self) -> str:
        if self.image_folder:
            return "ImageFolder"
        usual = (self.tile_size, self.tile_step) in ((None, None), (TILE_SIZE, TILE_STEP))
        tiles = "" if usual else f" {self.tile_size}/{self.tile_step}"
        return self.layout + tiles + " mmap" * bool(self.mmap) + " readahead" * bool(self.readahead)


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
    layouts: OneOrMany[LayoutName] = Field(
        default=["files", "npy", "lmdb", "lmdb-raw"], min_length=1, max_length=8
    )
    tiles: Tiles = Field(default_factory=Tiles)
    mmap: OneOrMany[bool] = Field(default=[False], min_length=1, max_length=2)
    readahead: OneOrMany[bool] = Field(default=[False], min_length=1, max_length=2)
    crop: Crop = DEFAULT_CROP
    crop_mode: CropMode = "patch"
    resize: Crop | None = Field(default=None, description="The shorter side, before the crop.")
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
        sizes = [self.crop, *[self.tiles.size, self.tiles.step] * tiled]
        if self.paired and any(size % self.paired.scale for size in sizes):
            fix = f"make the crop and the tiles' size and step multiples of {self.paired.scale}"
            raise mistake("LR cannot be cut where HR is", fix)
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

    def expand(self) -> list[Settings]:
        common = self.model_dump(include={"crop", "crop_mode", "resize"}) | dict(self.paired or ())
        places = [(disk.path, cache) for disk in self.disks for cache in disk.cache or self.cache]
        product = itertools.product(self._layouts(), places, self.worker_profiles)
        return [
            {
                **StorageSettings(**loader | layout | common, disk=disk, cache=cache).applying(),
                **({DECODER: profile.decoder} if profile.decoder else {}),
            }
            for layout, (disk, cache), profile in product
            if layout["layout"] == FILES.name or not profile.needs_files
            for loader in profile.settings()
        ]

    def unused(self, measured: list[Settings]) -> Iterator[tuple[str, str]]:
        for name in self.layouts:
            if all(each["layout"] != name for each in measured):
                yield "layouts", f"the layout {name} is never measured: no profile can read it"
        for key, is_set, setting in (
            ("tiles", self.tiles != Tiles(), "tile_size"),
            ("mmap", any(self.mmap), "mmap"),
            ("readahead", any(self.readahead), "readahead"),
        ):
            if is_set and all(setting not in each for each in measured):
                yield key, f"{key} applies to none of the measured layouts"

    def _layouts(self) -> Iterator[dict[str, Any]]:
        for name in self.layouts:
            recipe, own = recipes(Tiling())[name], dict[str, Any](layout=name)
            if recipe.tiling:
                own |= {"tile_size": self.tiles.size, "tile_step": self.tiles.step}
            if recipe.container == NPY:
                yield from (own | {"mmap": each} for each in self.mmap)
            elif recipe.container.is_lmdb:
                yield from (own | {"readahead": each} for each in self.readahead)
            else:
                yield own

    @classmethod
    def of(cls, settings: list[Settings]) -> Self:
        return cls.model_validate(cls.content(settings))

    @classmethod
    def content(cls, settings: list[Settings]) -> dict[str, Any]:
        def values(key: str, among: list[Settings] = settings) -> list[Any]:
            return sorted({each[key] for each in among if key in each})

        first, disks = StorageSettings.model_validate(settings[0]), dict[object, list[Settings]]()
        for each in sorted(settings, key=lambda each: str(each.get("disk"))):
            disks.setdefault(each.get("disk"), []).append(each)
        tiles = {key: found[0] for key in ("size", "step") if (found := values(f"tile_{key}"))}
        return {
            "layouts": values("layout"),
            "tiles": tiles,
            "mmap": values("mmap") or [False],
            "readahead": values("readahead") or [False],
            "crop": first.crop,
            "crop_mode": first.crop_mode,
            "resize": first.resize,
            "paired": first.scale and {"lr_workload": first.lr_workload, "scale": first.scale},
            "disks": [{"path": k, "cache": values("cache", own)} for k, own in disks.items()],
            "worker_profiles": profiles_of(_profiles(settings)),
        }


def _profiles(settings: list[Settings]) -> list[Settings]:
    """A profile names its decoder only where some of the plan's were measured without it."""
    readers: dict[tuple[tuple[str, Any], ...], set[object]] = {}
    for each in settings:
        loader = tuple(PipelineSettings.model_validate(each).applying().items())
        readers.setdefault(loader, set()).add(each.get(DECODER))
    every = set[object]().union(*readers.values()) - {None}
    return [
        dict(loader) | ({DECODER: str(name)} if name else {})
        for loader, own in readers.items()
        for name in (sorted(own - {None}, key=str) if every - own else ()) or [None]
    ]


class StorageSupply(LoaderProtocol):
    name = "storage-supply"
    method_version = 1
    claim = "storage-supply"
    trial = "imread_benchmark.worker.storage_supply:StorageSupply"
    section: ClassVar[type[StorageSection]] = StorageSection
    settings_model = StorageSettings

    def footprint(
        self, settings: Settings, contract: Contract, workload: WorkloadSize, default_start: str
    ) -> Footprint:
        own = StorageSettings.model_validate(settings)
        sides = 2 if own.scale else 1
        return own.footprint(
            held=0,
            decoding=sides * workload.decoding_bytes,
            in_flight=sides * 3 * own.batches_in_flight * own.batch_size * own.crop**2,
            tensors=sides * own.batches_in_flight,
            default_start=default_start,
        )

    def version(self, settings: Settings) -> int:
        """Version 1 made a resized crop with OpenCV."""
        return self.method_version + (settings["crop_mode"] == "resized")

    def requirements(self, settings: Settings) -> dict[str, str]:
        is_lmdb = StorageSettings.model_validate(settings).recipe.container.is_lmdb
        more = {"cv2": "opencv-python-headless"} | ({"lmdb": "lmdb"} if is_lmdb else {})
        more |= {"torchvision": "torchvision"} if settings.get("image_folder") else {}
        return super().requirements(settings) | more

    def readers(
        self, settings: Settings, decoders: list[tuple[str, int | None]]
    ) -> list[tuple[str, int | None]]:
        """A pre-decoded layout is measured once, and any other by those that can read it so."""
        own, names = StorageSettings.model_validate(settings), [name for name, _ in decoders]
        if (named := settings.get(DECODER)) and named not in names:
            message = f"a profile names {named}, which is not among the plan's decoders"
            raise InputError(message, suggest(str(named), names))
        if own.recipe.container.pre_decoded:
            return [lead(decoders)]
        able = [each for each in decoders if named in (None, each[0]) and _reads(own, each[0])]
        if able or (named and own.recipe.converts):
            return able
        if own.recipe.converts:
            message = f"the layout {own.layout} holds PNGs, which none of the decoders reads"
            raise InputError(message, "add opencv or pillow")
        if own.image_folder:
            raise InputError("image_folder decodes with Pillow", "give it the decoder pillow")
        raise InputError("reduced_decode has no decoder", "give it pillow or simplejpeg")

    def gpu(self, settings: Settings) -> str | None:
        return "cuda" if settings.get("pin_memory") else None

    def placement(self, settings: Settings) -> Placement:
        own = StorageSettings.model_validate(settings)
        return Placement(
            recipe=own.recipe,
            disk=own.disk,
            cold=own.cache == "cold",
            least_side=1 if own.needed_side else own.crop,
            lr_workload=own.lr_workload,
            scale=own.scale or 1,
            reduced_side=own.needed_side if own.reduced_decode else None,
        )

    def baseline_settings(self, settings: Settings) -> Settings:
        """The plain files on the same disk, through a plain DataLoader with as many workers."""
        kept = {k: v for k, v in settings.items() if k not in (*_OF_THE_LAYOUT, *CHOICES)}
        kept |= {"persistent_workers": True} if "loader" in settings else {}
        return kept | {"layout": FILES.name}

    def describe(self, settings: Settings) -> str:
        return StorageSettings.model_validate(settings).description


def _reads(settings: StorageSettings, name: str) -> bool:
    decoder = load_adapter(name).decoder
    if settings.image_folder:
        return library_of(name) == REFERENCE
    if settings.reduced_decode:
        return bool(decoder.reduced_recipe)
    return decoder.contract.reads("png") or not settings.recipe.converts
