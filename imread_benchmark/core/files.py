"""Writes that a kill or a power loss cannot leave half done."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import FileLock

_STAGING = ".staging"
_in_use: set[str] = set()
"""The names of this process's own staging directories."""


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A failed write() carries no file name of its own."""
    try:
        yield
    except OSError as error:
        if not error.filename or str(error.filename).endswith(".tmp"):
            error.filename = str(path)
        raise


def write_synced(path: Path, data: bytes) -> None:
    """Write a new file through to the disk. `open` honours the umask; `mkstemp` would not."""
    with _naming(path), path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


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
    directory = root / _STAGING / f"{os.getpid()}-{uuid.uuid4().hex}"
    _in_use.add(directory.name)
    try:
        make_directory(directory)
        with _naming(root):
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        _in_use.discard(directory.name)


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
    """Remove what killed writers left staged."""
    for debris in (root / _STAGING).glob("*-*"):
        owner = debris.name.partition("-")[0]
        if debris.name in _in_use or not owner.isdecimal():
            continue
        # In a container, the killed writer may have had the ID that we have now.
        if int(owner) == os.getpid() or not psutil.pid_exists(int(owner)):
            shutil.rmtree(debris, ignore_errors=True)


def sweep_temporaries(directory: Path) -> None:
    """Remove what a killed `write_atomic` left, where no other writer can be at work."""
    for debris in directory.rglob(f".{'?' * 32}.tmp"):
        debris.unlink(missing_ok=True)


def quarantine(path: Path, root: Path) -> Path:
    """Move something damaged out of the way. Evidence is never deleted."""
    destination = root / "quarantine" / f"{path.name}.{uuid.uuid4().hex[:8]}"
    make_directory(destination.parent)
    return path.rename(destination)


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "imread-benchmark"


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
