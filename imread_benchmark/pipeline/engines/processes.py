"""torch's DataLoader: with worker processes, or with none."""

from dataclasses import dataclass

from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.parts import Engine


@dataclass(frozen=True, kw_only=True)
class Processes(Engine):
    NAME = "processes"
    MARK = ("loader", None)
    persistent_workers: bool | None = None
    multiprocessing_start_method: str | None = None

    @property
    def loader(self) -> Call:
        options = {
            "prefetch_factor": None if self.prefetch_factor == 2 else self.prefetch_factor,
            "persistent_workers": self.persistent_workers,
            "multiprocessing_context": self.multiprocessing_start_method,
            "pin_memory": self.pin_memory,
        }
        unusual = {key: value for key, value in options.items() if value}
        return Call("torch.utils.data:DataLoader", {"num_workers": self.workers, **unusual})

    @property
    def processes(self) -> int:
        return self.workers

    @property
    def start_method(self) -> str | None:
        return self.multiprocessing_start_method

    @property
    def is_persistent(self) -> bool:
        return bool(self.persistent_workers)

    @property
    def words(self) -> list[str]:
        method = [self.start_method] if self.start_method else []
        restarts = ["not persistent"] if self.persistent_workers is False else []
        return [*method, *super().words, *restarts]
