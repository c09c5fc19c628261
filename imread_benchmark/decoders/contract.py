"""What an adapter declares, and what it provides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Pixels: TypeAlias = "NDArray[np.uint8]"
Decode: TypeAlias = "Callable[[bytes], Pixels]"


@dataclass(frozen=True, kw_only=True)
class Contract:
    """Facts about a decoder that can be read without importing its library."""

    name: str
    distribution: str
    """What `pip install` takes."""
    module: str
    """The library's top-level module."""
    formats: tuple[str, ...] = ("jpeg",)
    """Those that it reads, by their names in `formats/`. It is not blamed for refusing others."""
    fork_safe: bool = True
    """False if the library hangs in a process forked after it was used."""
    imports_torch: bool = False
    imports_framework: bool = False
    """True if it is as slow to import, and as large, as torch, without being torch."""
    in_dataloader: bool = True
    """False if it is not to share a process with torch: only its decoding alone is measured."""
    system_library: str | None = None
    """What it needs that pip does not bring. `open` raises without it."""
    install_help: str | None = None
    """How to get that, or whatever else `pip install` leaves unsaid."""

    def reads(self, file_format: str) -> bool:
        """With no formats, as for a user's function, it may read any."""
        return file_format in self.formats or not self.formats

    @property
    def is_heavy(self) -> bool:
        return self.imports_torch or self.imports_framework


@dataclass(frozen=True, kw_only=True)
class Decoder:
    """An adapter. Its module imports the library inside these functions, never at the top."""

    contract: Contract
    open: Callable[[int | None], Decode]
    """Given a thread count, or None for the library's default, return the decode function.

    That function turns bytes into a new `uint8` array of shape (H, W, 3): RGB, C order, as stored.
    It raises `NotImplementedError` for a kind of file that its library is not made for.
    `open` may be called more than once in a process.
    """
    read_threads: Callable[[], int] | None = None
    """The library's thread count. Without it, a plan cannot set one."""
    native_codec: Callable[[], str | None] | None = None
    """The JPEG codec and its version. It runs before every campaign, so it must be quick."""
    recipe: Callable[[], str] | None = None
    """Standalone Python that defines `decode(data)` as it is measured."""
    reduced_recipe: str | None = None
    """The same for `decode(data, least)`, which may scale a JPEG down in its DCT, as long as
    both sides keep `least` pixels. This very text is what is measured.
    """
