"""A user's own Dataset, in the script that `profile` has stopped."""

from dataclasses import dataclass

from imread_benchmark.pipeline.parts import Source


@dataclass(frozen=True, kw_only=True)
class Script(Source):
    script: str
    """The digest of its pipeline."""

    @property
    def name(self) -> str:
        return "your pipeline"
