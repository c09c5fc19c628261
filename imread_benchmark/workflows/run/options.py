"""What the user asks of `run`."""

from dataclasses import dataclass, field
from pathlib import Path

from imread_benchmark.workflows.calls import command_words


@dataclass(frozen=True)
class Options:
    path: Path | None
    output: Path
    decoders: list[str]
    workers: list[int]
    batch_size: int | None
    crop: int
    sample: int | None
    blocks: int | None
    seed: int
    decode_only: bool
    screen: bool
    fresh: bool
    worker_python: Path | None
    environments: dict[str, Path] = field(default_factory=dict)

    @property
    def command(self) -> list[str]:
        """The call that measures the same sample afresh, from any directory."""
        valued = [
            *(("--decoder", name) for name in self.decoders),
            *(("--workers", count) for count in self.workers),
            *(("--environment", f"{name}={python}") for name, python in self.environments.items()),
            ("--batch-size", self.batch_size),
            ("--crop", self.crop),
            ("--sample", self.sample),
            ("--blocks", self.blocks),
            ("--seed", self.seed),
            ("--worker-python", self.worker_python),
        ]
        switches = {"--decode-only": self.decode_only, "--all": not self.screen, "--fresh": True}
        return command_words(["run", self.path], valued, switches)
