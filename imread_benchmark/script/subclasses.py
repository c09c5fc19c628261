"""Get around methods of every DataLoader, even where a subclass has its own."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from torch.utils.data import DataLoader

Wrapper = Callable[[Callable[[Any], Any], Any], Any]
"""It is given the real method, and the loader."""


def around(wrappers: Mapping[str, Wrapper]) -> None:
    def wrap(kind: Any, name: str) -> None:
        if method := vars(kind).get(name):

            @functools.wraps(method)
            def wrapped(loader: Any) -> Any:
                is_outermost = getattr(type(loader), name) is wrapped
                return wrappers[name](method, loader) if is_outermost else method(loader)

            setattr(kind, name, wrapped)

    def on_subclass(kind: Any, /, **options: Any) -> None:
        super(DataLoader, kind).__init_subclass__(**options)
        for name in wrappers:
            wrap(kind, name)

    for name in wrappers:
        wrap(DataLoader, name)
    DataLoader.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment]
