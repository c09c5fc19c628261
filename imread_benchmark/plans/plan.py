"""A validated plan, its identity, and its expansion into runs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.documents import Id, Record, omitted_if
from imread_benchmark.core.ids import make_id, seeded_rank
from imread_benchmark.datasets.package import Package
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.schema import Measurement, PlanFile, Start


class DatasetIdentity(Record):
    package_id: Id
    workload_id: str
    manifest_id: Id
    logical_repeat_factor: int


class PlanIdentity(Record):
    """All that a plan's ID is made of. Evidence carries it, so that a reader can check the ID."""

    dataset: DatasetIdentity
    matrix_id: Id
    measurement: Measurement
    seed: int
    start: Start = omitted_if("exec")

    @cached_property
    def plan_id(self) -> str:
        dataset, measurement = self.dataset, self.measurement
        return make_id(
            "plan",
            {
                "package_id": dataset.package_id,
                "workload_id": dataset.workload_id,
                "manifest_id": dataset.manifest_id,
                "logical_repeat_factor": dataset.logical_repeat_factor,
                "matrix_id": self.matrix_id,
                "schedule": measurement.schedule,
                "warmup_passes": measurement.warmup_passes,
                "timed_passes_per_run": measurement.timed_passes_per_run,
                "minimum_timed_seconds": float(measurement.minimum_timed_seconds),
                "output_contract": measurement.output_contract,
                "support_policy": measurement.support_policy,
                "support_set_id": measurement.support_set_id,
                "check_timed_pixels": measurement.check_timed_pixels or None,
                "looks": list(measurement.looks) or None,
                "drop_losers": measurement.drop_losers or None,
                "turn_seconds": measurement.turn_seconds,
                "seed": self.seed,
                "start": None if self.start == "exec" else self.start,
            },
        )


class Slot(NamedTuple):
    """A run's place in a plan. Blocks and positions count from 0."""

    block: int
    position: int
    config: Configuration


@dataclass(frozen=True)
class Plan:
    path: Path
    file: PlanFile
    package: Package
    dataset: DatasetIdentity
    configurations: tuple[Configuration, ...]
    warnings: tuple[str, ...] = ()

    @cached_property
    def identity(self) -> PlanIdentity:
        choices = sorted(config.choice for config in self.configurations)
        return PlanIdentity(
            dataset=self.dataset,
            matrix_id=make_id("matrix", {"configurations": choices}),
            measurement=Measurement(**dict(self.file.measurement)),
            seed=self.file.seed,
            start=self.file.execution.start,
        )

    @property
    def disk_pipeline(self) -> Pipeline | None:
        """Of those on a disk, the one that asks most of an image. All have one LR and one scale."""
        pipelines = [c.pipeline for c in self.configurations if c.pipeline and c.on_disk]
        return max(pipelines, key=lambda pipeline: pipeline.least_side, default=None)

    @property
    def is_of_a_script(self) -> bool:
        return any(config.script for config in self.configurations)

    @property
    def run_count(self) -> int:
        return self.file.repetitions * len(self.configurations)

    def expand(self) -> list[Slot]:
        """Each block holds every configuration once. More blocks leave the first ones alone."""
        return [
            Slot(block, position, config)
            for block in range(self.file.repetitions)
            for position, config in enumerate(self._order(block))
        ]

    def _order(self, block: int) -> list[Configuration]:
        seed = self.file.seed
        return sorted(self.configurations, key=lambda c: seeded_rank(seed, block, c.choice))
