"""The kinds of change in a journal, and how each is undone.

They are undone last first, so each finds the paths as they were just after it. None acts unless it
finds the very inode that it recorded, and none overwrites what it has not first copied.
"""

import contextlib
import errno
import filecmp
import os
import shutil
import stat
from dataclasses import dataclass, field

from imread_benchmark.profile.guard.keeping import WRITTEN, Keeping

Key = tuple[int, int]
_SHARED = "another program changed it too, and that version stays"


def key_of(found: os.stat_result) -> Key:
    return found.st_dev, found.st_ino


def look(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


@dataclass(eq=False)
class Inode:
    key: Key
    """It changes if we have to make the file or folder again."""
    is_new: bool = False
    content: "Written | None" = None
    is_listed: bool = False

    def is_at(self, path: str) -> bool:
        return (found := look(path)) is not None and key_of(found) == self.key


@dataclass(eq=False)
class Entry:
    path: str
    inode: Inode
    before: os.stat_result
    original: str | None = field(default=None, kw_only=True)
    is_shared: bool = field(default=False, kw_only=True)

    def undo(self, keeping: Keeping) -> None:
        raise NotImplementedError

    def _restore_times(self) -> None:
        with contextlib.suppress(PermissionError):  # only its owner may
            times = self.before.st_atime_ns, self.before.st_mtime_ns
            os.utime(self.path, ns=times, follow_symlinks=False)


@dataclass(eq=False)
class Made(Entry):
    is_temporary: bool = False
    is_pinned: bool = False
    """A folder that other entries' paths lead through, so its own moves must be undone too."""

    def undo(self, keeping: Keeping) -> None:
        if not (found := look(self.path)):
            return
        is_special = stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFLNK)
        names_an_old_file = found.st_nlink > 1 and not self.inode.is_new
        if self.is_shared or not self.inode.is_at(self.path):
            keeping.conflict(self.path, _SHARED)
        elif stat.S_ISDIR(found.st_mode):
            os.rmdir(self.path)
        elif self.is_temporary or is_special or names_an_old_file:
            os.unlink(self.path)
        else:
            is_copied = found.st_dev != os.stat(keeping.root).st_dev
            if is_copied and not keeping.has_room(found.st_size):  # the other entries need some
                raise OSError(errno.ENOSPC, "--output has no room for this new file")
            if not found.st_mode & stat.S_IRUSR:
                os.chmod(self.path, 0o600)  # to another disk, it must be read
            shutil.move(self.path, keeping.place(WRITTEN, self.path))
            keeping.outcome.moved.append(keeping.shown(self.path))


@dataclass(eq=False)
class Written(Entry):
    """Without an `original`, it is a large file that can only have grown."""

    def undo(self, keeping: Keeping) -> None:
        is_ours = self.inode.is_at(self.path) and not self.is_shared
        start = 0 if self.original else self.before.st_size
        if self.original:
            is_same = _are_same(self.original, self.path)
        else:
            is_same = self.inode.is_at(self.path) and os.path.getsize(self.path) <= start
        if not (is_same or is_ours):
            keeping.conflict(self.path, _SHARED, self.original)
            return
        if not is_same:
            with open(self.path, "r+b") as file:  # in place, for its other names' sake
                with open(keeping.place(WRITTEN, self.path), "xb") as copy:
                    file.seek(start)
                    shutil.copyfileobj(file, copy)
                file.seek(start)
                if self.original:
                    with open(self.original, "rb") as original:
                        shutil.copyfileobj(original, file)
                file.truncate()
                os.fsync(file.fileno())
            keeping.outcome.restored.append(keeping.shown(self.path))
        if is_ours:
            self._restore_times()
        if self.original:
            os.unlink(self.original)


@dataclass(eq=False)
class Times(Entry):
    def undo(self, keeping: Keeping) -> None:
        if self.inode.is_at(self.path) and not self.is_shared:
            self._restore_times()


@dataclass(eq=False)
class Listed(Entry):
    """A folder whose names are about to change. Its time goes back only if they all do."""

    def __post_init__(self) -> None:
        self._names = self._digest()

    def undo(self, keeping: Keeping) -> None:
        if self.inode.is_at(self.path) and self._digest() == self._names:
            self._restore_times()

    def _digest(self) -> int:
        return (
            hash(frozenset(os.listdir(self.path)))
            if os.access(self.path, os.R_OK, effective_ids=True)
            else 0
        )


@dataclass(eq=False)
class Attributes(Entry):
    def __post_init__(self) -> None:
        self._extended = _extended_attributes(self.path)

    def undo(self, keeping: Keeping) -> None:
        if self.inode.is_at(self.path):
            self._restore_attributes()

    def _restore_attributes(self) -> None:
        path, before, now = self.path, self.before, os.lstat(self.path)
        if (now.st_uid, now.st_gid) != (before.st_uid, before.st_gid):
            os.lchown(path, before.st_uid, before.st_gid)
        if os.lstat(path).st_mode != before.st_mode:
            os.chmod(path, stat.S_IMODE(before.st_mode))
        extended = _extended_attributes(path)
        for name in extended.keys() - self._extended.keys():
            os.removexattr(path, name, follow_symlinks=False)
        for name, value in self._extended.items() - extended.items():
            os.setxattr(path, name, value, follow_symlinks=False)


@dataclass(eq=False)
class Removed(Attributes):
    """The `original` is a hard link, or on another disk a copy. A folder was empty."""

    has_gone = False
    """The call may have failed."""

    def undo(self, keeping: Keeping) -> None:
        if found := look(self.path):
            has_stayed = not self.has_gone and self.inode.is_at(self.path)
            if self.original and (has_stayed or _are_same(self.original, self.path)):
                os.unlink(self.original)
            elif self.original or not stat.S_ISDIR(found.st_mode):
                keeping.conflict(self.path, _SHARED, self.original)
            return
        is_the_same_inode = self.original and self.inode.is_at(self.original)
        if self.original:
            shutil.move(self.original, self.path)
        else:
            os.mkdir(self.path)
        self.inode.key = key_of(os.lstat(self.path))
        self._restore_attributes()
        if not is_the_same_inode:
            self._restore_times()
        if not self.inode.is_new:
            keeping.outcome.restored.append(keeping.shown(self.path))


@dataclass(eq=False)
class Renamed(Entry):
    target: str

    def undo(self, keeping: Keeping) -> None:
        if self.inode.is_at(self.path):
            return
        if self.inode.is_at(self.target) and not os.path.lexists(self.path):
            os.rename(self.target, self.path)
            keeping.outcome.restored.append(keeping.shown(self.path))
        else:
            cause = f"the script renamed it to {keeping.shown(self.target)}"
            keeping.conflict(self.path, f"{cause}, and another program has used one of the names")


def _are_same(original: str, path: str) -> bool:
    kept, found = os.lstat(original), look(path)
    if not found or stat.S_IFMT(kept.st_mode) != stat.S_IFMT(found.st_mode):
        return False
    if stat.S_ISLNK(kept.st_mode):
        return os.readlink(original) == os.readlink(path)
    filecmp.clear_cache()
    return key_of(kept) == key_of(found) or filecmp.cmp(original, path, shallow=False)


def _extended_attributes(path: str) -> dict[str, bytes]:
    try:
        names = os.listxattr(path, follow_symlinks=False)
        return {name: os.getxattr(path, name, follow_symlinks=False) for name in names}
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EACCES):
            raise
        return {}
