"""Print to a terminal. Every string is plain text, never markup."""

import textwrap
from collections.abc import Iterator
from typing import Literal

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.text import Text

from imread_benchmark.core.text import printable
from imread_benchmark.report.tables import Table, parts

_GAP = 3
"""The most that rich leaves between two columns."""


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 100
    return console


class _WordTable:
    """It breaks lines between words alone: half a number is a wrong number."""

    def __init__(self, table: Table) -> None:
        self._columns = ["\n".join(parts(entry)) for entry in table.header]
        self._rows = [[" ".join(parts(entry)) for entry in row] for row in table.rows]
        self._text_columns = table.text_columns

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> RenderResult:
        columns = list(zip(self._columns, *self._rows, strict=True))
        widths = [max(cell_len(part) for c in col for part in c.split("\n")) for col in columns]
        least = [max(cell_len(word) for c in col for word in ("", *c.split())) for col in columns]
        room = options.max_width - _GAP * (len(columns) - 1)
        if sum(least) > room:
            yield from self._row_by_row(options.max_width)
            return
        while sum(widths) > room:
            widths[max(range(len(widths)), key=lambda n: widths[n] - least[n])] -= 1
        table = rich.table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for place, (name, width) in enumerate(zip(self._columns, widths, strict=True)):
            justify: Literal["left", "right"] = "left" if place < self._text_columns else "right"
            table.add_column("\n".join(_wrapped(name, width)), justify=justify, overflow="fold")
        for row in self._rows:
            table.add_row(*("\n".join(_wrapped(*pair)) for pair in zip(row, widths, strict=True)))
        yield table

    def _row_by_row(self, width: int) -> Iterator[Segment]:
        """For a terminal that is too narrow for the columns."""
        for first, *others in self._rows:
            named = zip(self._columns[1:], others, strict=True)
            facts = "; ".join(f"{' '.join(name.split())}: {cell}" for name, cell in named if cell)
            for part in (*_wrapped(first, width), *(f"  {p}" for p in _wrapped(facts, width - 2))):
                yield Segment(f"{part}\n")


def print_table(console: Console, table: Table) -> None:
    """Without its caption and notes."""
    console.print(_WordTable(table), crop=False)  # a word longer than a line stays whole too


def heading(console: Console, text: str) -> None:
    console.print()
    for part in _wrapped(printable(text), console.width):
        console.print(Text(part, style="bold"), soft_wrap=True)


def paragraph(console: Console, text: str, indent: int = 2) -> None:
    for part in _wrapped(printable(text), min(console.width, 100) - indent):
        line(console, " " * indent + part)


def _wrapped(text: str, width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(max(width, 1), break_long_words=False, break_on_hyphens=False)
    return [part for source in text.split("\n") for part in wrapper.wrap(source)]


def line(console: Console, text: str) -> None:
    """Never wrapped, so that a path or a command can be copied."""
    console.print(Text(printable(text)), soft_wrap=True)
