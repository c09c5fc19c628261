"""Every protocol, by name."""

from imread_benchmark.protocols.decode_memory import DecodeMemory
from imread_benchmark.protocols.loader_supply import LoaderSupply
from imread_benchmark.protocols.protocol import Protocol

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol for protocol in (DecodeMemory(), LoaderSupply())
}
