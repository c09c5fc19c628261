"""Tell a dataset's splits and configurations by the names of its files, and never mix them."""

import posixpath
import re

from imread_benchmark.layouts.errors import LayoutError, listed

_HUB_NAME = re.compile(r"(\w+)-\d{5}-of-\d{5}")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
"""Those that the `datasets` library looks for, with its name for each."""
_UNNAMED = "other"


def split_word(name: str) -> str | None:
    """`train` of `train2017` or `flowers-train.tar`."""
    words = re.split(r"[-._ 0-9]+", name.lower())
    return next((word for word in words if word in _SPLIT_WORDS), None)


def splits_of(names: list[str]) -> dict[str, list[str]]:
    """A folder's name comes first, as in `datasets`, unless its files name several splits."""
    words: dict[str, set[str | None]] = {}
    for folder, file in map(posixpath.split, names):
        words.setdefault(folder, {None}).add(split_word(file))
    splits: dict[str, list[str]] = {}
    for name in names:
        folder, file = posixpath.split(name)
        split = next(filter(None, map(split_word, reversed(folder.split("/")))), None)
        if not split or len(words[folder]) > 2:
            split = _split_of_file(file) or split
        splits.setdefault(split or _UNNAMED, []).append(name)
    return splits


def _split_of_file(name: str) -> str | None:
    hub = _HUB_NAME.match(name.lower())
    return hub[1] if hub and hub[1] not in ("data", "part", "shard") else split_word(name)


def find_split(splits: dict[str, list[str]], wanted: str) -> str | None:
    """`validation` also finds a split that is called `val`."""
    if (wanted := wanted.lower()) in splits:
        return wanted
    alike = [name for name in splits if _SPLIT_WORDS.get(name) == _SPLIT_WORDS.get(wanted, "")]
    return alike[0] if len(alike) == 1 else None


def files_of_split(path: object, names: list[str], wanted: str | None) -> list[str]:
    """`names` are the files below `path`."""
    splits = splits_of(names)
    if wanted is None:
        if len(splits) == 1:
            return names
        example = find_split(splits, "train") or min(splits)
        fix = f"choose one, as in --split {example} (in Python, split={example!r})"
        raise LayoutError(f"{path}: has several splits: {listed(sorted(splits))}", fix)
    if list(splits) == [_UNNAMED]:
        raise LayoutError(f"{path}: its files' names show no split", "name none")
    if not (split := find_split(splits, wanted)):
        fix = f"choose from: {listed(sorted(splits))}"
        raise LayoutError(f"{path}: has no split '{wanted}'", fix)
    return splits[split]


def check_one_configuration(folder: object, names: list[str]) -> None:
    """Folders that each hold a file of one name are versions of a dataset, such as two sizes."""
    places: dict[str, set[str]] = {}
    for name in names:
        *above, file = name.split("/")
        # Spark and Hive keep one table in folders such as label=cat.
        above = [part for part in above if not (split_word(part) or "=" in part)]
        for part in above:
            file = file.replace(part, "")
        places.setdefault(re.sub(r"-of-\d+.*", "", file), set()).add("/".join(above) or ".")
    found: list[str] = max([sorted(folders) for folders in places.values()], key=len)
    if found[1:]:
        message = f"{folder}: has several configurations: {listed(found)}"
        pattern = f"{folder}/**/*{posixpath.splitext(names[0])[1]}"
        raise LayoutError(message, f"give the folder of one, or '{pattern}' to read them as one")
