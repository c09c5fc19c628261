"""A function with its arguments. A run calls it, and a job's advice prints its arguments."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Call(NamedTuple):
    target: str
    """`module:name`. It is imported only where it is called."""
    arguments: Mapping[str, object]

    @classmethod
    def of(cls, function: Callable[..., Any], **arguments: object) -> Call:
        return cls(f"{function.__module__}:{function.__name__}", arguments)

    def load(self) -> partial[Any]:
        return partial(resolve_name(self.target), **self.arguments)

    @property
    def keywords(self) -> list[str]:
        return [f"{key}={value!r}" for key, value in self.arguments.items()]
