"""Frozen environments in a store, so that a new machine restores one and builds nothing."""

from dataclasses import dataclass
from pathlib import Path

from imread_benchmark.core import files
from imread_benchmark.core.errors import BenchmarkError
from imread_benchmark.core.progress import Progress
from imread_benchmark.environments.archive import ArchiveError, pack, unpack
from imread_benchmark.environments.freeze import read_freeze
from imread_benchmark.environments.venv import PYTHON
from imread_benchmark.stores.commits import Commit, Commits

DESCRIPTORS = "descriptors"
_ARCHIVE = "environment.tar.zst"


@dataclass
class RemoteCache:
    """One environment's entry."""

    commits: Commits
    cache_key: str
    cache_root: Path
    progress: Progress
    _free_number: int | None = None
    """Set once the store is known to hold no sound archive."""

    def restore(self, directory: Path) -> bool:
        """The archive is unpacked only after its hash has been checked."""

        def load(commit: Commit) -> bool:
            self.progress.stage(f"restoring the environment from {store.uri}")
            with files.staging(self.cache_root) as scratch:
                commit.download(_ARCHIVE, scratch / _ARCHIVE)
                try:
                    unpack(scratch / _ARCHIVE, directory)
                    frozen = read_freeze(directory)
                    if not frozen or frozen.cache_key != self.cache_key:
                        raise ArchiveError("it is not the environment that its name says")
                except ArchiveError as error:
                    # Its hash matched, so this is no accident: someone committed it as it is.
                    where = store.where(commit.payload(_ARCHIVE).key)
                    fix = "find out who wrote it; to build here, leave out --remote-store"
                    raise BenchmarkError(f"{where}: refused: {error.message}", fix) from error
            return True

        store = self.commits.store
        found = self.commits.find(self._name, load)
        for damage in found.damaged:
            self.progress.note(f"warning: passed over a damaged copy: {damage}")
        self._free_number = None if found.value else found.next_number
        return bool(found.value)

    def save(self, directory: Path) -> None:
        """Unless it is there. Only a restore reads gigabytes to see whether that copy is sound."""
        number = self._free_number
        if number is None:
            found = self.commits.find(self._name, lambda commit: commit.payload(_ARCHIVE))
            number = None if found.value else found.next_number
        if number is not None:
            self.commits.store.check_writable()  # before gigabytes are packed
            self.progress.stage(f"saving the environment to {self.commits.store.uri}")
            with files.staging(self.cache_root) as scratch:
                pack(directory, scratch / _ARCHIVE, {PYTHON, DESCRIPTORS})
                # If another builder takes the number first, its copy will do.
                self.commits.add(self._name, number, {_ARCHIVE: scratch / _ARCHIVE})

    @property
    def _name(self) -> str:
        return f"environments/{self.cache_key}"
