"""The note that a frozen environment keeps of what it was built from."""

from pathlib import Path
from typing import Literal

from imread_benchmark.core.documents import Document, DocumentError, Id, read_document

FREEZE = "imread-benchmark-freeze.json"


class Freeze(Document):
    kind: Literal["freeze"] = "freeze"
    cache_key: Id
    lock_hash: Id
    installed_digest: Id
    """Of the project's own package, as it was installed."""
    groups: list[str]
    revision: str
    """Of its first build. A later revision with the same source reuses it."""
    distributions: dict[str, str]
    """As built. Once these differ, the environment is no longer the lock's."""


def read_freeze(prefix: Path) -> Freeze | None:
    try:
        return read_document(Freeze, prefix / FREEZE)
    except DocumentError:
        return None
