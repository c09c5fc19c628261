"""A user's own Dataset, in the script that `profile` has stopped."""

from dataclasses import dataclass

from imread_benchmark.pipeline.parts import Source

APPLY = "apply"
"""In a run's `fix`: every speed-up that `apply` uses by default."""
WORKERS, UINT8, FLOAT32, ONE_THREAD = "workers", "uint8", "float32", "one-thread"
COPY, TILES = "copy", "tiles"
"""These would change what a script means, so they are measured and never applied."""


@dataclass(frozen=True, kw_only=True)
class Script(Source):
    script: str
    """Which Dataset it is."""
    hit_percent: int | None = None
    """Of the samples, those that the cache holds."""
    fill_percent: int | None = None
    """Those that are new, and that it has room for."""

    @property
    def name(self) -> str:
        return "your pipeline"

    @property
    def changes(self) -> list[str]:
        shares = {"cached": self.hit_percent, "being cached": self.fill_percent}
        return [f"{percent}% {words}" for words, percent in shares.items() if percent]
