"""A pinned support set, and the reasons why items are left out of one."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from pydantic import Field

from imread_benchmark.core.documents import Document, Id, Record
from imread_benchmark.core.ids import make_id
from imread_benchmark.core.text import plural

_GRAVE_FAULTS = {
    "crashed": "crashes or hangs on",
    "wrong-pixels": "gives wrong pixels, with no error, for",
}
"""Of a decoder that has both, the later is named."""
LOG_NOTE = "; log: "
"""Ends the reason for a crash, before the path of its log."""

ExclusionKind = Literal[
    "refused", "wrong-pixels", "crashed", "too-large", "unreadable", "unsuitable", "damaged"
]


class SupportSet(Document):
    kind: Literal["support-set"] = "support-set"
    manifest_id: Id
    item_ids: list[Id] = Field(min_length=1)

    @cached_property
    def support_set_id(self) -> str:
        return make_id("support-set", {"manifest_id": self.manifest_id, "items": self.item_ids})


class Exclusion(Record):
    path: str
    decoder: str | None
    """None when no decoder was shown the file."""
    kind: ExclusionKind
    reason: str

    @property
    def reason_without_log(self) -> str:
        """For what is published: the path means nothing on another machine."""
        return self.reason.partition(LOG_NOTE)[0]


def by_file(excluded: Iterable[Exclusion]) -> dict[str, dict[tuple[str, str], list[str]]]:
    """The decoders of each kind and reason. Silent and fatal faults come first."""
    files: dict[str, dict[tuple[str, str], list[str]]] = {}
    for entry in sorted(excluded, key=lambda entry: (entry.kind == "refused", entry.path)):
        decoders = files.setdefault(entry.path, {}).setdefault((entry.kind, entry.reason), [])
        if entry.decoder and entry.decoder not in decoders:
            decoders.append(entry.decoder)
    return files


def distrusted(exclusions: Iterable[Exclusion]) -> dict[str, str]:
    """The decoders whose faults no fallback can catch, and why. They are never recommended."""
    counts = Counter((entry.decoder, entry.kind) for entry in exclusions)
    return {
        decoder: f"{words} {plural(count, 'file')}"
        for grave, words in _GRAVE_FAULTS.items()
        for (decoder, kind), count in counts.items()
        if decoder and kind == grave
    }
