"""Find adapters through their entry points, without importing their libraries."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from imread_benchmark.core.errors import InputError, suggest
from imread_benchmark.core.ids import hash_file
from imread_benchmark.decoders.contract import Contract, Decoder

GROUP = "imread_benchmark.decoders"
REFERENCE = "pillow"
"""The decoder whose pixels count as right, and the baseline of every ratio."""


@dataclass(frozen=True)
class Adapter:
    entry_point: EntryPoint
    decoder: Decoder

    @property
    def contract(self) -> Contract:
        return self.decoder.contract

    @property
    def name(self) -> str:
        return self.contract.name

    @property
    def target(self) -> str:
        """How a worker imports it."""
        return f"{self.entry_point.module}:{self.entry_point.attr}"

    @cached_property
    def code_digest(self) -> str | None:
        """Identifies an adapter from another package. Ours are covered by the runner ID."""
        if self.entry_point.module.startswith("imread_benchmark."):
            return None
        source = import_module(self.entry_point.module).__file__
        return hash_file(Path(source)) if source else None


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
    name = name.strip().lower()
    if name not in _entry_points():
        raise InputError(f"unknown decoder '{name}'", suggest(name, decoder_names()))
    entry_point, *rivals = _entry_points()[name]
    if rivals:
        raise InputError(
            f"decoder '{name}' is registered twice: {entry_point.value} and {rivals[0].value}",
            "uninstall or rename one of them",
        )
    fix = "mend or uninstall the package that registers it"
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
