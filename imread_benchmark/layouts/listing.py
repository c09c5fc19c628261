"""Walk a folder of images, and give each a key."""

import os
import posixpath
import re
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from imread_benchmark.formats.images import IMAGE_SUFFIXES, SIGNATURE_BYTES, is_image
from imread_benchmark.layouts.errors import LayoutError

NPY_SUFFIXES = (".npy",)
MAXIMUM_FILE_BYTES = 128 * 2**20
HIDDEN, UNREADABLE = "hidden", "unreadable"


def walk(root: str, folders: dict[str, str | None]) -> Iterator[tuple[str, str]]:
    """Each file's name below `root`, and its path. Links are followed, as ImageFolder does.

    `folders` gets each folder's name, with HIDDEN or UNREADABLE if it was not entered.
    """
    queue, seen = deque([(root, "", frozenset[object](), False)]), set()
    while queue:
        folder, prefix, above, is_repeat = queue.popleft()
        identity = ((status := os.stat(folder)).st_dev, status.st_ino)
        if identity in above:  # a loop
            continue
        folders[prefix[:-1]] = None
        if os.path.islink(folder) and identity in seen:
            if is_repeat:  # folders that link to each other would multiply without end
                continue
            is_repeat = True
        seen.add(identity)
        try:
            entries = os.scandir(folder)
        except PermissionError:
            if not prefix:
                raise
            folders[prefix[:-1]] = UNREADABLE
            continue
        subfolders = []
        with entries:
            for entry in entries:
                if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                    yield prefix + entry.name, entry.path
                elif entry.name.startswith("."):
                    folders[prefix + entry.name] = HIDDEN
                else:
                    subfolders.append(entry.name)
        for name in sorted(subfolders, key=os.fsencode):
            path = os.path.join(folder, name)
            queue.append((path, f"{prefix}{name}/", above | {identity}, is_repeat))


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX/")) or "/." in name or "/__MACOSX/" in name


def member_name(name: str) -> str:
    """Without `..` or a root, so that a converter can name its output after it."""
    parts = name.replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def litter(
    name: str, suffixes: tuple[str, ...], start: Callable[[Any], bytes], file: Any
) -> str | None:
    """What kind of file this is, if it is not an image. Without a suffix, `start(file)` tells."""
    if is_hidden(name):
        return HIDDEN
    if name.lower().endswith(suffixes):
        return None
    suffix = posixpath.splitext(name)[1].lower()
    if re.fullmatch(r"\.[a-z]\w{0,9}", suffix, re.ASCII):  # not the end of 2024.01.05
        return suffix
    return None if suffixes != NPY_SUFFIXES and is_image(start(file)) else "without a suffix"


def file_start(path: str) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # a pipe would block for ever
        return b""
    with open(path, "rb") as file:
        return file.read(SIGNATURE_BYTES)


def list_images(
    root: str, suffixes: tuple[str, ...] = IMAGE_SUFFIXES
) -> tuple[list[str], dict[str, str | None]]:
    """The images' names in order, and the folders as `walk` gives them."""
    if not os.path.isdir(root):
        raise LayoutError(f"{root}: no such folder", "give the folder of the images")
    folders: dict[str, str | None] = {}
    names = [n for n, p in walk(root, folders) if not litter(n, suffixes, file_start, p)]
    for name in (name for name, state in folders.items() if state == UNREADABLE):
        warnings.warn(f"{root}/{name}: may not be read, so it is left out", stacklevel=2)
    if not names:
        fix = "FileDataset reads images, NpyDataset .npy files, and LmdbDataset an LMDB"
        raise LayoutError(f"{root}: holds no {', '.join(suffixes)} file", fix)
    return sorted(names), folders


def keyed(names: Iterable[str], where: object) -> dict[str, str]:
    """Names by key, in the keys' order. A key is the name without its suffix.

    Where two names share that, as `1.jpg` and `1.png` do, the keys are `1_jpg` and `1_png`.
    """
    split = [posixpath.splitext(name) for name in names]
    uses = Counter(stem for stem, _ in split)
    found: dict[str, str] = {}
    for stem, suffix in split:
        key = stem if uses[stem] == 1 else f"{stem}_{suffix[1:]}"
        if key in found:
            message = f"{where}: {found[key]} and {stem}{suffix} would both be stored as {key}"
            raise LayoutError(message, "rename one of them")
        found[key] = stem + suffix
    return dict(sorted(found.items()))
