"""Find the parts that a folder holds, so that a new one is a new file and nothing more."""

import pkgutil
from importlib import import_module
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


def modules_in(package: str) -> list[ModuleType]:
    files = pkgutil.iter_modules(import_module(package).__path__)
    return [import_module(f"{package}.{file.name}") for file in files]


def instances_in(package: str, kind: type[T]) -> list[T]:
    values = (value for module in modules_in(package) for value in vars(module).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, kind)))


def classes_in(package: str, base: type[T]) -> list[type[T]]:
    """The subclasses that its files define."""
    return [
        value
        for module in modules_in(package)
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base)
        if value.__module__ == module.__name__
    ]
