"""Stop a script before it replaces, renames or deletes a file that was there before it."""

import contextlib
import functools
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from imread_benchmark.script.link import Link, wait_to_be_killed

_CACHE = re.compile(
    r"(^|[/._-])(py)?caches?([/._-]|$)|\.lock$|^/(dev|proc|sys)/(?!shm/)|torchinductor_"
)


class Guard:
    def __init__(self, link: Link) -> None:
        self._link, self._home = link, os.getcwd()
        self._appended: set[tuple[int, int]] = set()
        """Old files, by device and inode, whose time no longer shows that."""
        sys.addaudithook(self._hear)

    def watching_save(self, save: Callable[..., Any]) -> Callable[..., Any]:
        """`torch.save` opens its file in C++, which no audit hook hears."""

        @functools.wraps(save)
        def checked(obj: object, f: object, *arguments: Any, **options: Any) -> Any:
            self._check("replace", f)
            return save(obj, f, *arguments, **options)

        return checked

    def _hear(self, event: str, given: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = given
            if flags & os.O_TRUNC or flags & (os.O_WRONLY | os.O_APPEND | os.O_EXCL) == os.O_WRONLY:
                self._check("replace", path)
            elif flags & (os.O_APPEND | os.O_RDWR):
                self._appended.update((s.st_dev, s.st_ino) for _, s in self._old_files(path))
        elif event == "os.rename":
            self._check("rename", given[0], given[2], inside=True)
            self._check("replace", given[1], given[3])
        elif event == "os.remove":
            self._check("delete", *given)
        elif event == "shutil.rmtree":
            self._check("delete", *given, inside=True)
        elif event == "os.truncate":
            self._check("replace", given[0])

    def _check(
        self, verb: str, path: object, folder: int | None = None, *, inside: bool = False
    ) -> None:
        for found, _ in self._old_files(path, folder, inside=inside):
            # A project may itself lie in a folder with such a name.
            if not _CACHE.search(found.removeprefix(self._home + "/")):
                self._link.tell("overwrite", verb=verb, path=found)
                wait_to_be_killed()

    def _old_files(
        self, given: object, folder: int | None = None, *, inside: bool = False
    ) -> Iterator[tuple[str, os.stat_result]]:
        """An empty file has nothing to lose. `folder` is a descriptor that the path starts from."""
        if not isinstance(given, str | bytes | os.PathLike):
            return
        start = os.path.realpath(f"/dev/fd/{folder}") if folder not in (None, -1) else ""
        path = os.path.abspath(os.path.join(start, os.fsdecode(given)))
        below = os.walk(path) if inside else ()
        for name in chain([path], (os.path.join(top, n) for top, _, names in below for n in names)):
            with contextlib.suppress(OSError, ValueError):
                found = os.stat(name)
                is_old = found.st_mtime < self._link.began
                is_old |= (found.st_dev, found.st_ino) in self._appended
                if stat.S_ISREG(found.st_mode) and found.st_size and is_old:
                    yield name, found
