"""What a container is: a way to store images or tiles, to write them and to read them."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.formats.format import Array, Decode
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.reader import Reader
from imread_benchmark.layouts.streams import Stream

TRAINNER, BASICSR = "traiNNer", "BasicSR"


class Entry(NamedTuple):
    """A stored image or tile."""

    key: str
    suffix: str
    data: bytes
    meta_line: str = ""
    is_eight_bit: bool = True


Write = Callable[[list[Entry]], None]


@dataclass(frozen=True, eq=False)
class Container:
    name: str
    reader: Callable[[str, Decode, bool], Reader]
    """From a root, the function for entries that are image files, and the value of `switch`."""
    writer: Callable[[Path], AbstractContextManager[Write]]
    dataset: str
    """The class of `imread_benchmark.data` that reads it."""
    encode: Callable[[str, Array], Entry] | None = None
    """From a key and grey, BGR or BGRA pixels. Without it, entries are image files."""
    stream: type[Stream] | None = None
    """If it is read in order.
    `reader` then only checks a layout that we built, and each `writer` adds one file."""
    switch: str | None = None
    """The setting that gives it a second way to be read: mmap or readahead."""
    command: tuple[str, ...] = ()
    """What follows `dataset` in the command that converts whole images."""
    name_ending: str = ""
    """Of the output in that command."""
    trainers: tuple[str, ...] = ()
    """Those that read it as they are."""
    libraries: tuple[str, ...] = ()
    """Others that read it."""
    requirements: Mapping[str, str] = field(default_factory=dict)
    is_lmdb: bool = False

    @property
    def pre_decoded(self) -> bool:
        return self.encode is not None


def unstorable(key: str, cause: str) -> LayoutError:
    return LayoutError(f"{key}: cannot be stored under that name: {cause}", "rename the image")
