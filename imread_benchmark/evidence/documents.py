"""The files of a bundle."""

from typing import Annotated, Literal

from pydantic import Field

from imread_benchmark.core.documents import Document, Id, Record, omitted_if
from imread_benchmark.environments.disk import Disk
from imread_benchmark.environments.environment import EnvironmentDescriptor
from imread_benchmark.environments.platform import PlatformDescriptor
from imread_benchmark.environments.runner import Runner
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.plans.plan import PlanIdentity
from imread_benchmark.plans.schema import Start

Seconds = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0, lt=2**63)]


class LayoutRecord(Record):
    """The derived layout that a run read, HR and LR together."""

    layout_id: Id
    entry_count: Positive
    bytes_on_disk: Count
    conversion_seconds: Seconds | None
    """On all cores, until it was on the disk. None for the plain files."""
    disk: Disk
    squared_errors: tuple[Annotated[float, Field(ge=0)], ...] | None = omitted_if(None)
    """Of a resized copy: for each image, the mean one of its worst crop."""


class Provenance(Document, PlanIdentity):
    kind: Literal["run"] = "run"
    start: Start = "exec"
    """A bundle says it even where it is the default."""
    run_key: Id
    experiment_name: str
    label: str | None
    config: Configuration
    support_set_id: Id
    item_count: Positive
    block: Count
    position: Count
    turn_group: list[Id]
    """The keys of the runs that it took turns with, its own included."""
    environment: EnvironmentDescriptor
    platform: PlatformDescriptor
    runner: Runner
    started_at: str
    layout: LayoutRecord | None = None
    campaign_is_sealed: bool = False
    """Whether its campaign's record has a checksum, so that taking that out is seen too."""


class Cost(Record):
    """Of the whole process tree, inside the turns."""

    user_seconds: Seconds
    system_seconds: Seconds
    minor_faults: Count
    major_faults: Count


class Reading(Record):
    """What was seen of turns that read a disk."""

    resident_shares: list[Annotated[float, Field(ge=0, le=1)]] = Field(min_length=1)
    """Of the layout in the page cache, before each turn."""
    read_bytes: Count
    """What the process tree really fetched."""
    batch_wait_nanoseconds: list[Count]
    """For each full batch."""


class Stepping(Record):
    """Of each timed step. Its wait for data is in the `Reading`."""

    compute_nanoseconds: list[Count]
    losses: list[float]
    """Empty for a simulated step."""


class Retake(Record):
    """A turn's first try, which met a pause of the machine and does not count."""

    turn: int = Field(ge=0)
    nanoseconds: Positive


class Pass(Cost):
    logical_repeats: Positive
    turn_items: list[Positive] = Field(min_length=1)
    turn_nanoseconds: list[Positive] = Field(min_length=1)
    reading: Reading | None = None
    stepping: Stepping | None = None
    retakes: list[Retake] = Field(default_factory=list)
    frozen_turns: Positive | None = omitted_if(None)
    """How often a frozen run was thawed. Its pass is then recorded as one turn, of thawed time."""


class Calibration(Record):
    logical_repeats: Positive
    seconds_per_item: float = Field(gt=0)
    fixed_seconds: Seconds
    turn_multiple: Positive = 1


class Samples(Document):
    kind: Literal["samples"] = "samples"
    calibration: Calibration
    passes: list[Pass] = Field(min_length=1)


class Phase(Record):
    """Counted from the worker's start."""

    name: str
    start_nanoseconds: Count
    end_nanoseconds: Count


class Events(Document):
    kind: Literal["events"] = "events"
    phases: list[Phase]


class Probe(Record):
    pid: int
    worker_index: int | None
    os_threads: int | None
    decoder_threads: int | None
    torch_threads: int | None
    peak_memory_bytes: Count
    versions: dict[str, str]


class Processes(Record):
    process: Probe
    workers: list[Probe] = Field(default_factory=list)
    start_method: str | None = None
    sees_whole_tree: bool
    """False where live children's CPU time cannot be read."""
    waiting_cpu_seconds: Seconds
    first_loss: float | None = None
    """Of the model before it had learnt anything."""
    squared_errors: list[Annotated[float, Field(ge=0)]] | None = None
    """For a reduced decode, each image's mean against Pillow's whole one."""

    @property
    def knows_cpu_time(self) -> bool:
        return self.sees_whole_tree or not self.workers


class Disturbance(Record):
    """What else happened while the run's turn group was timed. None: not known here."""

    seconds: Seconds
    other_cpu_seconds: Seconds | None
    steal_seconds: Seconds
    throttled_seconds: Seconds
    swapped_bytes: Count


class Runtime(Document, Processes):
    kind: Literal["runtime"] = "runtime"
    disturbance: Disturbance


class Summary(Document):
    kind: Literal["summary"] = "summary"
    images: int
    timed_seconds: float
    images_per_second: float
    cpu_seconds_per_image: float | None
    system_share: float | None
    page_faults_per_image: float | None
    peak_memory_bytes: int
    """The sum of each process's peak. Shared pages count in each, so it is an upper bound."""


class Marker(Document):
    kind: Literal["bundle"] = "bundle"
    run_key: Id
    bundle_id: Id
    files: dict[str, Id]
