"""A plan as people type it."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PositiveInt,
    SerializeAsAny,
    WithJsonSchema,
    model_validator,
)

from imread_benchmark.core.documents import SCHEMA_VERSION, Record, omitted_if
from imread_benchmark.core.ids import DEFAULT_SEED, ID_PATTERN
from imread_benchmark.core.typed import OneOrMany, Section, Word, mistake
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.protocols.protocol import ProtocolSection

MAXIMUM_REPETITIONS = 1000
MAXIMUM_THREADS = 1024
MAXIMUM_LOOKS = 4
"""Each spends a fifth of the error rate."""


def _schema_version(value: object) -> object:
    if value not in (SCHEMA_VERSION, "2"):
        fix = f'write "{SCHEMA_VERSION}", or upgrade imread-benchmark if the file is newer'
        raise mistake(f"this release reads schema {SCHEMA_VERSION}, not '{value}'", fix)
    return SCHEMA_VERSION


def _threads(value: object) -> int | Literal["default"]:
    text = str(value).strip().lower()
    if text == "default":
        return "default"
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAXIMUM_THREADS):
        fix = f"write 'default', or a number from 1 to {MAXIMUM_THREADS}"
        raise mistake(f"'{value}' is not a thread count", fix)
    return int(text)


def _only_true(value: bool) -> bool:
    if not value:
        raise mistake("false is refused: such a result could not be trusted", "write true")
    return value


Id = Word[Annotated[str, Field(pattern=ID_PATTERN)]]
Threads = Annotated[
    int | Literal["default"],
    PlainValidator(_threads, json_schema_input_type=PositiveInt | Literal["default"]),
]
SchemaVersion = Annotated[
    str, BeforeValidator(_schema_version), WithJsonSchema({"enum": [SCHEMA_VERSION, "2", 2]})
]
Looks = Annotated[
    tuple[Annotated[int, Field(ge=2, le=MAXIMUM_REPETITIONS)], ...],
    Field(max_length=MAXIMUM_LOOKS),
    AfterValidator(lambda looks: tuple(sorted(set(looks)))),
]
Start = Literal["exec", "fork"]
AlwaysTrue = Annotated[bool, AfterValidator(_only_true)]


class Selection(Section):
    method: Word[Literal["all"]] = "all"
    expected_items: int | None = Field(default=None, ge=1)


class DatasetSection(Section):
    descriptor: str | None = None
    package_id: Id | None = None
    workload_id: str | None = None
    manifest_id: Id | None = None
    selection: Selection = Field(default_factory=Selection)
    logical_repeat_factor: int = Field(default=1, ge=1, le=100_000)


class DecoderSection(Section):
    threads: OneOrMany[Threads] = Field(default=["default"], min_length=1, max_length=64)


class Matrix(Section):
    decoders: dict[str, DecoderSection]
    protocols: dict[str, SerializeAsAny[ProtocolSection]]


class Measurement(Record):
    """How each run is measured. Evidence records it too."""

    schedule: Word[Literal["sequential", "turns", "frozen"]] = "sequential"
    warmup_passes: int = Field(default=1, ge=0, le=1000)
    timed_passes_per_run: int = Field(default=1, ge=1, le=1000)
    minimum_timed_seconds: float = Field(default=1.0, ge=0, le=86400)
    output_contract: Word[Literal["normalized-rgb"]] = "normalized-rgb"
    support_policy: Word[Literal["common", "operational"]] = "common"
    support_set_id: Id | None = None
    check_timed_pixels: bool = omitted_if(False)
    """In `decode-memory`, check each timed image while the clock stands, not before and after."""
    looks: Looks = omitted_if(())
    """The numbers of blocks after which the results may decide how to go on."""
    drop_losers: bool = omitted_if(False)
    turn_seconds: Annotated[float, Field(ge=0.001, le=10)] | None = omitted_if(None)
    """Longer turns start on cold caches less often, and cancel less of the machine's drift."""

    def freezes(self, config: Configuration) -> bool:
        return self.schedule == "frozen" and config.can_be_frozen

    def checks_while_timed(self, config: Configuration) -> bool:
        return not config.pipeline and (self.check_timed_pixels or self.freezes(config))

    def versioned(self, config: Configuration) -> Configuration:
        """Either is another method, whose runs must not be compared with the first's."""
        is_new = self.freezes(config) or self.checks_while_timed(config)
        return config.changed(method_version=config.method_version + 1) if is_new else config


class MeasurementSection(Measurement, Section):
    model_config = Section.model_config

    @model_validator(mode="after")
    def _losers_need_looks(self) -> Self:
        if self.drop_losers and not self.looks:
            raise mistake("drop_losers has no looks", "add looks: [3, 5]")
        return self


class ExecutionSection(Section):
    start: Word[Start] = "exec"
    per_run_subprocess: AlwaysTrue = True
    checkpoint_each_run: AlwaysTrue = True
    run_timeout_seconds: float = Field(default=3600, gt=0, le=30 * 86400)
    maximum_memory_fraction: float = Field(default=0.6, gt=0, le=1)


class PlanFile(Section):
    schema_version: SchemaVersion = SCHEMA_VERSION
    experiment_name: str = "experiment"
    seed: int = Field(default=DEFAULT_SEED, ge=0, lt=2**63)
    repetitions: int = Field(default=5, ge=1, le=MAXIMUM_REPETITIONS)
    dataset: DatasetSection = Field(default_factory=DatasetSection)
    environments: dict[str, str] | None = None
    """The interpreter of each name that follows a decoder's @."""
    matrix: Matrix
    measurement: MeasurementSection = Field(default_factory=MeasurementSection)
    execution: ExecutionSection = Field(default_factory=ExecutionSection)
