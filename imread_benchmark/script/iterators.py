"""Get between every DataLoader and its iterator, even where a subclass has its own `__iter__`."""

import functools
from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader

Start = Callable[[Any], Any]
"""From a loader to its iterator."""


def around_iterators(wrapper: Callable[[Start, Any], Any]) -> None:
    """`wrapper` is given the real start and the loader. Persistent workers start only once."""

    def wrap(kind: Any) -> None:
        if start := vars(kind).get("_get_iterator"):

            @functools.wraps(start)
            def wrapped(loader: Any) -> Any:
                is_outermost = type(loader)._get_iterator is wrapped
                return wrapper(start, loader) if is_outermost else start(loader)

            kind._get_iterator = wrapped

    def on_subclass(kind: Any, /, **options: Any) -> None:
        super(DataLoader, kind).__init_subclass__(**options)
        wrap(kind)

    wrap(DataLoader)
    DataLoader.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment]
