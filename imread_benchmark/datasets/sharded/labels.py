"""A folder for each label, so that a converted dataset numbers its classes as its source did."""

import re
from collections.abc import Sequence

from imread_benchmark.core.text import plural
from imread_benchmark.layouts.streams import Label

_DIGITS = 6
_MOST_UNUSED = 100_000
"""Numbers with wider gaps are IDs, and not places in a model's output."""
_LONGEST_NAME = 60


class Labels:
    """Folders sort by name, so they start with the number unless the names are in that order."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = list(names)
        self._numbers = {name: number for number, name in enumerate(names)}
        self._folders = [_folder_name(name) for name in names]
        if self._folders != sorted(set(self._folders)):
            width = len(str(len(names) - 1))
            self._folders = [f"{n:0{width}}_{name}" for n, name in enumerate(self._folders)]

    def number(self, label: Label, *, is_text: bool) -> Label:
        """Text stays text unless it names a class. Among text, "747" is a name too."""
        if label in (None, -1) or not (is_text or isinstance(label, str)):
            return label
        return self._numbers.get(str(label), str(label))

    def name(self, label: Label) -> str | None:
        if label is None or isinstance(label, str):
            return label or None
        if label < 0:
            return None
        return self.names[label] if label < len(self.names) else str(label)

    def folder(self, label: Label) -> str | None:
        if self.name(label) is None or self.fault(label):
            return None
        if isinstance(label, int):
            return self._folders[label] if self.names else f"{label:0{_DIGITS}}"
        return _folder_name(str(label))

    def fault(self, label: Label) -> str | None:
        if not (self.names and label):
            return None
        if isinstance(label, str) or label >= len(self.names):
            count = plural(len(self.names), "class name")
            return f"its label is {label}, which is none of the dataset's {count}"
        return None

    def folders(self, used: set[Label]) -> list[str]:
        """In order, with those of the classes that no image has."""
        numbers = {label for label in used if isinstance(label, int) and label >= 0}
        if self.names and numbers:
            return self._folders
        if numbers and max(numbers) - len(numbers) < _MOST_UNUSED:
            used = used | set(range(max(numbers)))
        return sorted(filter(None, set(map(self.folder, used))))


def _folder_name(name: str) -> str:
    """Neither a path nor hidden, and short enough for any filesystem."""
    return re.sub(r"^\.|^$|[/\\\0]", "_", name)[:_LONGEST_NAME]
