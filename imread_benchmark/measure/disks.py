"""The disks of a plan: where each is, what it is, and whether its page cache can be made cold."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from imread_benchmark.core import files
from imread_benchmark.core.errors import InputError
from imread_benchmark.environments.disk import describe_disk
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.plans.plan import Plan


def disk_directory(plan: Plan, root: ArtifactRoot, disk: str | None) -> Path:
    return root.path if disk is None else plan.path.parent / os.path.expanduser(disk)


def check_disk(directory: Path) -> None:
    """It is never created: a mistyped or unmounted path would measure the disk above it."""
    if not directory.is_dir():
        raise InputError(f"{directory}: no such directory", "give a directory on that disk")
    if not os.access(directory, os.W_OK):
        raise InputError(f"{directory}: cannot be written to", "the layouts are built there")


@contextmanager
def scratch(directory: Path) -> Iterator[Path]:
    """Removed afterwards; or if we are killed, by the next to use this disk."""
    try:
        with files.staging(directory) as staged:
            yield staged
    finally:
        files.remove_empty_staging(directory)


def why_not_cold(directory: Path) -> str | None:
    from imread_benchmark.worker import page_cache  # NumPy, which most plans never need here

    with scratch(directory) as staged:
        cause = page_cache.why_not_cold(str(staged))
    return cause and f"{directory} ({describe_disk(directory)}) cannot be read cold: {cause}"


def bind_disks(plan: Plan, root: ArtifactRoot) -> Plan:
    """The plan, with this machine's kind of disk in each configuration that reads one."""
    sources = list(filter(None, (config.on_disk for config in plan.configurations)))
    directories = {source.disk: disk_directory(plan, root, source.disk) for source in sources}
    for directory in directories.values():
        check_disk(directory)
    for disk in dict.fromkeys(source.disk for source in sources if source.is_cold):
        if plan.dataset.logical_repeat_factor > 1:
            message = f"{plan.path}: a cold pass cannot be repeated: only its first read is cold"
            raise InputError(message, "write logical_repeat_factor: 1")
        if cause := why_not_cold(directories[disk]):
            raise InputError(f"{plan.path}: {cause}", "give that disk cache: warm, or use another")
    media = {disk: describe_disk(directory).medium for disk, directory in directories.items()}
    bound = (
        config.changed(medium=media[config.on_disk.disk]) if config.on_disk else config
        for config in plan.configurations
    )
    return replace(plan, configurations=tuple(bound))
