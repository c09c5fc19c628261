"""`loader-supply`: a real DataLoader delivers batches to its main process."""

from typing import Literal, Self

from pydantic import Field

from imread_benchmark.core.typed import OneOrMany, Word
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.sources.in_memory import InMemory
from imread_benchmark.pipeline.transforms.central_crop import CentralCrop
from imread_benchmark.plans.protocols.profiles import Crop, WorkersSection, profiles_of
from imread_benchmark.plans.protocols.protocol import Planned, ProtocolSection

Delivery = Word[Literal["array", "tensor"]]


class WorkerProfile(WorkersSection):
    delivery: Delivery | None = None
    crop: Crop | None = None


class LoaderSection(ProtocolSection):
    worker_profiles: OneOrMany[WorkerProfile] = Field(
        default_factory=lambda: [WorkerProfile(workers=[0])], min_length=1, max_length=64
    )
    delivery: Delivery = "array"
    crop: Crop | None = None

    def expand(self) -> list[Planned]:
        planned = []
        for profile in self.worker_profiles:
            source = InMemory(delivery=profile.delivery or self.delivery)
            transforms = (CentralCrop(crop=crop),) if (crop := profile.crop or self.crop) else ()
            for engine in profile.engines():
                planned.append(
                    Planned(Pipeline(source=source, transforms=transforms, engine=engine))
                )
        return planned

    @classmethod
    def of(cls, planned: list[Planned]) -> Self:
        settings = (one.pipeline.settings for one in planned)
        return cls.model_validate({"worker_profiles": profiles_of(settings)})
