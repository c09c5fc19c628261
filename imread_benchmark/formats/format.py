"""What a format provides, and what its header says."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, Any]"
Decode: TypeAlias = "Callable[[bytes], Array]"

ORIENTATION_TAG = 274


class ImageError(ValueError):
    """Why a file gives no pixels. Whoever knows the file's name adds it."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message, self.fix = message, fix


class DamagedError(ImageError):
    """Most libraries decode this file without an error, and make up the missing pixels."""


class Header(NamedTuple):
    height: int
    width: int
    components: int
    """Samples in a pixel. An index into a palette is one."""
    bits: int = 8
    colour: str = "rgb"
    """Or "grey", "palette" or "cmyk"."""
    has_alpha: bool = False
    frames: int = 1
    orientation: int = 1
    """EXIF's number for the turn that the file asks for. It is never applied."""
    is_ordinary: bool = True
    """False if a general library, such as Pillow or OpenCV, may give wrong pixels for it."""
    refusal: str | None = None
    """Why its values are not one picture."""

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def raw_bytes(self) -> int:
        return self.height * self.width * self.pixel_bytes

    @property
    def pixel_bytes(self) -> int:
        channels = 4 if self.has_alpha else 1 if self.colour == "grey" else 3
        return channels * -(-self.bits // 8)


class Format(NamedTuple):
    name: str
    title: str
    suffixes: tuple[str, ...]
    signature: bytes
    """A regular expression for the file's first 64 bytes."""
    header: Callable[[BinaryIO], Header]
    pixels: Decode
    """As stored, with white at the type's maximum: (H, W) for grey, or else RGB or RGBA."""
    indices: Decode | None = None
    """For a file with a palette, (H, W)."""
    end: Callable[[bytes], int | None] | None = None
    """Where the image ends, if that can be told with no decoding. None if it is cut short."""
    check: Callable[[bytes], object] | None = None
    """Raises `DamagedError` as `pixels` would, at less cost."""


def to_full_range(values: Array, white: int) -> Array:
    """Stretch to 8 or 16 bits. Left as they are, 10-bit values would pass for a dark picture."""
    import numpy as np

    kind = np.uint8 if white <= 255 else np.uint16
    if white != (most := np.iinfo(kind).max):
        values = (np.minimum(values.astype(np.uint32), white) * most + white // 2) // white
    return values.astype(kind, copy=False)


def without_grey_alpha(pixels: Array) -> Array:
    """Grey with alpha becomes RGBA, and one channel loses its axis."""
    if pixels.shape[2:] == (2,):
        return pixels[..., [0, 0, 0, 1]]
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
