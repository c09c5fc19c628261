"""A sleep in place of a training step."""

import time
from dataclasses import dataclass

from imread_benchmark.pipeline.call import Call
from imread_benchmark.pipeline.parts import Step


class SleepStep:
    """It takes neither the CPU nor the interpreter's lock, which a real step does."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __call__(self, _batch: object) -> None:
        time.sleep(self._seconds)


@dataclass(frozen=True, kw_only=True)
class Sleep(Step):
    step_microseconds: int

    def function(self, scale: int | None, folder: str) -> Call:
        return Call.of(SleepStep, seconds=self.step_microseconds / 1e6)

    @property
    def words(self) -> list[str]:
        return [f"simulated step of {self.step_microseconds / 1000:g} ms"]
