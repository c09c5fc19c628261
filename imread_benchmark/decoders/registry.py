"""Find adapters through their entry points, without importing their libraries."""

import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.ids import hash_file, make_id
from imread_benchmark.decoders import script
from imread_benchmark.decoders.contract import Contract, Decoder
from imread_benchmark.decoders.function import function_decoder

GROUP = "imread_benchmark.decoders"
REFERENCE = "pillow"
"""The decoder whose pixels count as right, and the baseline of every ratio."""
SCRIPT = script.DECODER.contract.name
ENVIRONMENT_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,39}")
_FUNCTION = re.compile(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*")


@dataclass(frozen=True)
class Adapter:
    entry_point: EntryPoint
    decoder: Decoder
    environment: str | None = None
    """What follows the @ in its name: it runs in another interpreter than the others."""

    @property
    def contract(self) -> Contract:
        return self.decoder.contract

    @property
    def name(self) -> str:
        return in_environment(self.contract.name, self.environment)

    @property
    def is_function(self) -> bool:
        return ":" in self.contract.name

    @property
    def is_built_in(self) -> bool:
        return self.entry_point.module.startswith("imread_benchmark.")

    @property
    def target(self) -> str:
        """How a worker imports it. A function's names a folder to look in last."""
        target = f"{self.entry_point.module}:{self.entry_point.attr}"
        return f"{target}@{os.getcwd()}" if self.is_function else target

    @cached_property
    def code_digest(self) -> str | None:
        """Identifies an adapter from another package. Ours are covered by the runner ID."""
        if self.is_built_in:
            return None
        if self.is_function:
            return module_digest(self.entry_point.module)
        source = import_module(self.entry_point.module).__file__
        return hash_file(Path(source)) if source else None


@cache
def module_digest(module: str) -> str | None:
    """Of all the code of its package. It is not imported: that may need the worker's libraries."""
    top = module.partition(".")[0]
    for folder in map(Path, (*sys.path, os.getcwd())):
        stem = folder.joinpath(*module.split("."))
        forms = (
            stem / "__init__.py",
            stem.with_suffix(".py"),
            *stem.parent.glob(f"{stem.name}.*so"),
        )
        if path := next(filter(os.path.isfile, forms), None):
            code = [file for file in (folder / top).rglob("*") if file.suffix in (".py", ".so")]
            digests = {f.relative_to(folder).as_posix(): hash_file(f) for f in code if f.is_file()}
            return make_id("package-code", digests) if digests else hash_file(path)
    return None


def is_function_name(name: str) -> bool:
    return bool(_FUNCTION.fullmatch(name)) and not name.partition(":")[0].endswith(".py")


def library_of(decoder: str) -> str:
    return decoder.partition("@")[0]


def environment_of(decoder: str) -> str | None:
    """The name of the interpreter that it runs in, unless that is the campaign's."""
    return decoder.partition("@")[2] or None


def in_environment(name: str, environment: str | None) -> str:
    """`NAME@ENV`, or the bare name for the campaign's interpreter."""
    return f"{name}@{environment}" if environment else name


def lead(decoders: Iterable[tuple[str, int | None]]) -> tuple[str, int | None]:
    """Of decoders with their threads, the one that stands for all: Pillow, or else the first."""
    return min(decoders, key=lambda pair: (pair[0] != REFERENCE, pair[0], pair[1] or 0))


def normal_name(typed: str) -> str:
    """Only in `module:function` does the case matter."""
    name, at, environment = typed.strip().partition("@")
    return (name if ":" in name else name.lower()) + at + environment.lower()


@cache
def _entry_points() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for entry_point in entry_points(group=GROUP):
        found.setdefault(entry_point.name.lower(), []).append(entry_point)
    return found


def decoder_names() -> list[str]:
    return sorted(_entry_points())


@cache
def load_adapter(name: str) -> Adapter:
    """By an entry point's name or `module:function`, either with `@environment` after it."""
    name, at, environment = normal_name(name).partition("@")
    if at:
        if not ENVIRONMENT_NAME.fullmatch(environment):
            fix = "write up to 40 letters, digits, '.', '_' and '-' after the @"
            raise InputError(f"'{environment}' cannot name an environment", fix)
        return replace(load_adapter(name), environment=environment)
    if ":" in name:
        if not is_function_name(name):
            fix = "write the module as you would import it, such as my_package.io:decode"
            raise InputError(f"'{name}' is not a module:function", fix)
        return Adapter(EntryPoint(name, name, GROUP), function_decoder(name))
    if name == SCRIPT:
        return Adapter(EntryPoint(name, f"{script.__name__}:DECODER", GROUP), script.DECODER)
    if name not in _entry_points():
        raise InputError(f"unknown decoder '{name}'", suggest(name, decoder_names()))
    entry_point, *rivals = _entry_points()[name]
    if rivals:
        raise InputError(
            f"decoder '{name}' is registered twice: {entry_point.value} and {rivals[0].value}",
            "uninstall or rename one of them",
        )
    fix = "fix or uninstall the package that registers it"
    try:
        decoder = entry_point.load()
    except Exception as error:
        message = f"the adapter of '{name}' ({entry_point.value}) cannot be imported: {error}"
        raise InputError(message, fix) from error
    if not isinstance(decoder, Decoder) or decoder.contract.name != name:
        raise InputError(f"{entry_point.value} is not a Decoder named '{name}'", fix)
    return Adapter(entry_point, decoder)


def load_adapters(names: list[str]) -> tuple[list[Adapter], dict[str, InputError]]:
    """The adapters that load, and why the others do not."""
    adapters, broken = [], {}
    for name in names:
        try:
            adapters.append(load_adapter(name))
        except InputError as error:
            broken[name] = error
    return adapters, broken
