"""The choices of a pipeline that reads a layout, beside its decoder and its worker count."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from imread_benchmark.core.typed import Word, mistake
from imread_benchmark.decoders.registry import normal_name
from imread_benchmark.protocols.loader import WorkerSettings, WorkersSection
from imread_benchmark.protocols.protocol import DECODER

CHOICES = ("image_folder", "reduced_decode", "allocator", "loader", "pin_memory")
_WORDS = {
    "reduced_decode": "reduced decode",
    "allocator": "kept memory",
    "loader": "threads",
    "pin_memory": "pinned",
}


class PipelineSettings(WorkerSettings):
    """A choice that is not made is absent, so it changes no ID."""

    loader: str | None = None
    pin_memory: bool | None = None
    allocator: str | None = None
    reduced_decode: bool | None = None
    image_folder: bool | None = None

    @property
    def processes(self) -> int:
        return 0 if self.loader else self.workers

    @property
    def choices_text(self) -> str:
        return "".join(f" + {words}" for key, words in _WORDS.items() if getattr(self, key))


class PipelineProfile(WorkersSection):
    decoder: Annotated[str, AfterValidator(normal_name)] | None = Field(
        default=None, description="Only this one of the plan's decoders."
    )
    image_folder: bool = False
    reduced_decode: bool = False
    allocator: Word[Literal["default", "keep"]] = "default"
    loader: Word[Literal["processes", "threads"]] = "processes"
    pin_memory: bool = False

    @model_validator(mode="after")
    def _choices_agree(self) -> Self:
        if self.image_folder and self.reduced_decode:
            raise mistake("ImageFolder decodes whole images", "give each a profile of its own")
        if self.loader == "threads" and self.multiprocessing_start_method:
            raise mistake("threads have no start method", "remove multiprocessing_start_method")
        return self

    @property
    def needs_files(self) -> bool:
        return self.image_folder or self.reduced_decode

    def settings(self) -> list[dict[str, Any]]:
        given = self.model_dump(include={*CHOICES, DECODER}, exclude_defaults=True)
        return [dict(each) | given for each in self.expand()]
