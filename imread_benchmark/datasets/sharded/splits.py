"""Tell a dataset's splits by the names of its files and folders, and choose one."""

import re
from pathlib import Path

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.text import path_text
from imread_benchmark.layouts.errors import listed

_HUB_NAME = re.compile(r"(\w+)-\d{5}-of-\d{5}")
_WORDS = {
    *("train", "training", "validation", "valid", "val", "dev"),
    *("test", "testing", "eval", "evaluation"),
}
"""Those that the `datasets` library looks for."""
_UNNAMED = "other"


def files_of_split(path: Path, names: list[str], wanted: str | None) -> list[str]:
    """`names` are the files below `path`. Two splits are never mixed."""
    splits: dict[str, list[str]] = {}
    for name in names:
        splits.setdefault(_split_of(name), []).append(name)
    if wanted is None:
        if len(splits) == 1:
            return names
        message = f"{path}: has several splits: {listed(sorted(splits))}"
        example = "train" if "train" in splits else min(splits)
        raise InputError(message, f"choose one, as in --split {path_text(example)}")
    if list(splits) == [_UNNAMED]:
        raise InputError(f"{path}: its files' names show no split", "leave out --split")
    if wanted.lower() not in splits:
        raise InputError(f"{path}: has no split '{wanted}'", suggest(wanted, splits))
    return splits[wanted.lower()]


def _split_of(name: str) -> str:
    parts = name.lower().split("/")
    if (hub := _HUB_NAME.match(parts[-1])) and hub[1] not in ("data", "part", "shard"):
        return hub[1]
    words = (word for part in reversed(parts) for word in re.split(r"[-._ 0-9]+", part))
    return next((word for word in words if word in _WORDS), _UNNAMED)
