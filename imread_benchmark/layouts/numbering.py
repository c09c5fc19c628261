"""Give each label of shards or Parquet one number, whichever of the files a Dataset reads."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from imread_benchmark.layouts.errors import LayoutError, listed
from imread_benchmark.layouts.splits import split_word
from imread_benchmark.layouts.stream_files import StreamFiles, files_at
from imread_benchmark.layouts.streams import StoredImage, Stream, naming_damage

_GIVE_CLASSES = "give every name in order, as classes=[...]"


class Numbering:
    def __init__(
        self, stream: Stream, files: StreamFiles, given: Sequence[str] | None, *, may_be_part: bool
    ) -> None:
        """It `may_be_part` of a dataset whose other files lie on other machines."""
        self._names: dict[str, list[str]] = {}
        """By file, what its own numbers mean."""
        for path in stream.paths:
            with naming_damage(path):
                self._names[path] = stream.names_in(path)
                if not given:
                    stream.check_classes(path)
        if stream.class_names and not given:  # another split or rank must mean the same by a number
            for path in _beside(stream) if may_be_part else files.every_split:
                if path not in self._names:
                    with suppress(OSError):  # whoever reads it names its damage
                        stream.check_classes(path)
        self.classes = list(given or stream.class_names)
        self._is_text = stream.has_text_labels
        if self._is_text and not self.classes:
            self.classes = _text_classes(stream, files, may_be_part=may_be_part)
        self._numbers = {name: number for number, name in enumerate(self.classes)}
        self._is_renumbered = bool(given)

    def number(self, image: StoredImage) -> int:
        label = image.label
        if label is None or (isinstance(label, int) and label < 0):
            raise LayoutError(f"{image.where}: has no class number", "leave out labelled=True")
        if isinstance(label, int) and not self._is_text:
            own = self._names[image.path]
            if 0 < (count := len(own or self.classes)) <= label:
                message = f"its label is {label}, and the last class is {count - 1}"
                raise LayoutError(f"{image.where}: {message}")
            # Names may repeat, as ImageNet's "crane" does, so only other names are looked up.
            if not (own and self._is_renumbered) or own == self.classes:
                return label
            label = own[label]
        if str(label) not in self._numbers:
            raise LayoutError(f"{image.where}: its label, {label}, is no class", _GIVE_CLASSES)
        return self._numbers[str(label)]


def text_labels(stream: Stream, path: str) -> set[str]:
    return {str(label) for label in stream.labels(path) if label not in (None, "", -1)}


def _beside(stream: Stream) -> list[str]:
    root, names = files_at(Path(stream.root).absolute(), stream.SUFFIXES)
    return [str(root / name) for name in names]


def is_part_of_more(stream: Stream, every_split: list[str]) -> bool:
    """Whether other files, or another split's folder, lie beside these."""
    if set(_beside(stream)) - {str(Path(path).absolute()) for path in every_split}:
        return True
    root = Path(stream.root).absolute()
    own = split_word(root.name)
    return bool(own) and any(
        split_word(name) not in (None, own) for name in os.listdir(root.parent)
    )


def _text_classes(stream: Stream, files: StreamFiles, *, may_be_part: bool) -> list[str]:
    """Sorted, as ImageFolder's folders are. That gives one order only if every file is seen."""
    if may_be_part or is_part_of_more(stream, files.every_split):
        message = f"{stream.first}: its labels are text, which other files would number otherwise"
        raise LayoutError(message, f"{_GIVE_CLASSES}; or give the folder of all files and splits")
    labels: set[str] = set()
    for path in files.every_split:
        with naming_damage(path):
            labels |= text_labels(stream, path)
    if files.paths == files.every_split:
        message = f"{files.root}: its text labels are numbered in order: {listed(sorted(labels))}"
        warnings.warn(f"{message}. Give another split the same classes=.", stacklevel=4)
    return sorted(labels)
