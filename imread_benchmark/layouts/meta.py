"""The files beside an LMDB's data: a line for each entry, and the classes that have none."""

import math
import os
import re
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from imread_benchmark.layouts.errors import LayoutError

META, DATA, EMPTY_CLASSES = "meta_info.txt", "data.mdb", "empty_classes.txt"

_PICKLED_SIDECARS = ("meta_info.pkl", "_keys_cache.p")
_LINE = re.compile(
    r"(?P<name>.+?)(?:[ \t]+\( *(?P<shape>[1-9]\d* *, *[1-9]\d*(?: *, *[134])?) *\)"
    r"(?:[ \t]+(?:-?\d+|raw (?P<dtype>u?int8|(?:u?int|float)(?:16|32|64)) (?:GREY|BGRA?)))?)?"
)
_SUFFIX = re.compile(r"\.(png|raw|jpe?g|bmp|webp|tiff?)$", re.IGNORECASE)
_UNPORTABLE = re.compile(r"[^!-\-/-~]")
_ORDERS = {1: "GREY", 3: "BGR", 4: "BGRA"}


class Raw(NamedTuple):
    """How to read a pre-decoded value: little-endian, in C order."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    size: int
    """In bytes."""


def portable_key(key: str) -> str:
    """Other readers cut a line at its first dot or space, and take keys for ASCII."""
    return _UNPORTABLE.sub(lambda c: "".join(f"%{b:02X}" for b in os.fsencode(c[0])), key)


def png_line(key: str, shape: tuple[int, int, int], level: int) -> str:
    return "{}.png ({},{},{}) {}\n".format(key, *shape, level)


def raw_line(key: str, shape: tuple[int, int, int], dtype: str) -> str:
    return "{}.raw ({},{},{}) raw {} {}\n".format(key, *shape, dtype, _ORDERS[shape[2]])


def is_lmdb(root: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(root, DATA))


def read_empty_classes(root: str) -> list[str]:
    """Their folders, a line each, written as keys are."""
    if not os.path.isfile(path := os.path.join(root, EMPTY_CLASSES)):
        return []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return [unquote(name, errors="surrogateescape") for name in file.read().split()]


@lru_cache(maxsize=1024)
def _raw(shape: str, name: str) -> Raw:
    lengths, dtype = (
        tuple(map(int, shape.split(","))),
        np.dtype(np.dtype(name).newbyteorder("<").str),
    )
    return Raw(lengths, dtype, math.prod(lengths) * dtype.itemsize)


def read_meta(root: str) -> dict[str, Raw | None]:
    """By key, in the keys' order. None stands for a whole image file."""
    path, rebuild = os.path.join(root, META), "build it again from its images with `dataset lmdb`"
    if not is_lmdb(root):
        raise LayoutError(f"{root}: not an LMDB: it has no {DATA}", "give the .lmdb folder")
    if not os.path.isfile(path):
        for name in _PICKLED_SIDECARS:
            if os.path.exists(os.path.join(root, name)):
                message = f"{root}: an LMDB in the format before 2021; {name} is never unpickled"
                raise LayoutError(message, rebuild)
        raise LayoutError(f"{root}: has no {META}", rebuild)
    entries: dict[str, Raw | None] = {}
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(map(str.strip, file), start=1):
            if not line:
                continue
            found = _LINE.fullmatch(line) if len(line) < 1000 else None
            if not found or not (found["shape"] or _SUFFIX.search(line)) or "\0" in line:
                message = f"{path}:{number}: not a line such as '0001.png (480,480,3) 1'"
                raise LayoutError(message, f"fix it and save it as UTF-8, or {rebuild}")
            key = _SUFFIX.sub("", found["name"])
            if key in entries:
                message = f"{path}:{number}: lists {key} again, so one image overwrote another"
                raise LayoutError(message, rebuild)
            entries[key] = _raw(found["shape"], found["dtype"]) if found["dtype"] else None
    if not entries:
        raise LayoutError(f"{path}: lists no image", rebuild)
    return dict(sorted(entries.items()))
