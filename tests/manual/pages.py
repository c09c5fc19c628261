"""The manual's pages, and their blocks of code."""

import re

from tests.lab import PROJECT

PAGES = [
    PROJECT / "README.md",
    PROJECT / "CONTRIBUTING.md",
    *sorted(PROJECT.glob("docs/*.md")),
    PROJECT / "docs/example/README.md",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


def block(page, language):
    return blocks(page, language)[0]
