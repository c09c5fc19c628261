"""A table apart from its format, and its Markdown."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

from imread_benchmark.core.text import printable

Entry = str | tuple[str, ...]
"""Plain text. The parts of a tuple stand in one line, or under each other where space is short."""


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[Entry]
    rows: Sequence[Sequence[Entry]]
    notes: Sequence[str] = ()
    text_columns: int = 1
    """How many of the first columns hold words. The others hold numbers."""


def parts(entry: Entry) -> tuple[str, ...]:
    return tuple(
        printable(part) for part in ((entry,) if isinstance(entry, str) else entry) if part
    )


def markdown(tables: Sequence[Table]) -> str:
    return "\n".join(map(_markdown_table, tables))


def markdown_text(text: str) -> str:
    return _escape(printable(text))


def _markdown_table(table: Table) -> str:
    def line(entries: Sequence[Entry], between: str = " ") -> str:
        return f"| {' | '.join(_escape(between.join(parts(entry))) for entry in entries)} |"

    rule = ["---" if n < table.text_columns else "---:" for n in range(len(table.header))]
    lines = [
        f"**{markdown_text(table.caption)}**",
        "",
        line(table.header, " / "),
        f"| {' | '.join(rule)} |",
        *map(line, table.rows),
    ]
    for note in table.notes:
        lines += ["", markdown_text(note)]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    """Entities for what HTML would take, since not every Markdown honours a backslash there."""
    return re.sub(r"[\\`*_{}\[\]#|$~]", r"\\\g<0>", html.escape(text, quote=False))
