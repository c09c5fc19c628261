"""Print to a terminal. Every string is plain text, never markup."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from imread_benchmark.core.text import printable

_GAP = 3
"""The most that rich leaves between two columns."""


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 100
    return console


class WordTable:
    """It breaks lines between words alone: half a number is a wrong number."""

    def __init__(self, columns: Sequence[str], numeric: Iterable[str]) -> None:
        self._columns, self._numeric = columns, set(numeric)
        self.rows: list[Sequence[str]] = []

    def add_row(self, *cells: str) -> None:
        self.rows.append(cells)

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> RenderResult:
        columns = list(zip(self._columns, *self.rows, strict=True))
        widths = [max(cell_len(part) for c in col for part in c.split("\n")) for col in columns]
        least = [max(cell_len(word) for c in col for word in ("", *c.split())) for col in columns]
        room = options.max_width - _GAP * (len(columns) - 1)
        if sum(least) > room:
            yield from self._row_by_row(options.max_width)
            return
        while sum(widths) > room:
            widths[max(range(len(widths)), key=lambda n: widths[n] - least[n])] -= 1
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name, width in zip(self._columns, widths, strict=True):
            justify: Literal["left", "right"] = "right" if name in self._numeric else "left"
            table.add_column("\n".join(_wrapped(name, width)), justify=justify, overflow="fold")
        for row in self.rows:
            table.add_row(*("\n".join(_wrapped(*pair)) for pair in zip(row, widths, strict=True)))
        yield table

    def _row_by_row(self, width: int) -> Iterator[Segment]:
        """For a terminal that is too narrow for the columns."""
        for first, *others in self.rows:
            named = zip(self._columns[1:], others, strict=True)
            facts = "; ".join(f"{' '.join(name.split())}: {cell}" for name, cell in named if cell)
            for part in (*_wrapped(first, width), *(f"  {p}" for p in _wrapped(facts, width - 2))):
                yield Segment(f"{part}\n")


def make_table(*columns: str, numeric: Iterable[str] = ()) -> WordTable:
    return WordTable(columns, numeric)


def show(console: Console, table: WordTable) -> None:
    console.print(table, crop=False)  # a word that is longer than a line stays whole too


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
