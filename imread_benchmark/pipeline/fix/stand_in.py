"""A wrapper that the script cannot tell from its own object."""

from typing import Any


class StandIn:
    """Scripts change their Dataset and collate_fn between epochs, often after an isinstance."""

    theirs: Any

    def __init__(self, theirs: Any, **own: Any) -> None:
        vars(self).update(own, theirs=theirs)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.theirs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.theirs, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.theirs, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return with_attributes, (type(self), vars(self))


def with_attributes(kind: Any, attributes: dict[str, Any]) -> Any:
    made = object.__new__(kind)
    vars(made).update(attributes)
    return made
