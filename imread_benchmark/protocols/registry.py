"""Every protocol, by name."""

from imread_benchmark.protocols.decode_memory import DecodeMemory
from imread_benchmark.protocols.loader_supply import LoaderSupply
from imread_benchmark.protocols.protocol import Protocol
from imread_benchmark.protocols.storage_supply import StorageSupply
from imread_benchmark.protocols.train_step import SimulatedStep, TrainStep

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol
    for protocol in (DecodeMemory(), LoaderSupply(), StorageSupply(), TrainStep(), SimulatedStep())
}
