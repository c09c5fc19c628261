"""What a protocol gives the rest of the program, so that nothing else needs to know its name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from imread_benchmark.core.typed import Section
from imread_benchmark.decoders.contract import Contract
from imread_benchmark.layouts.layout import Layout

Settings = Mapping[str, bool | int | str]
"""The settings that apply to one configuration: its trial's keyword arguments."""

DECODER = "decoder"
"""In a section's settings, and in no configuration's: they are for this one decoder."""

# Private memory after the imports, rounded up from Linux with a CUDA build of torch.
PLAIN_PROCESS_BYTES = 64 * 2**20
TORCH_PROCESS_BYTES = 448 * 2**20
# Pillow needs the most: two padded images, the bytes in pieces and joined, then the array.
DECODE_BYTES_PER_PIXEL = 18


@dataclass(frozen=True)
class WorkloadSize:
    compressed_bytes: int
    pixel_counts: tuple[int, ...]
    """Of each item, largest first."""
    largest_name: str = ""

    def largest(self, count: int) -> int:
        """The pixels of the `count` largest items, going round if there are fewer."""
        rounds, rest = divmod(count, max(len(self.pixel_counts), 1))
        return (rounds * sum(self.pixel_counts) if rounds else 0) + sum(self.pixel_counts[:rest])

    @property
    def decoding_bytes(self) -> int:
        return DECODE_BYTES_PER_PIXEL * self.largest(1)


@dataclass(frozen=True)
class Footprint:
    """What a run needs at its peak. `memory` includes `shared_memory`."""

    memory: int
    shared_memory: int = 0
    open_files: int = 32


@dataclass(frozen=True)
class Placement:
    """A layout of the workload, on a disk, and how a run reads it."""

    recipe: Layout
    disk: str | None
    """As the plan names it. None is the artifact root's."""
    cold: bool
    least_side: int
    """An image with a shorter side cannot give the crop."""
    lr_workload: str | None
    scale: int
    reduced_side: int | None = None
    """For a reduced decode, the pixels that both sides of an image keep."""


@dataclass(frozen=True)
class Training:
    """What a run's batches are fed to. A simulated step has no model and no device."""

    model: str | None
    device: str | None
    is_ceiling: bool
    text: str


class ProtocolSection(Section):
    """A protocol's part of a plan."""

    def expand(self) -> list[Settings]:
        return [{}]

    def unused(self, measured: list[Settings]) -> Iterator[tuple[str, str]]:
        """Each key that asks for something which these settings lack, and why."""
        yield from ()

    @classmethod
    def of(cls, settings: list[Settings]) -> Self:
        """The section that expands to these."""
        return cls()


class Protocol(ABC):
    name: ClassVar[str]
    method_version: ClassVar[int]
    """Raised when the same settings would measure something else."""
    claim: ClassVar[str]
    trial: ClassVar[str]
    section: ClassVar[type[ProtocolSection]] = ProtocolSection
    needs_torch: ClassVar[bool] = False
    mixes_environments: ClassVar[bool] = True
    """False if another environment's packages would pass for the pipeline's doing."""

    @abstractmethod
    def footprint(
        self, settings: Settings, contract: Contract, workload: WorkloadSize, default_start: str
    ) -> Footprint:
        """Estimate a run's needs. `default_start` is the interpreter's start method."""

    def version(self, settings: Settings) -> int:
        """The method's, for these settings."""
        return self.method_version

    def turn_unit(self, settings: Settings) -> int | None:
        """A turn may be any multiple of this many items. None if it must be a whole pass."""
        return None

    def admits(self, contract: Contract) -> bool:
        """Whether this decoder can be measured here at all, on any machine."""
        return contract.in_dataloader or not self.needs_torch

    def requirements(self, settings: Settings) -> dict[str, str]:
        """The modules that the trial imports, and what `pip install` takes for each."""
        return {"torch": "torch"} if self.needs_torch else {}

    def placement(self, settings: Settings) -> Placement | None:
        """What must lie on a disk for a run. None if it reads the package into memory."""
        return None

    def readers(
        self, settings: Settings, decoders: list[tuple[str, int | None]]
    ) -> list[tuple[str, int | None]]:
        """Of a plan's decoders with their threads, those that are measured with these settings."""
        return decoders

    def training(self, settings: Settings) -> Training | None:
        return None

    def gpu(self, settings: Settings) -> str | None:
        """The device that a run needs, as torch names it."""
        return None

    def code_digest(self, settings: Settings) -> str | None:
        """Of any code of the user's that the settings name."""
        return None

    def baseline_settings(self, settings: Settings) -> Settings:
        """Those of the configuration that this one is held against."""
        return settings

    def conflict(self, settings: Settings, contract: Contract, default_start: str) -> str | None:
        """Why this decoder cannot run with these settings, and what would do instead."""
        return None

    def describe(self, settings: Settings) -> str:
        return ""
