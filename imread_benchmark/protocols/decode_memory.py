"""`decode-memory`: one process decodes bytes that it already holds."""

from imread_benchmark.decoders.contract import Contract
from imread_benchmark.protocols.protocol import (
    PLAIN_PROCESS_BYTES,
    TORCH_PROCESS_BYTES,
    Footprint,
    Protocol,
    Settings,
    WorkloadSize,
)


class DecodeMemory(Protocol):
    name = "decode-memory"
    method_version = 1
    claim = "decoder-capacity"
    trial = "imread_benchmark.worker.decode_memory:DecodeMemory"

    def turn_unit(self, settings: Settings) -> int:
        return 1

    def footprint(
        self, settings: Settings, contract: Contract, workload: WorkloadSize, default_start: str
    ) -> Footprint:
        process = TORCH_PROCESS_BYTES if contract.is_heavy else PLAIN_PROCESS_BYTES
        return Footprint(process + workload.compressed_bytes + workload.decoding_bytes)
