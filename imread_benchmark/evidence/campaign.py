"""What a campaign planned, so that a missing run is noticed, and why a run failed."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from imread_benchmark.core.documents import Document, Id, Record, omitted_if
from imread_benchmark.core.ids import make_id
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.plan import PlanIdentity


class RunKeys(NamedTuple):
    """Makes the keys of a campaign's runs, from what they have in common. Each field is hashed."""

    plan_id: str
    environment_id: str
    platform_id: str
    runner_id: str
    label: str | None

    def key(
        self, config: Configuration, support_set_id: str, block: int, other_id: str | None = None
    ) -> str:
        """`other_id` is that of the decoder's own environment, if it has one."""
        shared = self._replace(environment_id=other_id or self.environment_id)
        run = {"config_id": config.config_id, "support_set_id": support_set_id, "block": block}
        return make_id("run", shared._asdict() | run)


class PlannedRun(Record):
    run_key: Id
    config: Configuration
    support_set_id: Id
    block: int = Field(ge=0)
    position: int = Field(ge=0)
    environment_id: Id | None = omitted_if(None)
    """Only for a decoder with an environment of its own."""


class CampaignRecord(Document, PlanIdentity):
    """Written before the first run. Lengthening a campaign adds a record beside this one."""

    kind: Literal["campaign"] = "campaign"
    experiment_name: str
    label: str | None
    environment_id: Id
    platform_id: Id
    runner_id: Id
    repetitions: int
    first_repetitions: int
    """Fewer, if the campaign was lengthened."""
    runs: list[PlannedRun] = Field(min_length=1)
    exclusions: list[Exclusion]
    checksum: Id | None = omitted_if(None)
    """Of what no run key holds. The first release wrote none."""

    def sealed(self) -> Self:
        return self.model_copy(update={"checksum": self._checksum()})

    def _checksum(self) -> str:
        return make_id(
            "campaign-record",
            {
                "experiment_name": self.experiment_name,
                "first_repetitions": self.first_repetitions,
                "runs": [[run.run_key, run.position] for run in self.runs],
                "exclusions": [[e.path, e.decoder, e.kind, e.reason] for e in self.exclusions],
            },
        )

    @cached_property
    def campaign_id(self) -> str:
        """The first block's keys hold everything but the length."""
        keys = sorted(run.run_key for run in self.runs if run.block == 0)
        return make_id("campaign", {"first_block": keys})

    @cached_property
    def builds(self) -> dict[str, tuple[str, str | None]]:
        """What each decoder's name stood for: an environment, and any code of the user's."""
        return {
            run.config.decoder: (run.environment_id or self.environment_id, run.config.code_digest)
            for run in self.runs
        }

    @property
    def was_lengthened(self) -> bool:
        """Other than from a look, which its intervals allow for."""
        first = self.first_repetitions
        return first < self.repetitions and first not in self.measurement.looks

    @property
    def file_name(self) -> str:
        return f"{self.campaign_id}-{self.repetitions}.json"

    @model_validator(mode="after")
    def _keys_follow(self) -> Self:
        conditions = self.environment_id, self.platform_id, self.runner_id
        keys = RunKeys(self.plan_id, *conditions, self.label)
        for run in self.runs:
            expected = keys.key(run.config, run.support_set_id, run.block, run.environment_id)
            if run.run_key != expected:
                raise ValueError(f"the key of run {run.run_key} does not follow from the contents")
        cells = {(run.config.config_id, run.block) for run in self.runs}
        configs = {config_id for config_id, _ in cells}
        if not len(self.runs) == len(cells) == len(configs) * self.repetitions:
            raise ValueError("a block does not hold every configuration once")
        if self.checksum not in (None, self._checksum()):
            raise ValueError("it was edited: its checksum does not follow from the contents")
        return self


def rebuilt(records: Iterable[CampaignRecord]) -> list[str]:
    """The decoders whose name does not stand for the same thing in all of these."""
    builds = {(name, build) for record in records for name, build in record.builds.items()}
    return sorted(name for name, count in Counter(name for name, _ in builds).items() if count > 1)


class Failure(Document):
    """A run's latest failure. It lies in the root, because the attempts may lie elsewhere."""

    kind: Literal["failure"] = "failure"
    cause: str
    log: str | None
