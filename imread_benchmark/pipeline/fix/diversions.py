"""Send a library's method to a faster function, for one thread and for the length of one call."""

import functools
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

Diversions = Mapping[tuple[type, str], Callable[..., Any]]
"""By a class and its method. A function that returns NotImplemented passes the call on."""
DIVERTED: ContextVar[Diversions | None] = ContextVar("diverted", default=None)


def call_diverted(diversions: Diversions, function: Callable[..., Any], *arguments: Any) -> Any:
    for method in diversions:
        make_divertible(*method)
    token = DIVERTED.set(diversions)
    try:
        return function(*arguments)
    finally:
        DIVERTED.reset(token)


@functools.cache
def make_divertible(owner: type, name: str) -> None:
    theirs = getattr(owner, name)

    @functools.wraps(theirs)
    def either(*arguments: Any, **options: Any) -> Any:
        faster = (DIVERTED.get() or {}).get((owner, name))
        result = faster(*arguments, **options) if faster else NotImplemented
        return theirs(*arguments, **options) if result is NotImplemented else result

    setattr(owner, name, either)
