"""Get around methods of every DataLoader, even where a subclass has its own."""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from torch.utils.data import DataLoader

from imread_benchmark.speedups.patches import Patches

Wrapper = Callable[[Callable[[Any], Any], Any], Any]
"""It is given the real method, and the loader."""


def around(patches: Patches, wrappers: Mapping[str, Wrapper]) -> None:
    def wrap(kind: Any, name: str) -> None:
        def wrapper_of(method: Any) -> Any:
            def wrapped(loader: Any) -> Any:
                is_outermost = getattr(type(loader), name) is wrapped
                return wrappers[name](method, loader) if is_outermost else method(loader)

            return wrapped

        if isinstance(vars(kind).get(name), FunctionType):
            patches.wrap(kind, name, wrapper_of)

    def on_subclass(kind: Any, /, **options: Any) -> None:
        super(DataLoader, kind).__init_subclass__(**options)
        for name in wrappers:
            wrap(kind, name)

    for name in wrappers:
        wrap(DataLoader, name)
    patches.add(DataLoader, "__init_subclass__", classmethod(on_subclass))
