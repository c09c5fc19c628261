"""What is asked of `profile`, by a user or by `train compare`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

BLOCKS = 4


class BuiltIn(NamedTuple):
    """A script of ours, which reads only a sample of the user's images."""

    name: str
    command: Sequence[str]
    """What the user typed."""
    image_count: int


@dataclass(frozen=True, kw_only=True)
class Options:
    command: Sequence[str]
    output: Path
    loader: int | None = None
    step_ms: float | None = None
    timeout: float = 600
    allow_overwrite: bool = False
    searches: bool = True
    accepts_other_pixels: bool = False
    cache_gb: float | None = None
    blocks: int | None = None
    """By default `BLOCKS`, or fewer for slow samples."""
    worker_counts: Sequence[int] = ()
    """Those to try, if not the usual ones."""
    built_in: BuiltIn | None = None

    @property
    def root(self) -> Path:
        return self.output / (self.built_in.name if self.built_in else "profile")

    @property
    def log(self) -> Path:
        return self.output / f"{self.root.name}-log.txt"
