"""Read a trainer's list of the images that count, as Real-ESRGAN's `meta_info` is."""

import codecs
import os
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.core.errors import InputError

_PAIR = re.compile(r"(?<=\.\w{3}) *,|(?<=\.\w{4}) *,")
_SHAPE = re.compile(r"\s+\([\d, ]+\)(\s+\d+)?$")


class Listed(NamedTuple):
    hr: str
    lr: str | None


def read_listing(path: Path, roots: list[Path], known: Container[str]) -> Iterator[Listed]:
    """A line is `NAME`, `NAME (480,480,3)` or `HR_NAME, LR_NAME`. `known` are the HR names."""
    for line in listing_lines(path):
        if (whole := _below(roots[0], line)) in known:
            yield Listed(whole, None)
        elif names_a_pair(line):
            hr, lr = _PAIR.split(line, maxsplit=1)
            yield Listed(_below(roots[0], hr), _below(roots[-1], lr))
        else:
            yield Listed(_below(roots[0], _SHAPE.sub("", line)), None)


def listing_lines(path: Path) -> list[str]:
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", "give the list of images") from error
    # As file names are decoded, so that the two match in any locale.
    lines = [line for raw in data.splitlines() if (line := os.fsdecode(raw).strip())]
    if b"\0" in data or not lines:
        raise InputError(f"{path}: not a list of images", "write a path a line, in UTF-8")
    return lines


def names_a_pair(line: str) -> bool:
    return bool(_PAIR.search(line))


def _below(root: Path, name: str) -> str:
    return os.path.relpath(root / name.strip().replace("\\", "/"), root)
