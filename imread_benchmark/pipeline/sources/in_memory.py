"""The files' bytes, which the process already holds."""

from dataclasses import dataclass

from imread_benchmark.pipeline.memory import WorkloadSize
from imread_benchmark.pipeline.parts import Source


@dataclass(frozen=True, kw_only=True)
class InMemory(Source):
    delivery: str
    """array or tensor."""

    @property
    def gives_tensors(self) -> bool:
        return self.delivery == "tensor"

    def held_bytes(self, workload: WorkloadSize) -> int:
        return workload.compressed_bytes

    def words_with(self, transforms: list[str]) -> list[str]:
        return [self.delivery, *transforms]
