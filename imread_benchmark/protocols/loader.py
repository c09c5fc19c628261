"""What the protocols with a DataLoader share: its settings, and what it needs."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from imread_benchmark.core.documents import Record
from imread_benchmark.core.text import plural
from imread_benchmark.core.typed import OneOrMany, Section, Word
from imread_benchmark.decoders.contract import Contract
from imread_benchmark.protocols.protocol import (
    PLAIN_PROCESS_BYTES,
    TORCH_PROCESS_BYTES,
    Footprint,
    Protocol,
    Settings,
)

MAXIMUM_WORKERS = 1024
MAXIMUM_BATCH_SIZE = 65536
MAXIMUM_CROP = 16384

StartMethod = Word[Literal["fork", "spawn", "forkserver"]]
Crop = Annotated[int, Field(ge=1, le=MAXIMUM_CROP)]

_OF_PROCESSES = ("persistent_workers", "multiprocessing_start_method")
_OF_WORKERS = ("prefetch_factor", "loader", *_OF_PROCESSES)


def with_workers(settings: Settings, workers: int) -> Settings:
    """Without workers, the workers' settings mean nothing, and must not change an ID."""
    idle = _OF_WORKERS if not workers else _OF_PROCESSES if "loader" in settings else ()
    return {key: value for key, value in settings.items() if key not in idle} | {"workers": workers}


class WorkerSettings(Record):
    workers: int
    batch_size: int
    prefetch_factor: int | None = None
    persistent_workers: bool | None = None
    multiprocessing_start_method: StartMethod | None = None

    def applying(self) -> Settings:
        return with_workers(self.model_dump(exclude_none=True), self.workers)

    @property
    def processes(self) -> int:
        return self.workers

    def forks(self, default_start: str) -> bool:
        method = self.multiprocessing_start_method or default_start
        return bool(self.processes) and method == "fork"

    @property
    def batches_in_flight(self) -> int:
        """The main process holds one batch while it takes the next."""
        return self.workers * (self.prefetch_factor or 0) + 2

    def footprint(
        self, *, held: int, decoding: int, in_flight: int, tensors: int, default_start: str
    ) -> Footprint:
        """Bytes that the dataset holds, that a decode takes and that are in flight as `tensors`."""
        process = TORCH_PROCESS_BYTES + held
        # A forked worker shares the imports and the bytes; any other gets its own.
        worker = PLAIN_PROCESS_BYTES if self.forks(default_start) else process
        memory = (
            process
            + self.processes * worker
            + max(self.workers, 1) * decoding
            + 2 * in_flight  # as built, and again as stacked, pickled or shared
        )
        if not (self.processes and tensors):
            return Footprint(memory, open_files=32 + 8 * self.workers)
        return Footprint(memory, in_flight, 32 + 8 * self.workers + tensors)  # a descriptor each

    def describe(self, *own: str) -> str:
        parts = [
            plural(self.workers, "worker"),
            f"batch {self.batch_size}",
            *own,
            self.multiprocessing_start_method,
            self.prefetch_factor not in (None, 2) and f"prefetch {self.prefetch_factor}",
            self.persistent_workers is False and "not persistent",
        ]
        return ", ".join(str(part) for part in parts if part)


class WorkersSection(Section):
    workers: OneOrMany[Annotated[int, Field(ge=0, le=MAXIMUM_WORKERS)]] = Field(
        min_length=1, max_length=64
    )
    batch_size: int = Field(default=1, ge=1, le=MAXIMUM_BATCH_SIZE)
    prefetch_factor: int = Field(default=2, ge=1, le=1024)
    persistent_workers: bool = True
    multiprocessing_start_method: StartMethod | None = None

    def expand(self) -> list[WorkerSettings]:
        return [WorkerSettings.model_validate(dict(self) | {"workers": n}) for n in self.workers]


def profiles_of(settings: Iterable[Settings]) -> list[dict[str, object]]:
    """The worker profiles that expand to these."""
    counts: dict[tuple[tuple[str, object], ...], dict[int, None]] = {}
    for each in sorted(settings, key=lambda each: int(each["workers"])):
        others = tuple(sorted(pair for pair in each.items() if pair[0] != "workers"))
        counts.setdefault(others, {})[int(each["workers"])] = None
    return [dict(others) | {"workers": list(workers)} for others, workers in counts.items()]


class LoaderProtocol(Protocol):
    needs_torch = True
    settings_model: ClassVar[type[WorkerSettings]] = WorkerSettings

    def conflict(self, settings: Settings, contract: Contract, default_start: str) -> str | None:
        if not contract.fork_safe and self.settings_model.model_validate(settings).forks(
            default_start
        ):
            return f"{contract.name} hangs after fork: set multiprocessing_start_method to spawn"
        return None
