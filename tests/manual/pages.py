"""The manual's pages, and their blocks of code."""

import re

from tests.lab import PROJECT

MANUAL = [page for page in sorted(PROJECT.glob("docs/*.md")) if page.stem != "architecture"]
PAGES = [
    PROJECT / "README.md",
    PROJECT / "CONTRIBUTING.md",
    PROJECT / "CHANGELOG.md",
    PROJECT / "benchmarks/README.md",
    *MANUAL,
    *sorted(PROJECT.glob("docs/reference/*.md")),
    PROJECT / "docs/architecture.md",
    PROJECT / "docs/example/README.md",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


def block(page, language, number=0):
    return blocks(page, language)[number]


def anchors(page):
    """As GitHub makes them of the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text().lower(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
