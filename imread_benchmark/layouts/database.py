"""Read an LMDB, from any number of processes under fork, spawn and forkserver.

An open environment cannot be pickled, and a process may open a database only once, even through a
link and even if it only inherited the handle. So readers share one handle for each `data.mdb`,
and a forked process closes the inherited one before it opens its own.
"""

import os
import threading
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote
from weakref import WeakValueDictionary

import numpy as np

from imread_benchmark.formats.format import Decode
from imread_benchmark.layouts.errors import LayoutError
from imread_benchmark.layouts.meta import DATA, META, read_empty_classes, read_meta
from imread_benchmark.layouts.reader import DecodingReader, View

_REBUILD = "copy or build the LMDB again"


class _Reading(threading.local):
    """Each thread keeps one transaction, so a value stays in place while the handle lives."""

    def __init__(self, environment: Any) -> None:
        self.get = environment.begin(buffers=True).get


class _Handle:
    def __init__(self, root: str, readahead: bool) -> None:
        import lmdb

        try:
            # No lock: nothing writes, and so a read-only mount or a network disk will do.
            opened = lmdb.open(root, readonly=True, lock=False, readahead=readahead)
        except lmdb.Error as error:
            twice = "already open" in str(error)
            fix = "close your own handle first" if twice else _REBUILD
            raise LayoutError(f"{root}: cannot be opened: {error}", fix) from error
        self.environment: Any = opened
        self.usable = True
        """False once it is closed, and in a forked process."""
        # Reading past the end of a mapping would be a SIGBUS.
        pages = self.environment.info()["last_pgno"] + 1
        if os.path.getsize(os.path.join(root, DATA)) < pages * self.environment.stat()["psize"]:
            self.close()
            raise LayoutError(f"{root}: its {DATA} is cut short", _REBUILD)
        self.reading = _Reading(opened)

    def close(self) -> None:
        self.usable = False
        self.environment.close()


class _Registry:
    def __init__(self) -> None:
        self._handles: WeakValueDictionary[tuple[int, int], _Handle] = WeakValueDictionary()
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self._lock = threading.Lock()  # another thread may have held it
        for handle in self._handles.values():
            handle.usable = False

    def open(self, root: str, readahead: bool) -> _Handle:
        status = os.stat(os.path.join(root, DATA))
        identity = (status.st_dev, status.st_ino)
        with self._lock:
            handle = self._handles.get(identity)
            if handle is None or not handle.usable:
                if handle:
                    handle.close()
                self._handles[identity] = handle = _Handle(root, readahead)
            return handle


_REGISTRY = _Registry()


class LmdbReader(DecodingReader):
    def __init__(self, root: str, decode: Decode, *, readahead: bool = False) -> None:
        self.forms = read_meta(root)
        self.root, self.keys = root, list(self.forms)
        self.decode, self._readahead = decode, readahead
        self._handle: _Handle | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_handle": None}

    def release(self) -> None:
        """The database closes with its last reader."""
        if self._handle and not self._handle.usable:
            self._handle.close()
        self._handle = None

    def stored(self, key: str) -> bytes:
        return bytes(self._get(key))

    def tree(self) -> tuple[list[str], Collection[str]]:
        names = [unquote(key, errors="surrogateescape") for key in self.keys]
        return names, read_empty_classes(self.root)

    def view(self, key: str) -> View:
        if (form := self.forms[key]) is None:
            return super().view(key)
        shape, dtype, size = form
        if len(value := self._get(key)) != size:
            message = f"{self.where(key)}: has {len(value):,} bytes, and {META} says {size:,}"
            raise LayoutError(message, _REBUILD)
        return View(np.ndarray(shape, dtype, value), "BGR")

    def _get(self, key: str) -> memoryview:
        if (handle := self._handle) is None or not handle.usable:
            self._handle = handle = _REGISTRY.open(self.root, self._readahead)
        try:
            value: memoryview | None = handle.reading.get(key.encode("utf-8", "surrogateescape"))
        except Exception as error:  # lmdb.Error, which only an LMDB's reader imports
            raise LayoutError(f"{self.where(key)}: cannot be read: {error}", _REBUILD) from error
        if value is None:
            raise LayoutError(f"{self.where(key)}: is in {META}, but not in {DATA}", _REBUILD)
        return value
