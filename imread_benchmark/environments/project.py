"""A uv project as provisioning sees it: its lock, its extras and its source."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.ids import hash_file, make_id
from imread_benchmark.core.text import path_text

_BUILT = ("__pycache__", "build", "dist", "target")
_SOURCE_SUFFIXES = (".py", ".pyx", ".toml", ".cfg", ".c", ".cc", ".cpp", ".h", ".hpp", ".rs")
_GIVE_A_ROOT = "give --project-root the folder that holds pyproject.toml and uv.lock"


@dataclass(frozen=True)
class Project:
    root: Path
    name: str
    groups: tuple[str, ...]
    local_packages: tuple[str, ...]
    """Itself, and every other that is installed from a folder."""
    locked: dict[str, dict[str, Any]]
    """The packages of its lock, by name."""
    lock_hash: str
    source_digest: str

    @classmethod
    def read(cls, root: Path, groups: list[str]) -> Self:
        """`groups` name extras, one each or several with commas."""
        path = root / "pyproject.toml"
        for needed in (path, root / "uv.lock"):
            if not needed.is_file():
                raise InputError(f"{needed}: no such file", _GIVE_A_ROOT)
        try:
            whole = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            table = whole["project"]
            conflicts = [
                {normalised(member.get("extra", "")) for member in conflict}
                for conflict in whole.get("tool", {}).get("uv", {}).get("conflicts") or ()
            ]
            name = normalised(table["name"])
            extras = [normalised(extra) for extra in table.get("optional-dependencies", ())]
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: names no [project]", _GIVE_A_ROOT) from error
        except ValueError as error:
            raise InputError(f"{path}: not valid TOML ({error})", "fix it") from error
        wanted = sorted({normalised(part) for text in groups for part in text.split(",")})
        for group in wanted:
            if group not in extras:
                fix = suggest(group, extras) if extras else "add one: it has none"
                raise InputError(f"{path}: has no extra '{group}'", fix)
        for both in (sorted(conflict.intersection(wanted)) for conflict in conflicts):
            if both[1:]:
                message = f"{path}: the extras {' and '.join(both)} cannot be installed together"
                raise InputError(message, "give each an environment and a plan of its own")
        locked = _locked_packages(root / "uv.lock")
        local = _local_packages(locked)
        modules = [module_digest(folder, name) for folder in (root, root / "src")]
        code = {
            "pyproject.toml": hash_file(path),
            "own": modules if any(modules) else _tree_digest(root),
            "local": {key: _tree_digest(root / to) for key, to in local.items() if key != name},
        }
        digests = (hash_file(root / "uv.lock"), make_id("source", code))
        return cls(root, name, tuple(wanted), tuple(sorted({name, *local})), locked, *digests)


def _locked_packages(lock: Path) -> dict[str, dict[str, Any]]:
    try:
        packages = tomllib.loads(lock.read_text(encoding="utf-8-sig")).get("package", [])
        return {row["name"]: row | {"source": {**row.get("source", {})}} for row in packages}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{lock}: not a lock file ({error})", "restore it from git") from error


def _local_packages(locked: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Those that the lock names by a folder, and so pins no hash of."""
    return {
        name: folder
        for name, package in locked.items()
        if (folder := package["source"].get("directory") or package["source"].get("editable"))
    }


def _tree_digest(folder: Path) -> str:
    paths = [path for path in _files(folder) if path.suffix in _SOURCE_SUFFIXES]
    return make_id("tree", {path_text(p.relative_to(folder)): hash_file(p) for p in paths})


def module_digest(folder: Path, project_name: str) -> str | None:
    """Of the project's import package in `folder`: a checkout, or a site-packages."""
    module = project_name.replace("-", "_")
    paths = [*folder.glob(f"{module}.py"), *_files(folder / module)]
    hashes = {path_text(path.relative_to(folder)): hash_file(path) for path in paths}
    return make_id("module", hashes) if hashes else None


def _files(package: Path) -> Iterator[Path]:
    for directory, folders, names in os.walk(package):
        if "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in _BUILT and name[0] != "."]
        paths = (Path(directory, name) for name in names if name[0] != ".")
        yield from filter(Path.is_file, paths)


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).strip().lower()
