"""Read what the kernel shows in /proc and /sys, any of which may be absent or forbidden."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Mount(NamedTuple):
    device_number: str
    root: Path
    """The folder of the filesystem that appears at `point`."""
    point: Path
    filesystem: str
    source: str
    options: list[str]


def kernel_text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def mounts(proc: Path) -> Iterator[Mount]:
    """The mount table of the process whose folder this is, in the order of mounting."""
    for line in filter(None, kernel_text(proc / "mountinfo").split("\n")):
        place, _, rest = line.partition(" - ")
        _, _, number, root, point, *_ = place.split(" ")
        filesystem, source, options = rest.split(" ", 2)
        yield Mount(number, _path(root), _path(point), filesystem, source, options.split(","))


def _path(escaped: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
