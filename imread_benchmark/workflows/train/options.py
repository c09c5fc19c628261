"""What the user asks of `train compare`."""

from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.workflows.calls import command_words


@dataclass(frozen=True)
class Options:
    """None is for the job to decide."""

    path: Path
    paired_with: Path | None
    lr_name: str | None
    scale: int | None
    model: str | None
    device: str | None
    step_ms: float | None
    batch_size: int | None
    crop: int | None
    resize: int | None
    resized: bool
    present_decoder: str | None
    present_workers: int | None
    decoders: list[str]
    workers: list[int]
    exact_pixels: bool
    sample: int | None
    blocks: int
    seed: int
    fresh: bool
    output: Path
    worker_python: Path | None

    @property
    def command(self) -> list[str]:
        """The call that measures the same sample afresh, from any directory."""
        names = (
            *("paired_with", "lr_name", "scale", "model", "device", "step_ms", "batch_size"),
            *("crop", "resize", "present_decoder", "present_workers", "sample", "blocks", "seed"),
            "worker_python",
        )
        valued = [
            *((f"--{name.replace('_', '-')}", getattr(self, name)) for name in names),
            *(("--decoder", name) for name in self.decoders),
            *(("--workers", count) for count in self.workers),
        ]
        switches = {"--resized": self.resized, "--exact-pixels": self.exact_pixels, "--fresh": True}
        return command_words(["train", "compare", self.path], valued, switches)
