"""What a script's source shows: whose code a frame runs, and which names that code uses."""

import contextlib
import linecache
import os
import sys
import sysconfig
import tokenize
from collections.abc import Iterator
from functools import cache
from types import FrameType

_OURS = os.path.abspath(os.path.join(__file__, "../../.."))
_OWN_WORK = tuple(os.path.join(_OURS, name, "") for name in ("profile", "speedups", "worker"))
_STANDARD = sysconfig.get_path("stdlib")


@cache
def is_ours(file: str) -> bool:
    """Of the code that watches a script. Our Datasets are a library like any other."""
    return file.startswith(_OWN_WORK) and not file.endswith("/recipe.py")


def is_users(file: str) -> bool:
    return not (file.startswith((_OURS, _STANDARD, "<")) or "-packages/" in file)


@cache
def place_of(file: str, number: int) -> str:
    return f"{os.path.basename(file)}:{number}: {linecache.getline(file, number).strip()}"


def is_fetch(frame: FrameType) -> bool:
    """Whether a DataLoader loads a batch in it."""
    code = frame.f_code
    return code.co_name == "fetch" and code.co_filename.endswith("/data/_utils/fetch.py")


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    """From the innermost outwards."""
    while frame:
        yield frame
        frame = frame.f_back


def used_names() -> set[str]:
    """In the user's own modules, and in any library's file that has a call under way."""
    calling = {frame.f_code.co_filename for frame in frames(sys._getframe())}
    loaded = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    files = calling | {file for file in loaded if isinstance(file, str) and is_users(file)}
    wanted = (f for f in files if not f.startswith(_OURS) and "-packages/torch/" not in f)
    return {name for file in wanted for name in _names_in(file)}


@cache
def _names_in(file: str) -> set[str]:
    """Comments and strings do not count."""
    with (
        contextlib.suppress(OSError, SyntaxError, ValueError, tokenize.TokenError),
        open(file, "rb") as source,
    ):
        return {t.string for t in tokenize.tokenize(source.readline) if t.type == tokenize.NAME}
    return set()
