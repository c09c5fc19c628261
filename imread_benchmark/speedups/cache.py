"""The cache that a job's processes share: an index in memory, and entries in files without names.

An epoch reads each image once, so eviction would gain nothing: it fills, and stops. Entries are
read by copying. So no write of the script's reaches one, and a file can be emptied at any moment.
"""

import contextlib
import fcntl
import mmap
import os
import pickle
import struct
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from imread_benchmark.speedups.space import Space

FILES = 8
"""Writers of one file wait for each other, and the cache lets go of one file at a time."""
KEY_BYTES = 16
_SLOT = struct.Struct(f"{KEY_BYTES}sQQ")
"""A key, and the offset and length of its entry's description. The pixels follow that."""
_BUDGET, _ENDS, _DROPPED, _HEAD_BYTES = 0, 1, 1 + FILES, 4096
_BYTES_A_SLOT, _FEWEST_SLOTS, _MOST_PROBES = 2**15, 2**12, 32
_FREE = bytes(KEY_BYTES)


class Entry(NamedTuple):
    facts: Any
    file: int
    start: int


class Cache:
    def __init__(self, descriptors: Sequence[int]) -> None:
        """Those of the index, and of each file."""
        self.descriptors, self._index, self._files = descriptors, descriptors[0], descriptors[1:]
        self._identities = list(map(identity_of, descriptors))
        self._memory = mmap.mmap(self._index, 0)
        self._head = memoryview(self._memory)[:_HEAD_BYTES].cast("q")
        self._slots = (len(self._memory) - _HEAD_BYTES) // _SLOT.size
        self._lock = threading.Lock()

    @classmethod
    def create(cls, space: Space) -> "Cache":
        index, slots = os.memfd_create("imread-benchmark-index"), space.budget // _BYTES_A_SLOT
        os.ftruncate(index, _HEAD_BYTES + _SLOT.size * max(slots, _FEWEST_SLOTS))
        descriptors = [index]
        for _ in range(FILES):
            with space.new_file() as file:
                descriptors.append(os.dup(file.fileno()))
        for descriptor in descriptors:
            os.fchmod(descriptor, 0o600)
        cache = cls(descriptors)
        cache._head[_BUDGET] = space.budget
        return cache

    @property
    def used(self) -> int:
        return sum(self._head[_ENDS + n] for n in range(FILES) if not self._head[_DROPPED + n])

    def has_room(self, size: int) -> bool:
        return size <= self._head[_BUDGET] - sum(self._head[_ENDS:_DROPPED])

    def get(self, key: bytes) -> Entry | None:
        if not (place := self._place(key)):
            return None
        found, offset, length = _SLOT.unpack_from(self._memory, place)
        file = key[0] % FILES
        if found != key or not self.read(Entry(None, file, offset), text := bytearray(length)):
            return None
        # The index is read without a lock, so the entry itself must agree.
        if not text.startswith(key):
            return None
        return Entry(pickle.loads(text[KEY_BYTES:]), file, offset + length)

    def read(self, entry: Entry, into: Any, skipped: int = 0) -> bool:
        """Whether it has filled `into`, which is flat bytes, from an entry's pixels."""
        if not self._is_ours(entry.file):
            return False
        count = os.preadv(self._files[entry.file], [into], entry.start + skipped)
        return count == len(into) and not self._head[_DROPPED + entry.file]

    def put(self, key: bytes, facts: object, pixels: Any = b"") -> bool:
        """`pixels` are flat bytes."""
        text, file = key + pickle.dumps(facts, 4), key[0] % FILES
        size = len(text) + len(pixels)
        if not (self._is_ours(file) and identity_of(self._index) == self._identities[0]):
            return False
        with self._locked() as is_locked:
            if not (is_locked and self.has_room(size) and self._free_place(key)):
                return False
            offset = self._head[_ENDS + file]
            self._head[_ENDS + file] = offset + size
        try:
            is_whole = os.pwritev(self._files[file], [text, pixels], offset) == size
        except OSError:
            is_whole = False
        if not is_whole:  # a full disk or a quota, which the job's own files would meet next
            while self.let_go():
                pass
            return False
        with self._locked() as is_locked:
            if is_locked and (place := self._free_place(key)):
                _SLOT.pack_into(self._memory, place, key, offset, len(text))
        return True

    def stop_filling(self) -> None:
        self._head[_BUDGET] = 0

    @property
    def has_let_go(self) -> bool:
        return bool(self._head[_DROPPED])

    def let_go(self) -> bool:
        """Stop filling, and empty one more file. Returns whether there was one."""
        self.stop_filling()
        for file in range(FILES):
            was_dropped, self._head[_DROPPED + file] = self._head[_DROPPED + file], 1
            if self._is_ours(file):  # even again: a writer may have been under way
                os.ftruncate(self._files[file], 0)
            if not was_dropped:
                return True
        return False

    def _is_ours(self, file: int) -> bool:
        """A script that closes every descriptor gets these numbers for files of its own."""
        return identity_of(self._files[file]) == self._identities[1 + file]

    def _place(self, key: bytes) -> int | None:
        """Of its slot, or of the free one that it would take."""
        first = int.from_bytes(key[8:], "little")
        for slot in range(first, first + _MOST_PROBES):
            place = _HEAD_BYTES + slot % self._slots * _SLOT.size
            if self._memory[place : place + KEY_BYTES] in (key, _FREE):
                return place
        return None

    def _free_place(self, key: bytes) -> int | None:
        place = self._place(key)
        return place if place and self._memory[place : place + KEY_BYTES] == _FREE else None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[bool]:
        """A fork may have inherited the threads' lock while it was held."""
        if not self._lock.acquire(blocking=False):
            yield False
            return
        try:
            fcntl.lockf(self._index, fcntl.LOCK_EX)
            yield True
        finally:
            fcntl.lockf(self._index, fcntl.LOCK_UN)
            self._lock.release()


def identity_of(descriptor: int) -> tuple[int, int] | None:
    try:
        found = os.fstat(descriptor)
    except OSError:
        return None
    return found.st_dev, found.st_ino
