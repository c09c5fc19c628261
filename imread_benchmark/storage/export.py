"""Make Python that needs nothing of ours, by copying in the source of what it imports from us.

The source is read, not imported: some of it needs torch. Every top-level name that is copied must
be the only one of its spelling, and be imported as `from module import name`.
"""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pprint import pformat

from imread_benchmark.environments.interpreter import PACKAGE_DIRECTORY
from imread_benchmark.formats import images
from imread_benchmark.formats.format import Format
from imread_benchmark.plugins import modules_in

_PACKAGE = PACKAGE_DIRECTORY.name
_BANNER = "# What follows is imread-benchmark's own source, as it was timed."


def standalone(text: str, formats: Collection[str] | None, replacing: Mapping[str, str]) -> str:
    """It reads these formats, or with None all. `replacing` has other source for names of ours."""
    linker = _Linker({**_found_at_run_time(formats), **replacing})
    entry = _Module(text)
    for name in entry.imports:
        linker.add(entry, name)
    parts = [
        "\n".join(["from __future__ import annotations\n", *_merged(linker.imports)]),
        *map(entry.source_of, entry.body),
        *([_BANNER, *linker.parts] if linker.parts else []),
    ]
    return _spaced(parts)


def _merged(imports: set[str]) -> list[str]:
    """One line for each module that names are imported from."""
    lines = sorted(line for line in imports if line.startswith("import"))
    names = sorted(line.split(" import ") for line in imports if line.startswith("from"))
    for start, group in groupby(names, key=lambda pair: pair[0]):
        lines.append(f"{start} import {', '.join(name for _, name in group)}")
    return lines


def _found_at_run_time(formats: Collection[str] | None) -> dict[str, str]:
    """`formats/` finds its formats by listing its folder, which copied code cannot."""
    found = {
        name: module.__name__
        for module in modules_in(images.__package__ or "")
        for name, value in vars(module).items()
        if isinstance(value, Format) and (formats is None or value.name in formats)
    }
    lines = "".join(f"from {module} import {name}\n" for name, module in found.items())
    return {
        "FORMATS": f"{lines}FORMATS = ({', '.join(found)},)",
        "IMAGE_SUFFIXES": f"IMAGE_SUFFIXES = {pformat(images.IMAGE_SUFFIXES, compact=True)}",
        "SIGNATURES": f"SIGNATURES = {pformat(images.SIGNATURES)}",
    }


def _spaced(parts: list[str]) -> str:
    """Two blank lines around a function or class, as a formatter leaves them."""
    text, was_long = "", False
    for part in parts:
        is_long = part.startswith(("def ", "class ", "@", "from __future__", _BANNER))
        if text and (is_long or was_long):
            text += "\n\n"
        text += f"{part}\n"
        was_long = is_long
    return text


class _Module:
    def __init__(self, text: str) -> None:
        self._lines = text.splitlines()
        self.imports: dict[str, tuple[str | None, str]] = {}
        """For each imported name, our module that has it, and the statement that imports it."""
        self.definitions: dict[str, ast.stmt] = {}
        self.body: list[ast.stmt] = []
        for node in ast.parse(text).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(node)
                continue
            self.body.append(node)
            self.definitions |= dict.fromkeys(_defined_by(node), node)

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = node.module if isinstance(node, ast.ImportFrom) else None
        ours = module if module and module.startswith(_PACKAGE) else None
        for alias in node.names:
            statement = f"{f'from {module} ' if module else ''}import {ast.unparse(alias)}"
            self.imports[alias.asname or alias.name.partition(".")[0]] = ours, statement

    def source_of(self, node: ast.stmt) -> str:
        """With its decorators, and the comment above it."""
        start = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        while start and self._lines[start - 1].startswith("#"):
            start -= 1
        return "\n".join(self._lines[start : node.end_lineno])


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = getattr(node, "targets", [getattr(node, "target", ast.Pass())])
    return [
        each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)
    ]


@dataclass
class _Linker:
    replacing: Mapping[str, str]
    imports: set[str] = field(default_factory=set)
    parts: list[str] = field(default_factory=list)
    """Each after those that it uses."""
    _modules: dict[str, _Module] = field(default_factory=dict)
    _copied: dict[str, ast.stmt] = field(default_factory=dict)

    def add(self, module: _Module, name: str) -> None:
        if name in module.imports:
            ours, statement = module.imports[name]
            if ours:
                self.add(self._module(ours), name)
            else:
                self.imports.add(statement)
        elif name in module.definitions:
            if name in self.replacing:
                module = self._module(name, self.replacing[name])
            self._copy(module, name)

    def _copy(self, module: _Module, name: str) -> None:
        node = module.definitions[name]
        if name in self._copied:
            if self._copied[name] is not node:
                raise ValueError(f"two files define {name}, so they cannot be exported together")
            return
        self._copied |= dict.fromkeys(_defined_by(node), node)
        for used in (each.id for each in ast.walk(node) if isinstance(each, ast.Name)):
            self.add(module, used)
        self.parts.append(module.source_of(node))

    def _module(self, name: str, text: str | None = None) -> _Module:
        if name not in self._modules:
            path = PACKAGE_DIRECTORY.parent / f"{name.replace('.', '/')}.py"
            self._modules[name] = _Module(text or path.read_text(encoding="utf-8"))
        return self._modules[name]
