"""A configuration: a protocol, a decoder and a pipeline, as plans give it and bundles store it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

from imread_benchmark.core.documents import Record, omitted_if
from imread_benchmark.core.ids import canonical_json, make_id
from imread_benchmark.core.text import plural
from imread_benchmark.decoders.registry import (
    REFERENCE,
    environment_of,
    lead,
    library_of,
    load_adapter,
)
from imread_benchmark.pipeline.consumers.model import Model
from imread_benchmark.pipeline.memory import (
    PLAIN_PROCESS_BYTES,
    TORCH_PROCESS_BYTES,
    Footprint,
    WorkloadSize,
)
from imread_benchmark.pipeline.parts import Step
from imread_benchmark.pipeline.pipeline import Pipeline
from imread_benchmark.pipeline.sources.on_disk import OnDisk
from imread_benchmark.pipeline.sources.script import Script
from imread_benchmark.plans.protocols.registry import PROTOCOLS


class Configuration(Record):
    protocol_id: str
    method_version: int
    decoder: str
    threads: int | None
    """None is the library's default."""
    settings: dict[str, bool | int | str]
    code_digest: str | None = None
    model_digest: str | None = omitted_if(None)
    medium: str | None = None
    """The filesystem and the kind of disk that it reads, once a machine has the plan."""
    accelerator: str | None = omitted_if(None)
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
    def settings_key(self) -> str:
        """Equal for the configurations that differ only in their decoder and its threads."""
        return canonical_json([self.protocol_id, self.settings]).decode()

    @cached_property
    def baseline_key(self) -> str:
        """The `settings_key` of the configuration that it is compared with."""
        settings = self.pipeline.baseline.settings if self.pipeline else self.settings
        return canonical_json([self.protocol_id, settings]).decode()

    @cached_property
    def pipeline(self) -> Pipeline | None:
        """The settings, parsed. None for a bare decode, and for a later release's protocol."""
        protocol = PROTOCOLS.get(self.protocol_id)
        if not (protocol and protocol.source):
            return None
        pipeline = Pipeline.parse(self.settings)
        step = type(pipeline.step) if pipeline.step else None
        if (type(pipeline.source), step) != (protocol.source, protocol.step):
            raise ValueError(f"its settings are not those of {protocol.name}")
        return pipeline

    @property
    def on_disk(self) -> OnDisk | None:
        return self.pipeline.on_disk if self.pipeline else None

    @property
    def script(self) -> Script | None:
        return self.pipeline.script if self.pipeline else None

    @property
    def step(self) -> Step | None:
        return self.pipeline.step if self.pipeline else None

    @property
    def model(self) -> Model | None:
        return self.pipeline.model if self.pipeline else None

    @property
    def gpu(self) -> str | None:
        return self.pipeline.gpu if self.pipeline else None

    @property
    def is_ceiling(self) -> bool:
        return bool(self.pipeline and self.pipeline.is_ceiling)

    @property
    def is_lossy(self) -> bool:
        """Whether it reads a resized copy."""
        return bool(self.on_disk and self.on_disk.stored_as.is_lossy)

    @property
    def can_be_frozen(self) -> bool:
        return not self.pipeline or self.pipeline.is_cpu_bound

    @property
    def library(self) -> str:
        return library_of(self.decoder)

    @property
    def environment(self) -> str | None:
        return environment_of(self.decoder)

    @property
    def decodes(self) -> bool:
        pre_decoded = self.on_disk and self.on_disk.container.pre_decoded
        return not (pre_decoded or self.is_ceiling or self.script)

    @property
    def workers(self) -> int | None:
        workers = self.settings.get("workers")
        return None if workers is None else int(workers)

    @property
    def worker_processes(self) -> int:
        return self.pipeline.engine.processes if self.pipeline else self.workers or 0

    def changed(self, **fields: object) -> Self:
        """`model_copy` would keep the cached ID."""
        return self.model_validate(self.model_dump() | fields)

    def footprint(self, workload: WorkloadSize, default_start: str) -> Footprint:
        """Estimate a run's needs. `default_start` is the interpreter's start method."""
        if self.pipeline:
            return self.pipeline.footprint(workload, default_start)
        is_heavy = load_adapter(self.decoder).contract.is_heavy
        process = TORCH_PROCESS_BYTES if is_heavy else PLAIN_PROCESS_BYTES
        return Footprint(process + workload.compressed_bytes + workload.decoding_bytes)

    def __str__(self) -> str:
        parts = (
            self.protocol_id,
            self.decoder if self.decodes else "",
            plural(self.threads, "thread") if self.threads and self.decodes else "",
            *([self.pipeline.name, *self.pipeline.conditions] if self.pipeline else []),
        )
        return ", ".join(filter(None, parts))


def baseline_decoders(configs: Iterable[Configuration]) -> dict[str, tuple[str, int | None]]:
    """By protocol: Pillow. Layouts and scripts, though, are compared even without it."""
    found: dict[str, list[tuple[str, int | None]]] = {}
    for config in configs:
        is_own = config.on_disk or config.script
        decoder = (config.decoder, config.threads) if is_own else (REFERENCE, None)
        found.setdefault(config.protocol_id, []).append(decoder)
    return {protocol_id: lead(decoders) for protocol_id, decoders in found.items()}
