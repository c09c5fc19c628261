"""Notice that another program writes a file which the script writes too.

inotify tells what happened to a name, but not who did it. We know what the script was about to do,
so an event that we did not expect is somebody else's.
"""

import contextlib
import ctypes
import glob
import os
import stat
import struct
import time
from collections import Counter

import psutil

from imread_benchmark.profile.guard.entries import Entry, Key, key_of

MODIFIED, CLOSED, _MOVED_OUT, _MOVED_IN, _DELETED = 0x2, 0x8, 0x40, 0x80, 0x200
_EVENTS = MODIFIED | CLOSED | _MOVED_OUT | _MOVED_IN | _DELETED
_EVENT = struct.Struct("iIII")
_FRESH_SECONDS = 1

Name = tuple[int, bytes]
"""A folder's watch, which follows it when it is renamed, and a name in it."""


class Others:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._inotify = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._inotify < 0:
            raise OSError(code := ctypes.get_errno(), f"inotify: {os.strerror(code)}")
        self._entries: dict[Name, Entry] = {}
        self._expected: Counter[tuple[Name, int]] = Counter()
        self._open: set[Key] = set()
        self._looked = -float("inf")

    def watch(self, path: str) -> Name:
        folder, name = os.path.split(os.fsencode(path))
        return self._libc.inotify_add_watch(self._inotify, folder, _EVENTS), name

    def expect(self, path: str, event: int) -> None:
        self._expected[self.watch(path), event] += 1

    def claim(self, path: str, entry: Entry) -> None:
        """From now on, whatever else happens there marks the entry as shared."""
        self._entries[self.watch(path)] = entry

    def removed(self, path: str) -> None:
        self._entries.pop(name := self.watch(path), None)
        self._expected[name, _DELETED] += 1

    def renamed(self, source: str, target: str) -> None:
        old, new = self.watch(source), self.watch(target)
        self._expected[new, _MOVED_IN] += 1
        self._expected[old, _MOVED_OUT] += 1
        self._expected[new, CLOSED] += self._expected[old, CLOSED]
        self._entries.pop(new, None)
        if entry := self._entries.pop(old, None):
            self._entries[new] = entry

    def listen(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while data := os.read(self._inotify, 1 << 16):
                offset = 0
                while offset < len(data):
                    watch, event, _, size = _EVENT.unpack_from(data, offset)
                    offset += _EVENT.size + size
                    self._hear((watch, data[offset - size : offset].rstrip(b"\0")), event & _EVENTS)

    def _hear(self, name: Name, event: int) -> None:
        if event == MODIFIED and self._expected[name, CLOSED]:
            return  # the script has it open
        if self._expected[name, event]:
            self._expected[name, event] -= 1
        elif entry := self._entries.get(name):
            entry.is_shared = True

    def open_files(self, *, afresh: bool = False) -> set[Key]:
        """Those that other programs hold open for writing, as far as we may see."""
        if afresh or time.monotonic() - self._looked > _FRESH_SECONDS:
            others = set(psutil.pids()) - {os.getpid()}
            others -= {child.pid for child in psutil.Process().children(recursive=True)}
            self._open = set()
            for link in (link for pid in others for link in glob.glob(f"/proc/{pid}/fd/*")):
                with contextlib.suppress(OSError):
                    if os.lstat(link).st_mode & stat.S_IWUSR:
                        self._open.add(key_of(os.stat(link)))
            self._looked = time.monotonic()
        return self._open
