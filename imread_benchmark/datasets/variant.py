"""One workload of a controlled package: its long edge and quality, which its name spells."""

import re
from typing import NamedTuple, Self

DESIGN = "controlled"
"""In a package's provenance. Only the controlled builder writes it."""


class Variant(NamedTuple):
    long_edge: int | None
    """None is the source's own size."""
    quality: int

    @property
    def workload_id(self) -> str:
        size = f"le{self.long_edge:04}" if self.long_edge else "native"
        return f"controlled-{size}-q{self.quality:03}"

    @property
    def order(self) -> tuple[bool, int, int]:
        return self.long_edge is None, self.long_edge or 0, self.quality

    @classmethod
    def parse(cls, workload_id: str) -> Self | None:
        found = re.fullmatch(r"controlled-(?:le([0-9]+)|native)-q([0-9]+)", workload_id)
        return cls(int(found[1]) if found[1] else None, int(found[2])) if found else None
