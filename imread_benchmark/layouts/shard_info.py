"""What lies beside shards: their classes' names, and how many samples each holds."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from imread_benchmark.layouts.errors import LayoutError

_SHARD_INFO = "dataset_info.json"
"""One of the few names that `datasets.load_dataset` does not take for data."""


class ShardInfo(NamedTuple):
    classes: list[str]
    counts: dict[tuple[str, int], int]
    """By a shard's name and size."""


def write_shard_info(folder: Path, classes: list[str], counts: Mapping[Path, int]) -> None:
    shards = {path.name: {"bytes": path.stat().st_size, "samples": counts[path]} for path in counts}
    text = json.dumps({"classes": classes, "shards": shards}, indent=2)
    (folder / _SHARD_INFO).write_text(f"{text}\n")


def read_shard_info(folder: str) -> ShardInfo:
    info = ShardInfo([], {})
    for name in (_SHARD_INFO, "classes.json", "classnames.txt"):
        path = Path(folder, name)
        if path.is_file() and not info.classes:
            try:
                _add_shard_info(info, path)
            except ValueError as error:
                fix = "repair it and save it as UTF-8, or move it away"
                raise LayoutError(f"{path}: cannot be read: {error}", fix) from error
    return info


def _add_shard_info(info: ShardInfo, path: Path) -> None:
    if path.suffix == ".txt":
        info.classes.extend(map(str.strip, path.read_text("utf-8-sig").strip().splitlines()))
        return
    names = found = json.loads(path.read_bytes())
    with suppress(KeyError, TypeError, AttributeError):  # another tool's file of that name
        names, shards = found["classes"], found["shards"].items()
        info.counts.update({(name, shard["bytes"]): shard["samples"] for name, shard in shards})
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        info.classes.extend(names)
