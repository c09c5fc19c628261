"""Tables as LaTeX fragments for `\\input`. They compile with pdfLaTeX, whatever the names hold."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from imread_benchmark.core.text import printable
from imread_benchmark.report.tables import Table, parts

_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # At the start of a row, \\ would take these for its own arguments.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "ß": r"\ss{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_LINES_ON_A_PAGE = 45
_FLOATS_IN_A_ROW = 12
_CHARACTERS_IN_A_LINE = 96
_NARROWEST = 22
_HEADER_WIDTH = 20
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"

Lines = list[str]


def latex(tables: Sequence[Table], label: str) -> str:
    floats = [text for table in tables for text in _floats(table)]
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for number, text in enumerate(floats, start=1):
        name = f"{label}-{number}" if number > 1 else label
        lines.append(
            f"\\begin{{table}}[!htbp]\n{text[0]}\\label{{tab:{name}}}\n{text[1]}\\end{{table}}"
        )
        if number % _FLOATS_IN_A_ROW == 0:  # LaTeX stops when too many wait for a place
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    return escaped.replace("--", "-{}-").replace("--", "-{}-").replace("''", "'{}'")


def _character(character: str) -> str:
    if character.isascii() or character in _SPECIAL:
        return _SPECIAL.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"  # pdfLaTeX stops at a letter that it has no font for


def _floats(table: Table) -> Iterator[tuple[str, str]]:
    """Each float's caption and body. A long table goes in several, each shrunk to the width."""
    header, *rows = _layout(table)
    sides = ["l" if n < table.text_columns else "r" for n in range(len(header))]
    gap = r" \addlinespace[2pt]" if any(lines[1:] for row in rows for lines in row) else ""

    def line(row: list[Lines], place: str) -> str:
        cells = (_stack(lines, side, place) for lines, side in zip(row, sides, strict=True))
        return " & ".join(cells) + r" \\"

    pages: list[list[list[Lines]]] = [[]]
    for row in rows:
        if pages[-1] and sum(max(map(len, r)) for r in (*pages[-1], row)) > _LINES_ON_A_PAGE:
            pages.append([])
        pages[-1].append(row)
    for number, page in enumerate(pages):
        body = [
            r"\footnotesize\setlength{\tabcolsep}{4pt}\smallskip",
            f"\\centerline{{{_SHRINK_TO_FIT}{{\\begin{{tabular}}{{{''.join(sides)}}}",
            *(r"\toprule", line(header, "b"), r"\midrule"),
            *(line(row, "t") + gap for row in page),
            *(r"\bottomrule", r"\end{tabular}}}"),
            r"\smallskip\noindent " + " ".join(map(escape, table.notes)),
        ]
        caption = escape(table.caption) + (" (continued)" if number else "")
        yield f"\\caption{{{caption}}}", "\n".join(body) + "\n"


def _layout(table: Table) -> list[list[Lines]]:
    """Each entry on one line. If that is too wide, numbers are stacked, and then words wrapped."""
    rows = [[[" ".join(parts(entry))] for entry in row] for row in table.rows]
    header = [[line for p in parts(e) for line in _wrap(p, _HEADER_WIDTH)] for e in table.header]
    if sum(_widths([header, *rows])) > _CHARACTERS_IN_A_LINE:
        rows = [[list(parts(entry)) for entry in row] for row in table.rows]
    spare = _CHARACTERS_IN_A_LINE - sum(_widths([header, *rows])[table.text_columns :])
    width = max(_NARROWEST, spare // table.text_columns - 2)
    for row in rows:
        for number, lines in enumerate(row[: table.text_columns]):
            row[number] = _wrap(" ".join(lines), width)
    return [header, *rows]


def _widths(rows: list[list[Lines]]) -> list[int]:
    columns = zip(*rows, strict=True)
    return [
        2 + max((len(text) for lines in column for text in lines), default=0) for column in columns
    ]


def _wrap(text: str, width: int) -> Lines:
    return textwrap.wrap(text, width, break_on_hyphens=False)


def _stack(lines: list[str], side: str, place: str) -> str:
    text = r" \\ ".join(map(escape, lines))
    begin = f"\\begin{{tabular}}[{place}]{{@{{}}{side}@{{}}}}"
    return f"{begin}{text}\\end{{tabular}}" if lines[1:] else text
