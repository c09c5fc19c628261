"""A warning as a value: what was seen, and what to do about it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    kind: str
    message: str
    advice: str
