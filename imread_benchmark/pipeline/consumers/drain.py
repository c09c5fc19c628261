"""Take each batch and do nothing with it: the rate is what the pipeline can supply."""

from __future__ import annotations

from dataclasses import dataclass

from imread_benchmark.pipeline.parts import Consumer


@dataclass(frozen=True, kw_only=True)
class Drain(Consumer):
    """It has no settings, so it is the consumer of a pipeline that names no other."""
