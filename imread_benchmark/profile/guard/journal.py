"""Before each change of a script's, save what it takes to undo it."""

import contextlib
import errno
import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath

from imread_benchmark.profile.guard import entries
from imread_benchmark.profile.guard.calls import WRITES
from imread_benchmark.profile.guard.entries import Entry, Inode, Key, Made, key_of, look
from imread_benchmark.profile.guard.keeping import (
    LARGEST_COPY,
    ORIGINALS,
    CannotUndoError,
    Keeping,
    Outcome,
)
from imread_benchmark.profile.guard.others import CLOSED, MODIFIED, Others

Proceed = Callable[[Callable[[], bool]], bool]
"""Lets the call go on, waits until it has had this effect or has failed, and says which."""
_SHARED_MEMORY = "/dev/shm"


class DeniedError(Exception):
    """The call is bound to fail with this number. In case it is not, we fail it ourselves."""


class Journal:
    def __init__(self, keeping: Keeping) -> None:
        self._keeping, self.others = keeping, Others()
        self._entries: dict[Entry, None] = {}
        self._inodes: dict[Key, Inode] = {}
        self._made: dict[tuple[Key, str], Made] = {}
        """The script's own files, by folder and name. What it does to them needs no entry."""
        self._temporary = {os.path.realpath(tempfile.gettempdir()), "/tmp"}

    def open(self, path: str, flags: int, proceed: Proceed) -> None:
        if not (found := look(path)):
            if flags & os.O_CREAT and self.make(path, proceed) and flags & WRITES:
                self.others.expect(path, CLOSED)
            return
        must_be_new = flags & os.O_CREAT and flags & os.O_EXCL
        if flags & (WRITES | os.O_TRUNC) and stat.S_ISREG(found.st_mode) and not must_be_new:
            _check_writable(path)
            self._save_content(path, found, flags)
            self.others.expect(path, CLOSED if flags & WRITES else MODIFIED)

    def resize(self, path: str) -> None:
        if (found := look(path)) and stat.S_ISREG(found.st_mode):
            if not (self._own(path) or self._inode(found).content):  # or it may be open already
                _check_writable(path)
            self._save_content(path, found, os.O_WRONLY)
            self.others.expect(path, MODIFIED)

    def attributes(self, path: str) -> None:
        if (found := look(path)) and not self._own(path):
            self._add(entries.Attributes(path, self._inode(found), found))

    def times(self, path: str) -> None:
        if found := look(path):
            if not self._own(path):
                self._add(entry := entries.Times(path, self._inode(found), found))
                if not entry.inode.content:
                    self.others.claim(path, entry)
            self.others.expect(path, MODIFIED)

    def make(self, path: str, proceed: Proceed) -> bool:
        if look(path) or not self._may_change_name(path):
            return False
        if not (proceed(lambda: os.path.lexists(path)) and (found := look(path))):
            return False
        if found.st_nlink == 1 or stat.S_ISDIR(found.st_mode):
            self._inodes[key_of(found)] = Inode(key_of(found), is_new=True)
        folder, is_private = os.path.dirname(path), not found.st_mode & 0o077  # as by mkstemp
        is_temporary = folder == _SHARED_MEMORY or (folder in self._temporary and is_private)
        made = Made(path, self._inode(found), found, is_temporary)
        if made.inode.is_new:
            self._add_own(made)
        else:
            self._add(made)
        return True

    def remove(self, path: str, proceed: Proceed) -> None:
        if (found := look(path)) and self._may_change_name(path):
            forget = self._before_removal(path, found)
            if proceed(lambda: not os.path.lexists(path)):
                forget()
                self.others.removed(path)

    def rename(self, source: str, target: str, proceed: Proceed) -> None:
        found, replaced = look(source), look(target)
        if not found or (replaced and key_of(replaced) == key_of(found)):
            return
        if not (self._may_change_name(source) and self._may_change_name(target)):
            return
        if found.st_dev != os.lstat(os.path.dirname(target)).st_dev:
            return  # it will fail, and `mv` will copy
        forget = self._before_removal(target, replaced) if replaced else None
        own, inode = self._own(source), self._inode(found)
        if not own or own.is_pinned:
            self._add(entries.Renamed(source, inode, found, target), target)
        if not proceed(lambda: inode.is_at(target)):
            return
        if forget:
            forget()
        self.others.renamed(source, target)
        if own:
            self._made[self._name(target)] = self._made.pop(self._name(source))
            if not own.is_pinned:  # as if it had been made there, with all that it holds
                for path in _tree(target):
                    if made := self._own(path):
                        del self._entries[made]
                        made.path, made.is_temporary = path, False
                        self._add_own(made)

    def undo(self, caches: Iterable[str]) -> Outcome:
        """Once no process of the script's is left."""
        self.others.listen()
        held = self.others.open_files(afresh=True) if self._entries else set()
        roots = set(map(os.path.realpath, caches))
        stays, above_caches = self._staying(roots), {up for one in roots for up in _up_from(one)}
        for entry in reversed(self._entries):
            entry.is_shared |= entry.inode.key in held
            if not (isinstance(entry, Made) and stays(entry.path)):
                try:
                    self._unlock(entry)
                    entry.undo(self._keeping)
                except OSError as error:
                    cause = f"it could not be put back ({error.strerror or error})"
                    if error.errno == errno.ENOTEMPTY:
                        cause = "the script made it, and another program has put files in it"
                    if entry.path not in above_caches:
                        self._keeping.conflict(entry.path, cause, entry.original)
        return self._keeping.close()

    def _staying(self, roots: set[str]) -> Callable[[str], bool]:
        """Whether a new path is in a cache, and in the way of nothing that was there before."""
        home = self._keeping.home
        made = {entry.path for entry in self._entries if isinstance(entry, Made)}
        vacated = {
            e.path for e in self._entries if isinstance(e, entries.Removed | entries.Renamed)
        }

        def stays(path: str) -> bool:
            for folder in _up_from(path):
                if folder in vacated or folder == home:  # a project may itself lie in a cache
                    return False
                above, name = os.path.split(folder)
                is_compiled = name == "__pycache__" or name.startswith("torchinductor_")
                if folder in roots or (is_compiled and above not in made):
                    return vacated.isdisjoint(_up_from(folder))
            return False

        return stays

    def _unlock(self, entry: Entry) -> None:
        """The script may have made its own folders read-only."""
        for path in (entry.path, getattr(entry, "target", entry.path)):
            for folder in reversed(_up_from(path)):
                if (found := look(folder)) and stat.S_ISDIR(found.st_mode):
                    inode = self._inodes.get(key_of(found))
                    if inode and inode.is_new and ~found.st_mode & stat.S_IRWXU:
                        os.chmod(folder, found.st_mode | stat.S_IRWXU)

    def _save_content(self, path: str, found: os.stat_result, flags: int) -> None:
        if self._own(path):
            return
        inode, is_large = self._inode(found), found.st_size > LARGEST_COPY
        only_grows = flags & (WRITES | os.O_APPEND | os.O_TRUNC) == os.O_WRONLY | os.O_APPEND
        entry = inode.content
        if not entry or entry.is_shared or not (entry.original or only_grows):
            if is_large and flags & os.O_TRUNC and self._may_change_name(path):
                self._swap_for_empty(path, found)
                return
            original = None if is_large and only_grows else self._keeping.copy(path, found.st_size)
            entry = inode.content = entries.Written(path, inode, found, original=original)
            self._add(entry)
            entry.is_shared = inode.key in self.others.open_files()
        self.others.claim(path, entry)

    def _swap_for_empty(self, path: str, found: os.stat_result) -> None:
        """A large file that is about to be emptied need not be copied."""

        def remove(_effect: object) -> bool:
            os.unlink(path)
            return True

        def make(_effect: object) -> bool:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, stat.S_IMODE(found.st_mode)))
            self.others.listen()
            return True

        self.remove(path, remove)
        self.make(path, make)

    def _before_removal(self, path: str, found: os.stat_result) -> Callable[[], None]:
        """Returns what to call if it does go."""
        own, name, is_folder = self._own(path), self._name(path), stat.S_ISDIR(found.st_mode)
        entry = None
        if not own or own.is_pinned:
            entry = entries.Removed(path, inode := self._inode(found), found)
            if inode.content and not inode.content.original:
                raise CannotUndoError("it is too large to copy, and has been opened for writing")
            if not is_folder:
                entry.original = self._link_or_copy(path, found)
            elif os.geteuid() not in (0, found.st_uid) and not os.listdir(path):
                raise CannotUndoError("it could not be given back to its owner")
            self._add(entry)

        def forget() -> None:
            self._made.pop(name, None)
            if entry:
                entry.has_gone = True
            elif own:
                del self._entries[own]
            is_kept = entry and entry.original and entry.inode.is_at(entry.original)
            if is_folder or (found.st_nlink == 1 and not is_kept):  # its number will be used again
                self._inodes.pop(key_of(found), None)

        return forget

    def _link_or_copy(self, path: str, found: os.stat_result) -> str:
        with contextlib.suppress(OSError):
            os.link(path, place := self._keeping.place(ORIGINALS, path), follow_symlinks=False)
            return place
        is_plain = (
            stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFLNK) and found.st_nlink == 1
        )
        is_mine = (
            os.geteuid() in (0, found.st_uid) and key_of(found) not in self.others.open_files()
        )
        if not (is_plain and is_mine and found.st_size <= LARGEST_COPY):
            raise CannotUndoError("no hard link in --output can keep it, and a copy would not do")
        return self._keeping.copy(path, found.st_size)

    def _may_change_name(self, path: str) -> bool:
        """False if the call is bound to fail."""
        folder = os.path.dirname(path)
        if not os.path.isdir(folder):
            return False
        _check_writable(folder, os.X_OK)
        self.others.watch(path)
        inode = self._inode(found := os.lstat(folder))
        if not (inode.is_new or inode.is_listed):
            inode.is_listed = True
            self._add(entries.Listed(folder, inode, found))
        return True

    def _inode(self, found: os.stat_result) -> Inode:
        return self._inodes.setdefault(key_of(found), Inode(key_of(found)))

    def _name(self, path: str) -> tuple[Key, str]:
        folder, name = os.path.split(path)
        return key_of(os.lstat(folder)), name

    def _own(self, path: str) -> Made | None:
        """If the script made it, and nobody else has touched it."""
        made = self._made.get(self._name(path)) if os.path.lexists(path) else None
        return made if made and not made.is_shared and made.inode.is_at(path) else None

    def _add_own(self, made: Made) -> None:
        folder = self._own(os.path.dirname(made.path))
        made.is_temporary |= bool(folder and folder.is_temporary)
        self._entries[made] = None
        self._made[self._name(made.path)] = made
        self.others.claim(made.path, made)

    def _add(self, entry: Entry, target: str = "/") -> None:
        for path in {*_up_from(entry.path), *_up_from(os.path.dirname(target))}:
            if own := self._own(path):
                own.is_pinned = True
        self._entries[entry] = None
        if isinstance(entry, entries.Written | entries.Removed | entries.Renamed):
            other = entry.original or (target if isinstance(entry, entries.Renamed) else "")
            print(
                type(entry).__name__.lower(),
                ascii(entry.path),
                ascii(other),
                file=self._keeping.journal,
            )


def _check_writable(path: str, more: int = 0) -> None:
    if not os.access(path, os.W_OK | more, effective_ids=True):
        raise DeniedError(errno.EROFS if os.statvfs(path).f_flag & os.ST_RDONLY else errno.EACCES)


def _up_from(path: str) -> list[str]:
    return [path, *map(str, PurePath(path).parents)]


def _tree(path: str) -> Iterator[str]:
    """Each folder before what it holds."""
    yield path
    if not os.path.islink(path):
        for top, folders, files in os.walk(path):
            yield from (os.path.join(top, name) for name in (*folders, *files))
