"""What the manual shows must work."""

import re

from imread_benchmark.plans.reader import read_plan
from tests.lab import PROJECT

PAGES = [PROJECT / "README.md", PROJECT / "CONTRIBUTING.md", *PROJECT.glob("docs/*.md")]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)[1]


def test_every_link_leads_to_a_page_and_a_heading():
    links = [
        (page.parent / target, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([^:)#]+)#?([^:)]*)\)", page.read_text())
    ]
    assert len(links) > 5
    for path, anchor in links:
        headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
        assert not anchor or anchor.replace("-", " ") in headings, (path, anchor)


def test_the_short_plan_is_valid(lab):
    (lab.path / "plan.yaml").write_text(block("docs/plans.md", "yaml"))
    assert read_plan(lab.path / "plan.yaml", lab.package().path).run_count == 5 * 2 * 3


def test_the_example_adapter_is_measured(lab):
    lab.install("mine")
    source = block("CONTRIBUTING.md", "python").replace("DECODER =", "mine =")
    (lab.path / "site/misbehaving.py").write_text(source)
    lab.plan(["mine"])
    assert lab.campaign().counts == (1, 0, 0)
