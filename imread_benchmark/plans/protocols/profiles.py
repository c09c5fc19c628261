"""A plan's `worker_profiles`: the engine of a pipeline, and how it decodes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from imread_benchmark.core.typed import OneOrMany, Section, Word, mistake
from imread_benchmark.decoders.registry import normal_name
from imread_benchmark.pipeline.decoding import RETIRED_FIXES, Decoding
from imread_benchmark.pipeline.parts import Engine, Settings
from imread_benchmark.pipeline.registry import ENGINES, engine_of
from imread_benchmark.speedups.interceptor import speedups

MAXIMUM_WORKERS = 1024
MAXIMUM_BATCH_SIZE = 65536
MAXIMUM_CROP = 16384

StartMethod = Word[Literal["fork", "spawn", "forkserver"]]
Crop = Annotated[int, Field(ge=1, le=MAXIMUM_CROP)]
if TYPE_CHECKING:
    EngineName = str
else:
    EngineName = Word[Literal[tuple(ENGINES)]]


class WorkersSection(Section):
    workers: OneOrMany[Annotated[int, Field(ge=0, le=MAXIMUM_WORKERS)]] = Field(
        min_length=1, max_length=64
    )
    batch_size: int = Field(default=1, ge=1, le=MAXIMUM_BATCH_SIZE)
    prefetch_factor: int = Field(default=2, ge=1, le=1024)
    persistent_workers: bool = True
    multiprocessing_start_method: StartMethod | None = None

    def engines(self) -> list[Engine]:
        # Of a subclass's choices, only those that are made: a default must not change an ID.
        always = self.model_dump(include=set(WorkersSection.model_fields))
        settings = always | self.model_dump(exclude_defaults=True)
        return [engine_of(settings | {"workers": count}) for count in self.workers]


class PipelineProfile(WorkersSection):
    decoder: Annotated[str, AfterValidator(normal_name)] | None = Field(
        default=None, description="Only this one of the plan's decoders."
    )
    image_folder: bool = False
    fix: str | None = Field(
        default=None,
        description="Speed-ups of ImageFolder, such as region+resample.",
    )
    reduced_decode: bool = False
    allocator: Word[Literal["default", "keep"]] = "default"
    loader: EngineName = "processes"
    pin_memory: bool = False

    @model_validator(mode="after")
    def _choices_agree(self) -> Self:
        if self.image_folder and self.reduced_decode:
            raise mistake("ImageFolder decodes whole images", "give each a profile of its own")
        if self.fix is not None:
            self._check_fix(self.fix.split("+"))
        key = "multiprocessing_start_method"
        if self.multiprocessing_start_method and key not in ENGINES[self.loader].setting_names():
            raise mistake(f"{self.loader} have no start method", f"remove {key}")
        return self

    def _check_fix(self, names: list[str]) -> None:
        if not self.image_folder or self.loader != "processes":
            raise mistake(
                "a fix changes ImageFolder in a DataLoader",
                "add image_folder: true, with no loader",
            )
        # A run loops over a few images, so the cache would always hit.
        known = [name for name in speedups() if name != "cache"]
        if unknown := next((repr(n) for n in names if n not in (*known, *RETIRED_FIXES)), None):
            fix = f"write some of {', '.join(known)}, with a + between them"
            raise mistake(f"fix has the unknown change {unknown}", fix)

    @property
    def needs_files(self) -> bool:
        return self.image_folder or self.reduced_decode

    @property
    def decoding(self) -> Decoding:
        return Decoding.parse(self.model_dump(exclude_defaults=True)) or Decoding()


def profiles_of(settings: Iterable[Settings]) -> list[dict[str, object]]:
    """The profiles that give these, each with all the worker counts that share the rest."""
    counts: dict[tuple[tuple[str, object], ...], dict[int, None]] = {}
    for one in sorted(settings, key=lambda one: int(one["workers"])):
        others = tuple(sorted(pair for pair in one.items() if pair[0] != "workers"))
        counts.setdefault(others, {})[int(one["workers"])] = None
    return [dict(others) | {"workers": list(workers)} for others, workers in counts.items()]
