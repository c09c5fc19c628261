"""A validated plan, its identity, and its expansion into runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from imread_benchmark.core.documents import Id, Record
from imread_benchmark.core.ids import canonical_json, make_id, seeded_rank
from imread_benchmark.core.text import plural
from imread_benchmark.datasets.package import Package
from imread_benchmark.decoders.registry import REFERENCE, environment_of, lead, library_of
from imread_benchmark.plans.schema import Measurement, PlanFile
from imread_benchmark.protocols.protocol import Placement, Training
from imread_benchmark.protocols.registry import PROTOCOLS


class Configuration(Record):
    protocol_id: str
    method_version: int
    decoder: str
    threads: int | None
    """None is the library's default."""
    settings: dict[str, bool | int | str]
    code_digest: str | None = None
    model_digest: str | None = Field(default=None, exclude_if=lambda value: value is None)
    medium: str | None = None
    """The filesystem and the kind of disk that it reads, once a machine has the plan."""
    accelerator: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """Likewise the kind of GPU that it uses."""

    @cached_property
    def choice(self) -> str:
        """What the plan says of it, which neither our version nor an adapter's code changes."""
        return canonical_json(
            [self.protocol_id, self.decoder, self.threads, self.settings]
        ).decode()

    @cached_property
    def config_id(self) -> str:
        return make_id(
            "configuration",
            {
                "protocol_id": self.protocol_id,
                "method_version": self.method_version,
                "decoder": self.decoder,
                "threads": self.threads,
                "settings": self.settings,
                "code_digest": self.code_digest,
                "model_digest": self.model_digest,
                "medium": self.medium,
                "accelerator": self.accelerator,
            },
        )

    @cached_property
    def setting(self) -> str:
        """Equal for the configurations that differ only in their decoder and its threads."""
        return canonical_json([self.protocol_id, self.settings]).decode()

    @cached_property
    def baseline_setting(self) -> str:
        """The `setting` of the configuration that it is held against."""
        protocol = PROTOCOLS.get(self.protocol_id)
        settings = protocol.baseline_settings(self.settings) if protocol else self.settings
        return canonical_json([self.protocol_id, settings]).decode()

    @cached_property
    def placement(self) -> Placement | None:
        protocol = PROTOCOLS.get(self.protocol_id)
        return protocol.placement(self.settings) if protocol else None

    @cached_property
    def training(self) -> Training | None:
        protocol = PROTOCOLS.get(self.protocol_id)
        return protocol.training(self.settings) if protocol else None

    @property
    def gpu(self) -> str | None:
        protocol = PROTOCOLS.get(self.protocol_id)
        return protocol.gpu(self.settings) if protocol else None

    @property
    def is_ceiling(self) -> bool:
        return bool(self.training and self.training.is_ceiling)

    @property
    def library(self) -> str:
        return library_of(self.decoder)

    @property
    def environment(self) -> str | None:
        return environment_of(self.decoder)

    @property
    def decodes(self) -> bool:
        pre_decoded = self.placement and self.placement.recipe.container.pre_decoded
        return not (pre_decoded or self.is_ceiling)

    @property
    def workers(self) -> int | None:
        workers = self.settings.get("workers")
        return None if workers is None else int(workers)

    @property
    def worker_processes(self) -> int:
        return 0 if self.settings.get("loader") == "threads" else self.workers or 0

    def __str__(self) -> str:
        protocol = PROTOCOLS.get(self.protocol_id)
        parts = (
            self.protocol_id,
            self.decoder if self.decodes else "",
            plural(self.threads, "thread") if self.threads and self.decodes else "",
            protocol.describe(self.settings) if protocol else "",
        )
        return ", ".join(filter(None, parts))


def baseline_decoders(configs: Iterable[Configuration]) -> dict[str, tuple[str, int | None]]:
    """By protocol: Pillow. Layouts, though, are compared even where Pillow is not measured."""
    found: dict[str, list[tuple[str, int | None]]] = {}
    for config in configs:
        own = (config.decoder, config.threads) if config.placement else (REFERENCE, None)
        found.setdefault(config.protocol_id, []).append(own)
    return {protocol_id: lead(decoders) for protocol_id, decoders in found.items()}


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
                "seed": self.seed,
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
        )

    @property
    def placement(self) -> Placement | None:
        """The one that asks most of an image. They all have one LR and one scale."""
        placements = filter(None, (config.placement for config in self.configurations))
        return max(placements, key=lambda each: each.least_side, default=None)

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
