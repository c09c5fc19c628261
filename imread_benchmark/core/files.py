"""Writes that a kill or a power loss cannot leave half done."""

import ctypes
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from imread_benchmark.core.errors import InputError

_STAGING = ".staging"
_OURS = re.compile(r"\d+-[0-9a-f]{32}(\.lock)?")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A failed write() names no file, and a temporary name would not help the user."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or str(error.filename).endswith(".tmp")):
            error.filename = str(path)
        raise


@contextmanager
def open_synced(path: Path) -> Iterator[BinaryIO]:
    """A new file, on the disk when the block ends. `open` honours the umask; `mkstemp` does not."""
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_synced(path: Path, data: bytes) -> None:
    with _naming(path), open_synced(path) as file:
        file.write(data)


def write_atomic(path: Path, data: bytes) -> None:
    """Replace `path` so that a reader sees the old bytes or the new ones."""
    make_directory(path.parent)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with _naming(path):
            write_synced(temporary, data)
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_directory(path.parent)


def make_directory(path: Path) -> None:
    """Create a directory and its parents, durably."""
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(exist_ok=True)
        sync_directory(path.parent)


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """A directory under `root` that readers never look at, removed unless it is committed."""
    sweep_staging(root)
    make_directory(root / _STAGING)
    while True:
        directory = root / _STAGING / f"{os.getpid()}-{uuid.uuid4().hex}"
        with _owning(directory, wait=True) as lock, _naming(root):
            if lock.exists():  # or a sweep removed it between its making and our taking it
                make_directory(directory)
                yield directory
                return


@contextmanager
def _owning(staged: Path, *, wait: bool) -> Iterator[Path]:
    """A lock shows that its owner lives. A process ID would not, from another container or host."""
    lock = staged.with_suffix(".lock")
    with FileLock(lock).acquire(blocking=wait):
        try:
            yield lock
        finally:
            shutil.rmtree(staged, ignore_errors=True)
            lock.unlink(missing_ok=True)


def commit_directory(staged: Path, destination: Path) -> None:
    """Make a staged directory visible, whole. Its files must be synced already."""
    for directory, _, _ in os.walk(staged):
        sync_directory(Path(directory))
    make_directory(destination.parent)
    staged.rename(destination)
    sync_directory(destination.parent)


def commit_unless_intact(
    staged: Path, destination: Path, root: Path, intact: Callable[[], bool]
) -> None:
    """For what is named by its contents: a sound copy stays, a damaged one goes to quarantine."""
    with FileLock(root / _STAGING / "commit.lock"):
        if destination.exists() and not intact():
            quarantine(destination, root)
        if not destination.exists():
            commit_directory(staged, destination)


def sweep_staging(root: Path) -> None:
    """Remove what killed writers left staged. The folder may also hold things that are not ours."""
    for debris in filter(lambda path: _OURS.fullmatch(path.name), (root / _STAGING).glob("*")):
        with suppress(OSError), _owning(debris.with_suffix(""), wait=False):  # Timeout is one
            pass


def remove_empty_staging(root: Path) -> None:
    """For a folder that people look into, and that one process writes at a time."""
    with suppress(OSError):
        (root / _STAGING).rmdir()


def sweep_temporaries(directory: Path, folders: Iterable[str]) -> None:
    """Remove what a killed `write_atomic` left there, and anywhere below those of its folders.

    No other writer may be at work.
    """
    for where in (".", *(f"{folder}/**" for folder in folders)):
        for debris in directory.glob(f"{where}/.{'[0-9a-f]' * 32}.tmp"):
            debris.unlink(missing_ok=True)


def quarantine(path: Path, root: Path) -> Path:
    """Move something damaged out of the way. Evidence is never deleted."""
    destination = root / "quarantine" / f"{path.name}.{uuid.uuid4().hex[:8]}"
    make_directory(destination.parent)
    return path.rename(destination)


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "imread-benchmark"


def writable_cache(otherwise: str) -> Path:
    """`otherwise` is how to do without it."""
    try:
        with staging(cache := cache_directory()):
            return cache
    except OSError as error:
        message = f"{cache}: this program's cache folder cannot be written to: {error.strerror}"
        fix = f"set XDG_CACHE_HOME to a folder that can be, or {otherwise}"
        raise InputError(message, fix) from error


def check_ours(path: Path, mark: str, fix: str) -> None:
    """Refuse to replace a file that we did not write. `mark` matches the start of those we did."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.match(mark.encode(), file.read(4096), re.DOTALL):
                message = f"{path}: was not written by this program, and would be replaced"
                raise InputError(message, fix)


def ignore_in_git(folder: Path, pattern: str = "*") -> None:
    """A .gitignore that is there already stays as it is."""
    make_directory(folder)
    with suppress(FileExistsError), (folder / ".gitignore").open("x") as file:
        file.write(f"# imread-benchmark keeps copies of your data here.\n{pattern}\n/.gitignore\n")


def sync_filesystem(path: Path) -> None:
    """Write all of one filesystem through: for a million files, far quicker than an fsync each."""
    syncfs = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)
    if syncfs is None:
        os.sync()
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if syncfs(descriptor):
            raise OSError(code := ctypes.get_errno(), os.strerror(code), str(path))
    finally:
        os.close(descriptor)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
