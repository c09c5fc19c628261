"""`loader-supply`: a real DataLoader delivers batches to its main process."""

from typing import Literal, Self

from pydantic import Field

from imread_benchmark.core.typed import OneOrMany, Word
from imread_benchmark.decoders.contract import Contract
from imread_benchmark.protocols.loader import (
    Crop,
    LoaderProtocol,
    WorkerSettings,
    WorkersSection,
    profiles_of,
)
from imread_benchmark.protocols.protocol import Footprint, ProtocolSection, Settings, WorkloadSize

Delivery = Word[Literal["array", "tensor"]]


class LoaderSettings(WorkerSettings):
    delivery: Delivery
    crop: int | None = None


class WorkerProfile(WorkersSection):
    delivery: Delivery | None = None
    crop: Crop | None = None


class LoaderSection(ProtocolSection):
    worker_profiles: OneOrMany[WorkerProfile] = Field(
        default_factory=lambda: [WorkerProfile(workers=[0])], min_length=1, max_length=64
    )
    delivery: Delivery = "array"
    crop: Crop | None = None

    def expand(self) -> list[Settings]:
        return [
            LoaderSettings(
                **dict(workers),
                delivery=profile.delivery or self.delivery,
                crop=profile.crop or self.crop,
            ).applying()
            for profile in self.worker_profiles
            for workers in profile.expand()
        ]

    @classmethod
    def of(cls, settings: list[Settings]) -> Self:
        return cls.model_validate({"worker_profiles": profiles_of(settings)})


class LoaderSupply(LoaderProtocol):
    name = "loader-supply"
    method_version = 1
    claim = "loader-supply"
    trial = "imread_benchmark.worker.loader_supply:LoaderSupply"
    section = LoaderSection

    def footprint(
        self, settings: Settings, contract: Contract, workload: WorkloadSize, default_start: str
    ) -> Footprint:
        loader = LoaderSettings.model_validate(settings)
        images = loader.batches_in_flight * loader.batch_size
        in_flight = 3 * (images * loader.crop**2 if loader.crop else workload.largest(images))
        tensors = loader.batches_in_flight if loader.crop else images
        return loader.footprint(
            held=workload.compressed_bytes,
            decoding=workload.decoding_bytes,
            in_flight=in_flight,
            tensors=tensors if loader.delivery == "tensor" else 0,
            default_start=default_start,
        )

    def turn_unit(self, settings: Settings) -> int | None:
        """Workers prefetch, so only a drained pass leaves none of their work off the clock."""
        loader = LoaderSettings.model_validate(settings)
        return None if loader.workers else loader.batch_size

    def describe(self, settings: Settings) -> str:
        loader = LoaderSettings.model_validate(settings)
        return loader.describe(loader.delivery, f"crop {loader.crop}" if loader.crop else "")
