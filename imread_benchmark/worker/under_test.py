"""The decoder under test, and the probe that says what a process really runs."""

import os
import sys
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

from imread_benchmark.decoders.contract import Decode, Decoder
from imread_benchmark.decoders.function import function_decoder
from imread_benchmark.worker.items import ContractError
from imread_benchmark.worker.usage import peak_memory, thread_count


@dataclass(frozen=True)
class DecoderUnderTest:
    """Names only, so that it can be pickled to a DataLoader worker."""

    target: str
    threads: int | None
    least_side: int | None = None
    """Given for a reduced decode."""

    @property
    def decoder(self) -> Decoder:
        target, _, folder = self.target.partition("@")
        if folder and folder not in sys.path:
            sys.path.append(folder)  # last, so that each environment's own copy is the one measured
        decoder: Decoder = function_decoder(target) if folder else resolve_name(target)
        return decoder

    def open(self) -> Decode:
        decode = self.decoder.open(self.threads)
        if self.threads is not None and (actual := self._read_threads()) != self.threads:
            raise ContractError(f"asked for {self.threads} threads, the library reports {actual}")
        if self.least_side:
            names: dict[str, Any] = {}
            exec(self.decoder.reduced_recipe or "", names)
            return partial(names["decode"], least=self.least_side)
        return decode

    def probe(self, worker_index: int | None = None) -> dict[str, object]:
        torch = sys.modules.get("torch")
        modules = {"numpy", "torch", self.decoder.contract.module} & sys.modules.keys()
        return {
            "pid": os.getpid(),
            "worker_index": worker_index,
            "os_threads": thread_count(),
            "decoder_threads": self._read_threads(),
            "torch_threads": torch.get_num_threads() if torch else None,
            "peak_memory_bytes": peak_memory(),
            "versions": {
                name: str(getattr(sys.modules[name], "__version__", "unknown")) for name in modules
            },
        }

    def _read_threads(self) -> int | None:
        read = self.decoder.read_threads
        return read() if read else None
