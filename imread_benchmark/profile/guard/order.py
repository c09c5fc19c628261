"""What `profile` tells the guard's process."""

from typing import Any, NamedTuple


class Order(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    link: dict[str, Any]
    log: str
    keeping: str | None
    """The folder for originals and new files. With None, nothing is guarded."""
    caches: list[str]
