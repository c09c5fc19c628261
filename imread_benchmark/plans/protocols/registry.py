"""Every protocol, by name."""

from imread_benchmark.pipeline.consumers.model import Model
from imread_benchmark.pipeline.consumers.sleep import Sleep
from imread_benchmark.pipeline.sources.in_memory import InMemory
from imread_benchmark.pipeline.sources.on_disk import OnDisk
from imread_benchmark.pipeline.sources.script import Script
from imread_benchmark.plans.protocols.loader_supply import LoaderSection
from imread_benchmark.plans.protocols.protocol import Protocol
from imread_benchmark.plans.protocols.script_supply import ScriptSection
from imread_benchmark.plans.protocols.storage_supply import StorageSection
from imread_benchmark.plans.protocols.train_step import SimulatedSection, TrainSection

DECODE_MEMORY = Protocol("decode-memory", "decoder-capacity")
LOADER_SUPPLY = Protocol("loader-supply", "loader-supply", LoaderSection, InMemory)
STORAGE_SUPPLY = Protocol("storage-supply", "storage-supply", StorageSection, OnDisk)
TRAIN_STEP = Protocol("train-step", "training", TrainSection, OnDisk, Model)
SIMULATED_STEP = Protocol("simulated-step", "loader-sizing", SimulatedSection, OnDisk, Sleep)
SCRIPT_SUPPLY = Protocol("script-supply", "script-supply", ScriptSection, Script)

PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        DECODE_MEMORY,
        LOADER_SUPPLY,
        STORAGE_SUPPLY,
        TRAIN_STEP,
        SIMULATED_STEP,
        SCRIPT_SUPPLY,
    )
}
