"""What the manual shows must work."""

import re
import runpy
import shlex
from itertools import takewhile

from imread_benchmark.plans.reader import read_plan
from tests import interface
from tests.lab import PROJECT
from tests.manual.pages import MANUAL, PAGES, anchors, block, blocks


def test_every_link_leads_to_a_page_and_a_heading():
    links = [
        (page.parent / target if target else page, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([^:)#]*)#?([^:)]*)\)", page.read_text())
    ]
    assert len(links) > 5
    for path, anchor in links:
        assert path.is_file()
        assert not anchor or anchors(path).count(anchor) == 1, (path, anchor)


def test_the_readme_leads_to_every_page():
    readme = (PROJECT / "README.md").read_text()
    for page in PAGES[1:]:
        assert f"]({page.relative_to(PROJECT)})" in readme


def test_the_manual_has_at_most_20000_words():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 20_000


def test_the_generated_reference_is_current():
    pages = runpy.run_path(str(PROJECT / "docs/reference/generate.py"))["pages"]()
    stale = [page.name for page, text in pages.items() if page.read_text() != text]
    assert not stale, "run ./dev python docs/reference/generate.py"


def test_every_public_name_and_argument_is_documented():
    pages = "docs/reference/python.md", "CONTRIBUTING.md"
    words = set(re.findall(r"\w+", "".join((PROJECT / page).read_text() for page in pages)))
    words |= {"self", "scratch"}  # Python and pytest pass these
    for name, arguments in interface.frozen()["api"].items():
        names = {argument.strip("0123456789!") for argument in arguments}
        assert names | set(name.split(".")[2:]) <= words, name


def test_the_short_plan_is_valid(lab):
    (lab.path / "plan.yaml").write_text(block("docs/plans.md", "yaml"))
    assert read_plan(lab.path / "plan.yaml", lab.package().path).run_count == 5 * 2 * 3


def test_the_example_adapter_is_measured(lab):
    lab.install("mine")
    source = block("CONTRIBUTING.md", "python").replace("DECODER =", "mine =")
    (lab.path / "site/misbehaving.py").write_text(source)
    lab.plan(["mine"])
    assert lab.campaign().counts == (1, 0, 0)


def test_the_worked_example_comes_back_from_its_bundles(lab):
    example = PROJECT / "docs/example"
    places = ("--artifact-root", example / "artifacts", "--output-dir", example / "output")
    assert lab.cli("publish", example / "spec.yaml", *places, "--check").json["current"]


def test_the_short_spec_publishes_and_the_api_example_runs(lab, monkeypatch, capsys):
    (lab.path / "spec.yaml").write_text(block("docs/paper.md", "yaml"))
    places = ("--artifact-root", PROJECT / "docs/example/artifacts", "--output-dir=out")
    assert "figure-main.pdf" in lab.cli("publish", "spec.yaml", *places).json["files"]
    monkeypatch.chdir(PROJECT)
    exec(block("docs/api.md", "python"), scope := {})
    assert capsys.readouterr().out == block("docs/api.md", "text", 1)
    result = scope["compare"](scope["select"]("simplejpeg", 2), scope["select"]("pillow", 2))
    expected = "{:.2f} ({:.2f} to {:.2f}) ".format(result.ratio, *result.interval) + result.verdict
    assert f"| simplejpeg | {expected} |" in (lab.path / "out/table-main.md").read_text()


def test_the_plan_of_layouts_is_valid(lab):
    (lab.path / "plan.yaml").write_text(block("docs/plans.md", "yaml", 1))
    assert len(read_plan(lab.path / "plan.yaml", lab.package().path).configurations) == 7 * 2 * 2


def test_the_plan_of_pipelines_is_valid(lab):
    (lab.path / "plan.yaml").write_text(block("docs/plans.md", "yaml", 2))
    assert len(read_plan(lab.path / "plan.yaml", lab.package().path).configurations) == 4


def test_the_loop_with_a_meter_runs(capsys):
    exec(block("docs/profile.md", "python"), {"loader": [(0, 0)] * 2, "step": max})
    assert " of 2 steps" in capsys.readouterr().out


def commands(page):
    """Of every shell block, as the shell would split them."""
    for text in blocks(page, "sh"):
        for line in text.replace("\\\n", " ").splitlines():
            if found := re.search(
                r"(?:imread-benchmark|imread_benchmark.cli|gcp/run.sh) (.*)", line
            ):
                words = shlex.split(re.sub(r'"\$\(.*?\)"(?=\s)', "X", found[1]), comments=True)
                words = list(takewhile(lambda word: word not in ("|", ">", "--"), words))
                yield ["gcp", "launch"] * ("run.sh" in line) + words


def test_every_command_and_flag_in_the_manual_exists():
    known, shown = interface.commands(), [words for page in PAGES for words in commands(page)]
    assert len(shown) > 50
    for words in shown:
        name = next(name for name in (" ".join(words[:2]), words[0]) if name in known)
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= {flag.rstrip("!") for flag in known[name]}, words
