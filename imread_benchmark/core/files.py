"""Writes that a kill or a power loss cannot leave half done."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

_STAGING = ".staging"


def write_synced(path: Path, data: bytes) -> None:
    """Write a new file through to the disk. `open` honours the umask; `mkstemp` would not."""
    try:
        with path.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        # A failed write() carries no file name of its own.
        raise OSError(error.errno, error.strerror, str(path)) from error


def write_atomic(path: Path, data: bytes) -> None:
    """Replace `path` so that a reader sees the old bytes or the new ones."""
    make_directory(path.parent)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        write_synced(temporary, data)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
    _sync_directory(path.parent)


def make_directory(path: Path) -> None:
    """Create a directory and its parents, durably."""
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(exist_ok=True)
        _sync_directory(path.parent)


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """A directory under `root` that readers never look at, removed unless it is committed."""
    sweep_staging(root)
    directory = root / _STAGING / f"{os.getpid()}-{uuid.uuid4().hex}"
    make_directory(directory)
    try:
        yield directory
    except OSError as error:
        error.filename = error.filename or str(root)  # a failed write() names no file
        raise
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def commit_directory(staged: Path, destination: Path) -> None:
    """Make a staged directory visible, whole. Its files must be synced already."""
    for directory, _, _ in os.walk(staged):
        _sync_directory(Path(directory))
    make_directory(destination.parent)
    staged.rename(destination)
    _sync_directory(destination.parent)


def sweep_staging(root: Path) -> None:
    """Remove what killed writers left staged. A process stages one thing at a time in a root."""
    for debris in (root / _STAGING).glob("*-*"):
        owner = debris.name.partition("-")[0]
        # In a container, the killed writer may have had the ID that we have now.
        if owner.isdecimal() and (int(owner) == os.getpid() or not psutil.pid_exists(int(owner))):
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


def _sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
