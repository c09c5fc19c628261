"""What a protocol is, and what its section of a plan gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from imread_benchmark.core.typed import Section
from imread_benchmark.decoders.contract import Contract
from imread_benchmark.pipeline.parts import Source, Step
from imread_benchmark.pipeline.pipeline import Pipeline


class Planned(NamedTuple):
    pipeline: Pipeline
    decoder: str | None = None
    """If it is for only one of the plan's decoders."""


class ProtocolSection(Section):
    """A protocol's part of a plan."""

    def expand(self) -> list[Planned]:
        return []

    def unused(self, measured: list[Pipeline]) -> Iterator[tuple[str, str]]:
        """Each key that asks for something which these pipelines lack, and why."""
        yield from ()

    @classmethod
    def of(cls, planned: list[Planned]) -> Self:
        """The section that expands to these."""
        return cls()


@dataclass(frozen=True)
class Protocol:
    name: str
    claim: str
    section: type[ProtocolSection] = ProtocolSection
    source: type[Source] | None = None
    """None for a bare decode, which has no pipeline."""
    step: type[Step] | None = None
    method_version: int = 1
    """Raised when the same settings would measure something else."""

    def admits(self, contract: Contract) -> bool:
        """Whether this decoder can be measured here at all, on any machine."""
        return contract.in_dataloader or self.source is None
