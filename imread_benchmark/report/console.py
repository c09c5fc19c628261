"""Print to a terminal. Every string is plain text, never markup."""

import textwrap
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from imread_benchmark.core.text import printable


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 100
    return console


def make_table(*columns: str, numeric: Iterable[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        # Folded, not cut: a number with digits missing is a wrong number.
        table.add_column(column, justify="right" if column in numeric else "left", overflow="fold")
    return table


def heading(console: Console, text: str) -> None:
    console.print()
    console.print(Text(printable(text), style="bold"))


def paragraph(console: Console, text: str, indent: int = 2) -> None:
    margin = " " * indent
    wrapped = textwrap.wrap(
        printable(text),
        min(console.width, 100) - indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    for part in wrapped:
        line(console, margin + part)


def line(console: Console, text: str) -> None:
    """Never wrapped, so that a path or a command can be copied."""
    console.print(Text(printable(text)), soft_wrap=True)
