"""What the user asks of any job that leaves a report."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from imread_benchmark.core.ids import DEFAULT_SEED
from imread_benchmark.core.text import path_text
from imread_benchmark.jobs.arguments import (
    Field,
    Fresh,
    ImagesOrSample,
    Output,
    Seed,
    Split,
    WorkerPython,
)
from imread_benchmark.layouts.patterns import is_pattern

if TYPE_CHECKING:
    from imread_benchmark.datasets.source import Subset

_FLAGS = {
    "decoders": "--decoder",
    "disks": "--disk",
    "environments": "--environment",
    "keeps_all": "--all",
    "layouts": "--layout",
    "options_file": "--options",
}
"""Any other field is named as its flag."""


@dataclass(frozen=True, kw_only=True)
class SubsetOptions:
    split: Split = None
    field: Field = None

    @property
    def subset(self) -> "Subset":
        from imread_benchmark.datasets.source import Subset  # pydantic, which --help never needs

        return Subset(self.split, self.field)


@dataclass(frozen=True, kw_only=True)
class SampleOptions(SubsetOptions):
    """None is for the job to decide."""

    path: ImagesOrSample = None
    sample: int | None = None
    seed: Seed = DEFAULT_SEED


@dataclass(frozen=True, kw_only=True)
class JobOptions(SampleOptions):
    COMMAND: ClassVar[str]
    output: Output = None
    blocks: int | None = None
    fresh: Fresh = False
    worker_python: WorkerPython = None

    def filled(self, **defaults: Any) -> Self:
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})

    @property
    def command(self) -> list[str]:
        """The call that measures the same sample afresh, from any directory."""
        words = ["imread-benchmark", *self.COMMAND.split()]
        if self.path:
            words.append(_text(self.path))
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in ("path", "output", "fresh") or value is None or value is False:
                continue
            flag = _FLAGS.get(field.name, f"--{field.name.replace('_', '-')}")
            if isinstance(value, dict):
                value = [f"{name}={_text(item)}" for name, item in value.items()]
            for item in value if isinstance(value, list) else [value]:
                words += [flag] if item is True else [flag, _text(item)]
        return [*words, "--fresh"]


def _text(value: object) -> str:
    """A path is made absolute, unless it is a program's name to be found on PATH."""
    if isinstance(value, Path) and (value.exists() or is_pattern(value)):
        value = value.absolute()
    return path_text(str(value))
