"""`script-supply`: a user's own Dataset and collate_fn deliver batches, perhaps sped up."""

from typing import Self

from pydantic import Field

from imread_benchmark.core.typed import OneOrMany
from imread_benchmark.pipeline.decoding import Decoding
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.sources.script import Script
from imread_benchmark.plans.protocols.profiles import WorkersSection, profiles_of
from imread_benchmark.plans.protocols.protocol import Planned, ProtocolSection


class FixProfile(WorkersSection):
    script: str
    fix: str | None = None
    hit_percent: int | None = None
    fill_percent: int | None = None


class ScriptSection(ProtocolSection):
    """Only `profile` writes one, since its runs are forks of the script."""

    worker_profiles: OneOrMany[FixProfile] = Field(min_length=1, max_length=64)

    def expand(self) -> list[Planned]:
        return [
            Planned(
                Pipeline(
                    source=Script(**profile.model_dump(include=set(Script.setting_names()))),
                    decoding=Decoding(fix=profile.fix),
                    engine=engine,
                )
            )
            for profile in self.worker_profiles
            for engine in profile.engines()
        ]

    @classmethod
    def of(cls, planned: list[Planned]) -> Self:
        settings = (one.pipeline.settings for one in planned)
        return cls.model_validate({"worker_profiles": profiles_of(settings)})
