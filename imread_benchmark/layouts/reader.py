"""What every layout's reader gives. A reader holds only paths and keys, so it can be pickled."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

from imread_benchmark.formats.format import Array, Decode, ImageError
from imread_benchmark.layouts.errors import LayoutError


class View(NamedTuple):
    pixels: Array
    """A whole image. It may lie in a mapping, so what is kept must be copied."""
    order: str
    """BGR or RGB."""
    file: bytes | None = None
    """What it was decoded from."""


class Reader(ABC):
    root: str
    keys: list[str]

    @abstractmethod
    def stored(self, key: str) -> bytes:
        """The entry's bytes, as they lie on the disk."""

    @abstractmethod
    def view(self, key: str) -> View: ...

    @abstractmethod
    def tree(self) -> tuple[list[str], Collection[str]]:
        """Each key as a path, and the folders, even the empty ones: what classes come from."""

    def release(self) -> None:  # noqa: B027
        """Let go of what this process holds open. The next read opens it again."""

    def name_of(self, key: str) -> str:
        """Below the root."""
        return key

    def where(self, key: str) -> str:
        return f"{self.root}/{self.name_of(key)}"

    def named(self, key: str, error: ImageError) -> LayoutError:
        return LayoutError(f"{self.where(key)}: {error.message}", error.fix)


class DecodingReader(Reader):
    """Its entries are image files."""

    decode: Decode

    def view(self, key: str) -> View:
        data = self.stored(key)
        return View(decode_named(self.decode, data, self.where(key)), "RGB", data)


def decode_named(decode: Decode, data: bytes, where: str) -> Array:
    try:
        return decode(data)
    except MemoryError:
        raise
    except ImageError as error:
        raise LayoutError(f"{where}: {error.message}", error.fix) from error
    except Exception as error:  # each library has kinds of its own
        fix = "`imread-benchmark dataset check` finds such files"
        raise LayoutError(f"{where}: cannot be decoded: {error}", fix) from error
