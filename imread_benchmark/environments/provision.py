"""Provide a frozen environment: from the local cache, from a store, or built from the lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.progress import Progress
from imread_benchmark.environments.cache import DESCRIPTORS, RemoteCache
from imread_benchmark.environments.environment import EnvironmentDescriptor, capture_environment
from imread_benchmark.environments.freeze import FREEZE, Freeze, read_freeze
from imread_benchmark.environments.project import Project, module_digest
from imread_benchmark.environments.venv import (
    PYTHON,
    BasePython,
    attach_interpreter,
    build_venv,
    site_packages,
)
from imread_benchmark.stores.commits import Commits
from imread_benchmark.stores.store import Store, StoreError

Origin = Literal["cache", "store", "built"]


@dataclass(frozen=True)
class Provisioned:
    python: Path
    descriptor_path: Path
    descriptor: EnvironmentDescriptor
    cache_key: str
    origin: Origin
    revision: str
    """That of its first build, which had the same source."""
    unsaved: StoreError | None


class _ChangedError(BenchmarkError):
    """It is no longer what was built. A temporary failure to describe it is not this."""


@dataclass(frozen=True)
class Provisioner:
    project: Project
    base: BasePython
    revision: str
    cache_root: Path
    progress: Progress

    @property
    def cache_key(self) -> str:
        """Not the environment's ID: what is cached holds our own code too."""
        project = self.project
        return make_id(
            "environment-cache",
            {
                "lock_hash": project.lock_hash,
                "groups": project.groups,
                "source_digest": project.source_digest,
                "python": self.base.identity,
            },
        )

    def provide(self, store: Store | None) -> Provisioned:
        directory = self.cache_root / self.cache_key
        remote = None
        if store:
            remote = RemoteCache(Commits(store), self.cache_key, self.cache_root, self.progress)
        with self._only_builder():
            origin: Origin = "cache"
            if not (descriptor := self._reuse(directory)):
                origin = self._make(directory, remote)
                descriptor = self._describe(directory)
            # One for each ID, since thread variables and system codecs may differ between calls.
            path = directory / DESCRIPTORS / f"{descriptor.environment_id}.json"
            descriptor.write(path)
            unsaved = None
            try:
                if remote:
                    remote.save(directory)
            except StoreError as error:
                unsaved = error
        frozen = read_freeze(directory)
        revision = frozen.revision if frozen else self.revision
        python = directory / PYTHON
        return Provisioned(python, path, descriptor, self.cache_key, origin, revision, unsaved)

    @contextmanager
    def _only_builder(self) -> Iterator[None]:
        files.make_directory(self.cache_root / ".locks")
        lock = FileLock(self.cache_root / ".locks" / self.cache_key)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            self.progress.stage("waiting for another process that provisions this environment")
            held = lock.acquire()
        with held:
            yield

    def _reuse(self, directory: Path) -> EnvironmentDescriptor | None:
        if not directory.exists():
            return None
        try:
            return self._describe(directory)
        except _ChangedError as error:
            moved = files.quarantine(directory, self.cache_root)
            self.progress.note(f"warning: {error.message}; moved to {moved}, which you may delete")
            return None

    def _make(self, directory: Path, remote: RemoteCache | None) -> Origin:
        with files.staging(self.cache_root) as staged:
            if restored := bool(remote and remote.restore(staged)):
                attach_interpreter(staged, self.base)
                self._describe(staged)
            else:
                self._build(staged)
            os.sync()  # one flush for tens of thousands of files
            files.commit_directory(staged, directory)
        return "store" if restored else "built"

    def _build(self, staged: Path) -> None:
        project = self.project
        self.progress.stage(f"building the environment of {', '.join(project.groups)} with uv")
        build_venv(project, self.base, staged)
        if Project.read(project.root, list(project.groups)) != project:
            message = f"{project.root}: the lock or the source changed during the build"
            raise BenchmarkError(message, "run the command again")
        try:
            installed = capture_environment(staged / PYTHON, isolated=True).descriptor
        except InputError as error:
            cause = error.message.removeprefix(f"{(staged / PYTHON).absolute()}: ")
            message = f"{project.root / 'uv.lock'}: its environment {cause}"
            raise InputError(message, "add that to the project, and run `uv lock`") from error
        Freeze(
            cache_key=self.cache_key,
            lock_hash=project.lock_hash,
            installed_digest=self._installed_digest(staged),
            groups=list(project.groups),
            revision=self.revision,
            distributions=installed.distributions,
        ).write(staged / FREEZE)

    def _describe(self, directory: Path) -> EnvironmentDescriptor:
        """As its Python reports it now. It is an error if it is no longer what was built."""
        frozen = read_freeze(directory)
        if not frozen or frozen.cache_key != self.cache_key:
            raise _ChangedError(f"{directory}: {FREEZE} is missing or damaged")
        if frozen.installed_digest != self._installed_digest(directory):
            raise _ChangedError(f"{directory}: its copy of {self.project.name} has been edited")
        if not (directory / PYTHON).exists():
            raise _ChangedError(f"{directory}: the Python that it was built on has gone")
        sites = site_packages(directory)
        if not all(any((site / name).is_dir() for site in sites) for name in ("numpy", "PIL")):
            raise _ChangedError(f"{directory}: NumPy or Pillow has been removed from it")
        descriptor = capture_environment(directory / PYTHON).descriptor
        if descriptor.lock_hash:
            return descriptor
        if not capture_environment(directory / PYTHON, isolated=True).descriptor.lock_hash:
            raise _ChangedError(f"{directory}: its packages are no longer those of the lock")
        self.progress.note(
            "warning: PYTHONPATH adds packages to the environment, so it is not described as frozen"
        )
        return descriptor

    def _installed_digest(self, directory: Path) -> str:
        digests = [module_digest(site, self.project.name) for site in site_packages(directory)]
        return make_id("installed", {"modules": digests})
