"""Users' text stays text, as each format's real reader sees it."""

import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.report.latex import latex
from imread_benchmark.report.tables import Table, markdown
from tests.lab import program
from tests.paper.desk import BOTH, NASTY

NAMES = [NASTY, "=1+1", "$x$", r"a\b|c~^", "[x](y)", "*a* `b`", "a--b", "café", "&amp;"]
OUTPUTS = ["main", "appendix", "agreement", "coverage"]


@pytest.fixture
def nasty(desk):
    excluded = [Exclusion(path=n, decoder="opencv", kind="refused", reason=n) for n in NAMES]
    for machine in (NASTY, "=1+1 $x$"):
        desk.measure(machine=machine, excluded=excluded)
    return desk


class Cells(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(page)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_markdown_and_csv(nasty):
    files = nasty.generate(claim_scope=BOTH, outputs=OUTPUTS)
    reader = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for name in OUTPUTS:
        page = Cells(reader.render(files.text(f"table-{name}.md")))
        assert page.tags == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
        assert any(NASTY in text for text in page.texts)
        assert {row["platform"] for row in files.rows(name)} == {NASTY, "'=1+1 $x$"}
    assert set(NAMES) <= set(page.texts)
    assert r"| a\\nb |" in markdown([Table("", ["x"], [["a\nb"]])])


def compiled(folder, *fragments):
    for number, fragment in enumerate(fragments):
        (folder / f"part{number}.tex").write_bytes(fragment)
    inputs = "".join(rf"\input{{part{number}}}\clearpage" for number in range(len(fragments)))
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[margin=1in]{geometry}"
        rf"\usepackage{{booktabs,graphicx}}\begin{{document}}{inputs}\end{{document}}"
    )
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "Float too large" not in done.stdout
    command = [program("pdftotext"), "-layout", "paper.pdf", "-"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_the_latex_compiles_and_fits_the_page(nasty, tmp_path):
    files = nasty.generate(claim_scope=BOTH, outputs=OUTPUTS)
    text = compiled(tmp_path, *(files[f"table-{name}.tex"] for name in OUTPUTS))
    # In the default font, an underscore is drawn as a rule, and so is no text.
    for name in ("<b>& %$#{}=1+1", "$x$", "[x](y)", "a--b", "&amp;"):
        assert name in text


def test_latex_takes_any_character_and_any_length(tmp_path):
    characters = [chr(code) for code in (*range(0x180), 0x4E2D, 0x1F600, 0x202E)]
    table = Table("All", ["Name", "n"], [[f"{c}x{c}", "1"] for c in characters])
    wide = Table(
        "Wide", ["Name", *["c4a-standard-16"] * 8], [["x" * 99, *[("1", "(0 to 2)")] * 8]] * 400
    )
    assert "[U+4E2D]x" in compiled(tmp_path, latex([table, wide], "t").encode())


def test_figures(nasty):
    files = nasty.generate(claim_scope=BOTH, outputs="coverage", formats=["svg", "pdf"])
    assert ElementTree.fromstring(files["figure-coverage.svg"]).tag.endswith("svg")
    command = [program("pdftotext"), "-", "-"]
    done = subprocess.run(
        command, input=files["figure-coverage.pdf"], capture_output=True, check=True
    )
    assert NASTY in done.stdout.decode()
    assert "=1+1 $x$" in done.stdout.decode()
