"""How the decoder is used. Which decoder it is, and its threads, a configuration says."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass

from imread_benchmark.pipeline.parts import Part


@dataclass(frozen=True, kw_only=True)
class Decoding(Part):
    reduced_decode: bool | None = None
    """A JPEG is scaled down while it is decoded."""
    allocator: str | None = None
    """With "keep", glibc keeps the memory that a decode frees."""
    image_folder: bool | None = None
    """torchvision's ImageFolder decodes and transforms."""
    fix: str | None = None
    """Changes to ImageFolder or to a script's Dataset, with a + between their names."""

    @property
    def fix_names(self) -> list[str]:
        return self.fix.split("+") if self.fix else []

    @property
    def changes(self) -> list[str]:
        chosen = {"reduced decode": self.reduced_decode, "kept memory": self.allocator}
        return [*self.fix_names, *(words for words, is_chosen in chosen.items() if is_chosen)]

    @property
    def requirements(self) -> Mapping[str, str]:
        return {"torchvision": "torchvision"} if self.image_folder else {}


def keep_freed_memory() -> bool:
    """What MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432 tell glibc."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    return bool(mallopt and mallopt(-1, 2**30) and mallopt(-3, 2**25))
