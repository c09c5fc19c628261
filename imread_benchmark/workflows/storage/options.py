"""What the user asks of `storage compare`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from imread_benchmark.workflows.calls import command_words


@dataclass(frozen=True)
class Options:
    """None is for the job to decide."""

    path: Path | None
    paired_with: Path | None
    options_file: Path | None
    lr_name: str | None
    crop: int | None
    resized: bool
    scale: int | None
    cache: str | None
    disks: list[Path]
    layouts: list[str]
    workers: int | None
    batch_size: int | None
    sample: int | None
    blocks: int
    seed: int
    fresh: bool
    output: Path
    worker_python: Path | None

    def filled(self, **defaults: Any) -> Self:
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})

    @property
    def command(self) -> list[str]:
        valued = [
            ("--paired-with", self.paired_with),
            ("--options", self.options_file),
            ("--lr-name", self.lr_name),
            ("--crop", self.crop),
            ("--scale", self.scale),
            ("--cache", self.cache),
            *(("--disk", disk) for disk in self.disks),
            *(("--layout", layout) for layout in self.layouts),
            ("--workers", self.workers),
            ("--batch-size", self.batch_size),
            ("--sample", self.sample),
            ("--blocks", self.blocks),
            ("--seed", self.seed),
            ("--worker-python", self.worker_python),
        ]
        switches = {"--resized": self.resized, "--fresh": True}
        return command_words(["storage", "compare", self.path], valued, switches)
