"""`loader-supply`: a real DataLoader delivers batches to its main process."""

from typing import Annotated, Literal, Self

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
    ProtocolSection,
    Settings,
    WorkloadSize,
)

MAXIMUM_WORKERS = 1024
MAXIMUM_BATCH_SIZE = 65536
MAXIMUM_CROP = 16384

Delivery = Word[Literal["array", "tensor"]]
StartMethod = Word[Literal["fork", "spawn", "forkserver"]]
Crop = Annotated[int, Field(ge=1, le=MAXIMUM_CROP)]


class LoaderSettings(Record):
    workers: int
    batch_size: int
    delivery: Delivery
    crop: int | None = None
    prefetch_factor: int | None = None
    persistent_workers: bool | None = None
    multiprocessing_start_method: StartMethod | None = None

    def applying(self) -> Settings:
        """Without workers, the workers' settings mean nothing, and must not change an ID."""
        unused = {"prefetch_factor", "persistent_workers", "multiprocessing_start_method"}
        return self.model_dump(exclude_none=True, exclude=None if self.workers else unused)

    def forks(self, default_start: str) -> bool:
        return bool(self.workers) and (self.multiprocessing_start_method or default_start) == "fork"


class WorkerProfile(Section):
    workers: OneOrMany[Annotated[int, Field(ge=0, le=MAXIMUM_WORKERS)]] = Field(
        min_length=1, max_length=64
    )
    batch_size: int = Field(default=1, ge=1, le=MAXIMUM_BATCH_SIZE)
    prefetch_factor: int = Field(default=2, ge=1, le=1024)
    persistent_workers: bool = True
    multiprocessing_start_method: StartMethod | None = None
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
                workers=workers,
                batch_size=profile.batch_size,
                delivery=profile.delivery or self.delivery,
                crop=profile.crop or self.crop,
                prefetch_factor=profile.prefetch_factor,
                persistent_workers=profile.persistent_workers,
                multiprocessing_start_method=profile.multiprocessing_start_method,
            ).applying()
            for profile in self.worker_profiles
            for workers in profile.workers
        ]

    @classmethod
    def of(cls, settings: list[Settings]) -> Self:
        counts: dict[tuple[tuple[str, object], ...], list[int]] = {}
        for each in sorted(settings, key=lambda each: int(each["workers"])):
            others = tuple(sorted(pair for pair in each.items() if pair[0] != "workers"))
            counts.setdefault(others, []).append(int(each["workers"]))
        profiles = [dict(others) | {"workers": workers} for others, workers in counts.items()]
        return cls.model_validate({"worker_profiles": profiles})


class LoaderSupply(Protocol):
    name = "loader-supply"
    method_version = 1
    claim = "loader-supply"
    trial = "imread_benchmark.worker.loader_supply:LoaderSupply"
    section = LoaderSection
    needs_torch = True
    divisible = False  # a loader prefetches: only a drained pass leaves no work off the clock

    def footprint(
        self, settings: Settings, contract: Contract, workload: WorkloadSize, default_start: str
    ) -> Footprint:
        loader = LoaderSettings.model_validate(settings)
        # The main process holds one batch while it takes the next.
        batches = loader.workers * (loader.prefetch_factor or 0) + 2
        images = batches * loader.batch_size
        in_flight = 3 * (images * loader.crop**2 if loader.crop else workload.largest(images))
        process = TORCH_PROCESS_BYTES + workload.compressed_bytes
        # A forked worker shares the imports and the bytes; any other gets its own.
        worker = PLAIN_PROCESS_BYTES if loader.forks(default_start) else process
        memory = (
            process
            + loader.workers * worker
            + max(loader.workers, 1) * workload.decoding_bytes
            + 2 * in_flight  # as built, and again as stacked, pickled or shared
        )
        if not loader.workers or loader.delivery == "array":
            return Footprint(memory, open_files=32 + 8 * loader.workers)
        tensors = batches if loader.crop else images  # each holds a file descriptor
        return Footprint(memory, in_flight, 32 + 8 * loader.workers + tensors)

    def conflict(self, settings: Settings, contract: Contract, default_start: str) -> str | None:
        if not contract.fork_safe and LoaderSettings.model_validate(settings).forks(default_start):
            return f"{contract.name} hangs after fork: set multiprocessing_start_method to spawn"
        return None

    def describe(self, settings: Settings) -> str:
        loader = LoaderSettings.model_validate(settings)
        parts = [
            plural(loader.workers, "worker"),
            f"batch {loader.batch_size}",
            loader.delivery,
            loader.crop and f"crop {loader.crop}",
            loader.multiprocessing_start_method,
            loader.prefetch_factor not in (None, 2) and f"prefetch {loader.prefetch_factor}",
            loader.persistent_workers is False and "not persistent",
        ]
        return ", ".join(str(part) for part in parts if part)
