"""Read YAML that people typed: every scalar as text, every value with its line, within limits.

YAML's entries typing turns an ID of digits into a number, `010` into 8, and leaves `1e-3` as text.
Here the model that validates a value decides its type.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from imread_benchmark.core.errors import CombinedInputError, InputError

MAXIMUM_BYTES = 256 * 1024
MAXIMUM_DEPTH = 32
MAXIMUM_VALUES = 20_000

_TOO_DEEP = f"nested over the limit of {MAXIMUM_DEPTH} levels"
_NULLS = {"", "~", "null", "Null", "NULL"}


@dataclass
class Node:
    """A value and the line that it, or its key, stands on."""

    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    size: int = 1  # values in it once aliases are expanded
    height: int = 1

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def child(self, key: str | int) -> "Node | None":
        if isinstance(self.value, dict):
            return self.value.get(str(key))
        if isinstance(self.value, list) and isinstance(key, int) and key < len(self.value):
            return self.value[key]
        return None


@dataclass
class YamlFile:
    path: Path
    root: Node = field(default_factory=lambda: Node(None, 1))
    mistakes: list[tuple[int, InputError]] = field(default_factory=list)

    def error(self, line: int, message: str, fix: str = "") -> InputError:
        """Line 0 is for a value from a parser that tells no lines."""
        return InputError(f"{self.path}{f':{line}' if line else ''}: {message}", fix)

    def note(self, line: int, message: str, fix: str = "") -> None:
        self.mistakes.append((line, self.error(line, message, fix)))

    def line_of(self, *location: str | int) -> int:
        """The line of a value, or of the nearest thing around it that is in the file."""
        node = self.root
        for key in location:
            node = node.child(key) or node
        return node.line

    def raise_mistakes(self) -> None:
        if self.mistakes:
            ordered = sorted(self.mistakes, key=lambda mistake: mistake[0])
            raise CombinedInputError({str(error): error for _, error in ordered}.values())


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAXIMUM_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", "give the path of the file") from error
    if len(data) > MAXIMUM_BYTES:
        raise InputError(f"{path}: over the limit of {MAXIMUM_BYTES // 1024} KiB", "shorten it")
    return data


def read_yaml(path: Path) -> YamlFile:
    """Parse one document. Duplicate keys are noted, so that they are reported with the rest."""
    file, data = YamlFile(path), read_limited(path)
    parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        file.root = _Composer(file, yaml.parse(data, Loader=parser)).document()
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        raise file.error(line, f"not UTF-8 text ({error.reason})", "save it as UTF-8") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and stops first
            raise file.error(line, _TOO_DEEP, "flatten it") from error
        begun = f"from line {error.context_mark.line + 1}" if error.context_mark else None
        cause = " ".join(filter(None, (error.problem, error.context, begun)))
        fix = "indent with spaces, and check the quotes and brackets"
        raise file.error(line, cause, fix) from error
    return file


class _Composer:
    """Builds nodes from parser events, so that a limit stops the work as soon as it is passed."""

    def __init__(self, file: YamlFile, events: Iterator[yaml.Event]) -> None:
        self.file = file
        self.events = events
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        root = Node(None, 1)
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), depth=1)
                if node.value is None:
                    continue
                if root.value is not None:
                    raise self.file.error(node.line, "a second document", "keep one in a file")
                root = node
        return root

    def node(self, event: yaml.Event, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.file.error(line, f"unknown alias *{event.anchor}", "define it above")
            node = self.anchors[event.anchor]
            self.check_depth(depth + node.height - 1, line)
            return node
        self.check_depth(depth, line)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(None if not event.style and event.value in _NULLS else event.value, line)
        else:
            node = self.collection(event, line, depth)
        if anchor := getattr(event, "anchor", None):
            self.anchors[anchor] = node
        return node

    def collection(self, start: yaml.Event, line: int, depth: int) -> Node:
        children: list[Node] = []
        size = 1
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            children.append(self.node(event, depth + 1))
            size += children[-1].size
            if size > MAXIMUM_VALUES:
                message = f"over the limit of {MAXIMUM_VALUES:,} values, aliases expanded"
                raise self.file.error(children[-1].line, message, "shorten it")
        height = 1 + max((child.height for child in children), default=0)
        is_mapping = isinstance(start, yaml.MappingStartEvent)
        return Node(self.mapping(children) if is_mapping else children, line, size, height)

    def mapping(self, children: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                self.file.note(key.line, "a key must be a word", "check the brackets and colons")
            elif key.value in entries:
                first = entries[key.value].line
                self.file.note(key.line, f"duplicate key '{key.value}'", f"see line {first}")
            else:
                entries[key.value] = Node(value.value, key.line, value.size, value.height)
        if merge := entries.pop("<<", None):
            for source in merge.value if isinstance(merge.value, list) else [merge]:
                if isinstance(source.value, dict):
                    entries = source.value | entries
                else:
                    self.file.note(merge.line, "'<<' merges only mappings", "point it at one")
        return entries

    def check_depth(self, depth: int, line: int) -> None:
        if depth > MAXIMUM_DEPTH:
            raise self.file.error(line, _TOO_DEEP, "flatten it")
