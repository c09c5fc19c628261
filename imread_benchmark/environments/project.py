"""A uv project as provisioning sees it: its lock, its extras and its source."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.ids import hash_file, make_id
from imread_benchmark.core.text import path_text

_GIVE_A_ROOT = "give --project-root the folder that holds pyproject.toml and uv.lock"


@dataclass(frozen=True)
class Project:
    root: Path
    name: str
    groups: tuple[str, ...]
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
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))["project"]
            name = _normalised(table["name"])
            extras = [_normalised(extra) for extra in table.get("optional-dependencies", ())]
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: names no [project]", _GIVE_A_ROOT) from error
        except ValueError as error:
            raise InputError(f"{path}: not valid TOML ({error})", "mend it") from error
        wanted = sorted({_normalised(each) for text in groups for each in text.split(",")})
        for group in wanted:
            if group not in extras:
                fix = suggest(group, extras) if extras else "add one: it has none"
                raise InputError(f"{path}: has no extra '{group}'", fix)
        code = {
            "pyproject.toml": hash_file(path),
            "modules": [module_digest(folder, name) for folder in (root, root / "src")],
        }
        return cls(root, name, tuple(wanted), hash_file(root / "uv.lock"), make_id("source", code))


def module_digest(folder: Path, project_name: str) -> str:
    """Of the project's import package in `folder`: a checkout, or a site-packages."""
    module = project_name.replace("-", "_")
    paths = [*folder.glob(f"{module}.py"), *_files(folder / module)]
    return make_id("module", {path_text(p.relative_to(folder)): hash_file(p) for p in paths})


def _files(package: Path) -> Iterator[Path]:
    for directory, folders, names in os.walk(package):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        yield from (Path(directory, name) for name in names if name[0] != ".")


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).strip().lower()
