"""How the decoder is used. Which decoder it is, and its threads, a configuration says."""

from collections.abc import Mapping
from dataclasses import dataclass

from imread_benchmark.pipeline.parts import Part

RETIRED_FIXES = {
    "resize": "write resample, which is exact",
    "decode": "write region, or measure the decoder without image_folder",
}
"""Stored plans and bundles may name these, but they cannot run. Each has its upgrade step."""


@dataclass(frozen=True, kw_only=True)
class Decoding(Part):
    reduced_decode: bool | None = None
    """A JPEG is scaled down while it is decoded."""
    allocator: str | None = None
    """With "keep", glibc keeps the memory that a decode frees."""
    image_folder: bool | None = None
    """torchvision's ImageFolder decodes and transforms."""
    fix: str | None = None
    """Speed-ups of ImageFolder or of a script's Dataset, with a + between their names."""

    @property
    def fix_names(self) -> list[str]:
        return self.fix.split("+") if self.fix else []

    @property
    def has_inexact_fix(self) -> bool:
        return not {"reduce", "resize"}.isdisjoint(self.fix_names)

    @property
    def changes(self) -> list[str]:
        chosen = {"reduced decode": self.reduced_decode, "kept memory": self.allocator}
        return [*self.fix_names, *(words for words, is_chosen in chosen.items() if is_chosen)]

    @property
    def requirements(self) -> Mapping[str, str]:
        return {"torchvision": "torchvision"} if self.image_folder else {}
