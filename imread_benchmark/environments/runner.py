"""The runner: which version of our own code did the measuring."""

import sys
from pathlib import Path

from imread_benchmark import __version__
from imread_benchmark.core.child import run_program
from imread_benchmark.core.documents import Id, Record
from imread_benchmark.core.ids import hash_file, make_id
from imread_benchmark.environments.freeze import read_freeze
from imread_benchmark.environments.interpreter import PACKAGE_DIRECTORY

_MEASURING_FOLDERS = ("worker", "pipeline", "layouts", "formats", "decoders", "speedups")
_MEASURING_FILES = (
    "plugins.py",
    "speedups/**/*.[ch]",
    "environments/parents.py",
    "measure/*turns.py",
    "measure/process.py",
    "profile/script/**/*.py",
)


class Runner(Record):
    runner_id: Id
    # Provenance, outside the ID: a commit that changes only the docs loses no resume.
    version: str
    revision: str | None


def capture_runner(revision: str | None = None) -> Runner:
    sources = {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): hash_file(path)
        for pattern in (*_MEASURING_FILES, *(f"{name}/**/*.py" for name in _MEASURING_FOLDERS))
        for path in PACKAGE_DIRECTORY.glob(pattern)
    }
    runner_id = make_id("runner", sources)
    return Runner(runner_id=runner_id, version=__version__, revision=revision or _revision())


def _revision() -> str | None:
    frozen = read_freeze(Path(sys.prefix)) if PACKAGE_DIRECTORY.is_relative_to(sys.prefix) else None
    return frozen.revision if frozen else git_revision(PACKAGE_DIRECTORY.parent)


def git_revision(checkout: Path) -> str | None:
    # Git would look upwards, and from an installed wheel find the user's own repository.
    if not (checkout / ".git").exists():
        return None
    describe = ["describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"]
    try:
        return run_program(["git", "-C", str(checkout), *describe]).stdout.strip() or None
    except OSError:
        return None
