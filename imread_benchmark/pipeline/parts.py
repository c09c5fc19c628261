"""The kinds of part, and what each must say of itself.

A part is a frozen dataclass whose fields are its settings, named as plans and bundles name them.
A field that is None is not stored, so a field that is added later changes no ID.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, TypeVar

from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.memory import WorkloadSize

Settings = dict[str, bool | int | str]
"""A pipeline's stored form: all its parts' settings in one flat mapping."""
P = TypeVar("P", bound="Part")


@dataclass(frozen=True, kw_only=True)
class Part:
    MARK: ClassVar[tuple[str, bool | str | None] | None] = None
    """A setting and its value, which tell it from others of its kind. None is for absent."""
    REVISION: ClassVar[int] = 0
    """Raised when the same settings would measure something else. It adds to `method_version`."""

    @classmethod
    def setting_names(cls) -> list[str]:
        names = [field.name for field in fields(cls)]
        return [cls.MARK[0], *names] if cls.MARK else names

    @classmethod
    def parse(cls: type[P], settings: Mapping[str, Any]) -> P | None:
        """None if these settings do not hold such a part."""
        if cls.MARK and settings.get(cls.MARK[0]) != cls.MARK[1]:
            return None
        values = {field.name: settings.get(field.name) for field in fields(cls)}
        if any(field.default is MISSING and values[field.name] is None for field in fields(cls)):
            return None
        return cls(**values)

    @property
    def settings(self) -> Settings:
        pairs = [(field.name, getattr(self, field.name)) for field in fields(self)]
        if self.MARK:
            pairs.append(self.MARK)
        return {key: value for key, value in pairs if value is not None}

    @property
    def words(self) -> list[str]:
        """The conditions of a measurement, such as "crop 224"."""
        return []

    @property
    def changes(self) -> list[str]:
        """How it departs from a plain DataLoader on whole images, such as "threads"."""
        return []

    @property
    def requirements(self) -> Mapping[str, str]:
        """The modules that it imports, and what `pip install` takes for each."""
        return {}


class Source(Part):
    @property
    def name(self) -> str:
        """Empty where there is nothing to choose."""
        return ""

    @property
    def gives_tensors(self) -> bool:
        return True

    def held_bytes(self, workload: WorkloadSize) -> int:
        """What each process keeps of the workload."""
        return 0

    def words_with(self, transforms: list[str]) -> list[str]:
        return [*transforms, *self.words]


class Transform(Part):
    PLACE: ClassVar[int] = 0
    """A resize is at -1, a crop at 0, and what is done to the crop after that."""

    @property
    def function(self) -> Call:
        """From a list of images to another: one image, or HR and LR. It may return views."""
        raise NotImplementedError

    @property
    def in_torchvision(self) -> Call:
        """The class that does the same under ImageFolder."""
        raise NotImplementedError

    @property
    def needed_side(self) -> int | None:
        """If it scales: a shorter side of this many pixels has all the detail that it can show."""
        return None


@dataclass(frozen=True, kw_only=True)
class Crop(Transform):
    """A transform that gives a square. Its function takes the square's `side`."""

    FUNCTION: ClassVar[Callable[..., Any]]
    IN_TORCHVISION: ClassVar[str]
    WORD: ClassVar[str] = "crop"
    crop: int

    @property
    def function(self) -> Call:
        return Call.of(type(self).FUNCTION, side=self.crop)

    @property
    def in_torchvision(self) -> Call:
        return Call(f"torchvision.transforms:{self.IN_TORCHVISION}", {"size": self.crop})

    @property
    def words(self) -> list[str]:
        return [f"{self.WORD} {self.crop}"]


@dataclass(frozen=True, kw_only=True)
class Engine(Part):
    NAME: ClassVar[str]
    """As a profile's `loader` gives it."""
    workers: int
    batch_size: int
    prefetch_factor: int | None = None
    pin_memory: bool | None = None

    @property
    def loader(self) -> Call:
        """It is called as DataLoader is, with a dataset and the way to batch it."""
        raise NotImplementedError

    @property
    def processes(self) -> int:
        return 0

    @property
    def start_method(self) -> str | None:
        """None is the interpreter's default."""
        return None

    @property
    def is_persistent(self) -> bool:
        """Whether its processes outlive an epoch."""
        return False

    def forks(self, default_start: str) -> bool:
        return bool(self.processes) and (self.start_method or default_start) == "fork"

    @property
    def words(self) -> list[str]:
        return [] if self.prefetch_factor in (None, 2) else [f"prefetch {self.prefetch_factor}"]

    @property
    def changes(self) -> list[str]:
        return ["pinned"] if self.pin_memory else []

    @property
    def requirements(self) -> Mapping[str, str]:
        return {"torch": "torch"}


class Consumer(Part):
    """This one takes each batch and does nothing, so the rate is what the pipeline supplies."""

    def memory_bytes(self, batch_pixels: int) -> int:
        return 0


@dataclass(frozen=True, kw_only=True)
class Step(Consumer):
    """A consumer that works on each batch, as training does."""

    ceiling: bool | None = None
    """The control: the same step, on batches that are at hand."""

    def function(self, scale: int | None, folder: str) -> Call:
        """It makes what takes a batch. A user's module may be in `folder`."""
        raise NotImplementedError
