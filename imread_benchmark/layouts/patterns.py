"""A path that names many files, such as `train-{000000..000146}.tar` or `data/train-*.parquet`."""

import glob
import itertools
import math
import os
import re
from pathlib import Path

from imread_benchmark.layouts.errors import LayoutError, listed

MAXIMUM_FILES = 1_000_000

_BRACES = re.compile(r"\{(\d{1,18}\.\.\d{1,18}|[^{},]*,[^{}]*)\}", re.ASCII)


def is_pattern(path: Path) -> bool:
    return _has_wildcard(str(path)) and not os.path.exists(path)


def fixed_folder(path: Path) -> Path:
    """The folder that holds every file of a pattern."""
    return next(folder for folder in path.parents if not is_pattern(folder))


def stem_of(pattern: Path) -> str:
    """For naming a copy: `train` of `train-{000..146}.tar`."""
    start = re.split(r"[{*?\[]", str(pattern.relative_to(fixed_folder(pattern))))[0]
    return start.rstrip("-_./") or "dataset"


def expand(pattern: Path) -> list[Path]:
    """Every file that braces name must exist, as it must for the `webdataset` library."""
    root = fixed_folder(pattern)
    pieces = _BRACES.split(str(pattern.relative_to(root)))
    choices = [
        _choices(piece, pattern) if number % 2 else [piece] for number, piece in enumerate(pieces)
    ]
    _check_count(math.prod(map(len, choices)), pattern)
    files, missing = [], []
    for name in map("".join, itertools.product(*choices)):
        is_plain = os.path.exists(root / name)
        matches = [name] if is_plain else sorted(glob.glob(name, root_dir=root, recursive=True))
        if found := [root / match for match in matches if os.path.isfile(root / match)]:
            files += found
        else:
            missing.append(name)
    if missing:
        message = f"{pattern}: no file is named {listed(missing)}"
        raise LayoutError(message, "correct the pattern, or give the folder")
    return list(dict.fromkeys(files))


def _has_wildcard(text: str) -> bool:
    return bool(re.search(r"[*?\[]", text) or _BRACES.search(text))


def _choices(inside: str, pattern: Path) -> list[str]:
    if "," in inside:
        return inside.split(",")
    ends = inside.split("..")
    is_padded = any(end.startswith("0") and end != "0" for end in ends)
    width = max(map(len, ends)) if is_padded else 0
    first, last = sorted(map(int, ends))
    _check_count(last - first + 1, pattern)
    return [str(number).zfill(width) for number in range(first, last + 1)]


def _check_count(count: int, pattern: Path) -> None:
    if count > MAXIMUM_FILES:
        message = f"{pattern}: names {count:,} files, over the limit of {MAXIMUM_FILES:,}"
        raise LayoutError(message, "correct the pattern")
