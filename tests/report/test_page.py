"""The report, in a real browser."""

import os
import re
import shlex
import subprocess

import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.plans.reader import read_plan
from tests import images
from tests.lab import PROGRAM, PROJECT, program
from tests.paper.desk import NASTY, rate

SCRIPT = "</title></style><script>document.title='owned'</script><img src=x>"
CONTRASTS = """() => {
  const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(v => v / 255)
      .map(v => v <= 0.03928 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const paper = light(getComputedStyle(document.body).backgroundColor);
  const inks = [...document.querySelectorAll('main *')].filter(e => e.textContent.trim())
    .map(e => light(getComputedStyle(e)[e.tagName === 'text' ? 'fill' : 'color']));
  const ratio = ink => (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05);
  return [paper, Math.min(...inks.map(ratio))];
}"""


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, lab):
    """Make the report of a root and open it, with the network off."""
    context = browser.new_context(offline=True)

    def opened(root=lab.root, make=True):
        path = lab.path / "page.html" if make else root / "report.html"
        if make:
            lab.cli("report", root, "--output", path)
        page, seen = context.new_page(), []
        page.on("request", lambda request: seen.append(request.url))
        page.on("console", lambda message: seen.append(message.text))
        page.goto(path.as_uri())
        assert seen == [path.as_uri()]
        return page

    yield opened
    context.close()


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def test_the_answer_comes_first_and_every_sample_is_there(desk, show):
    desk.measure()
    page = show()
    assert page.locator("h2").first.inner_text() == "Use opencv with 8 workers"
    assert page.locator("h3").all_inner_texts() == [
        *("Speed against Pillow", "Worker curves", "CPU and memory", "Every sample"),
        *("The workload", "Excluded files", "Warnings", "Measure it again"),
    ]
    by_name = {(c.decoder, c.threads, c.workers): c for c in desk.plan.configurations}
    best, base = ([rate(by_name[d, None, 8], b) for b in range(3)] for d in ("opencv", "pillow"))
    lead = f"{stats.gmean(best):,.0f} images/s, {stats.gmean(best) / stats.gmean(base):.2f}x ("
    assert page.locator(".lead").inner_text().startswith(lead)
    unfold(page)
    samples = " ".join(page.locator(".samples").all_inner_texts())
    for bundle in desk.lab.bundles():
        value, key = bundle["summary"]["images_per_second"], bundle["run"]["run_key"]
        assert re.search(rf"{value:,.2f}\s[^a-z]*{key[:8]}", samples)
    # A dot lies on the side of 1 that its words say, and the words need no colour.
    rows = page.locator(".ratios tr:has(.faster)").all()
    assert rows
    for row in rows:
        dot, rule = (row.locator(name).bounding_box()["x"] for name in (".dot", ".rule"))
        assert dot > rule
        assert "faster" in row.inner_text()


def test_it_reads_on_a_phone_in_the_dark_and_on_paper(desk, show):
    long = Exclusion(path="x" * 300, decoder="opencv", kind="refused", reason="y" * 300)
    desk.measure(lambda c, b: 30 * rate(c, b), excluded=[long], machine="m" * 80)
    page = show()
    text = subprocess.run(
        [program("pdftotext"), "-", "-"], input=page.pdf(), capture_output=True, check=True
    ).stdout.decode()
    assert all(bundle["run"]["run_key"][:8] in text for bundle in desk.lab.bundles())
    unfold(page)
    page.set_viewport_size({"width": 340, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator("h2").first.bounding_box()["y"] < 300
    for media, scheme, dark in (
        ("screen", "light", 0),
        ("screen", "dark", 1),
        ("print", "dark", 0),
    ):
        page.emulate_media(media=media, color_scheme=scheme)
        paper, contrast = page.evaluate(CONTRASTS)
        assert (paper < 0.1, contrast >= 4.5) == (dark, True)


def test_names_stay_text(desk, show):
    excluded = [Exclusion(path=n, decoder=NASTY, kind="refused", reason=n) for n in (NASTY, SCRIPT)]
    desk.lab.plan(experiment_name=SCRIPT)
    desk.measure(plan=read_plan(desk.lab.path / "plan.yaml"), machine=SCRIPT, excluded=excluded)
    page = show()
    assert page.locator("b, script, img").count() == 0
    assert page.title() == f"imread-benchmark: main on {SCRIPT}"
    assert {NASTY, SCRIPT} <= set(page.locator("dt code").all_inner_texts())
    assert (
        page.locator("h2").first.inner_text()
        == "No verdict from one block; the cautious choice is pillow"
    )


def test_holes_damage_and_wrong_pixels_show_and_are_never_the_answer(desk, show):
    wrong = Exclusion(path="a.jpg", decoder="opencv", kind="wrong-pixels", reason="differs")
    hole = ("simplejpeg", 8, 0)
    desk.measure(lambda c, b: (c.decoder, c.workers, b) != hole and rate(c, b), excluded=[wrong])
    [damaged, *_] = (b["run"]["run_key"] for b in desk.lab.bundles() if not b["runtime"]["workers"])
    (desk.lab.root / "runs" / damaged / "samples.json").write_text("{}")
    page = show()
    answer = page.locator(".answer").inner_text()
    assert "Use pillow with 8 workers" in answer
    assert "Runs are missing" in answer
    assert "wrong pixels or a crash: opencv" in answer
    assert damaged in page.locator("#invalid").inner_text()
    assert "2 of 3 blocks" in page.locator(".ratios").first.inner_text()


@pytest.mark.hurried
def test_run_writes_it_and_its_commands_measure_again(lab, show):
    folder = images.write_folder(lab.path / "it's $(here)", images.plain())
    flags = ("--decode-only", "--blocks=2", "--decoder=simplejpeg", "--json")
    answer = lab.cli("run", folder, *flags, "--output", lab.root).json
    written = (lab.root / "report.html").read_bytes()
    lab.cli("report", lab.root)
    assert (answer["report"], (lab.root / "report.html").read_bytes()) == (
        str(lab.root / "report.html"),
        written,
    )
    page = show(make=False)
    unfold(page)
    said = " ".join(page.locator(".answer").inner_text().split())
    assert f"Use {answer['recommendation']['decoder']}" in said
    assert answer["recommendation"]["summary"] in said
    assert page.locator(".answer pre").inner_text() == answer["recommendation"]["python"]
    command = page.locator("pre", has_text="imread-benchmark run").inner_text()
    assert shlex.split(command)[2] == str(folder)
    commands = page.locator(".commands").inner_text()
    (lab.path / re.search(r"plan-\w+.yaml", commands)[0]).write_text(
        page.locator(".plan").inner_text()
    )
    script = commands.replace("imread-benchmark", shlex.join(PROGRAM), 1)
    environment = os.environ | lab.variables
    subprocess.run(["sh", "-ec", script], cwd=lab.path, env=environment, check=True)
    keys = [
        {path.name for path in (lab.path / r).glob("runs/*")}
        for r in ("artifacts", "measured-again")
    ]
    assert keys[0] == keys[1]


def test_a_root_of_the_first_release_has_a_page_whose_plan_is_its_own(show, lab):
    frozen = PROJECT / "tests/frozen/2.0"
    page = show(frozen / "root")
    unfold(page)
    (lab.path / "again.yaml").write_text(page.locator(".plan").inner_text())
    original = read_plan(frozen / "plan.yaml")
    assert read_plan(lab.path / "again.yaml", original.package.path).identity == original.identity


def test_a_winner_whose_gain_is_inconclusive_says_so(desk, show):
    gains = {"pillow": (1, 1, 1), "simplejpeg": (1.049, 1.051, 1.053), "opencv": (0.5, 0.5, 0.5)}
    desk.measure(lambda c, block: (100 + 50 * (c.workers or 0)) * gains[c.decoder][block])
    assert "Against Pillow that is inconclusive" in show().locator(".answer").inner_text()


def test_bad_input(lab):
    assert "no such directory" in lab.cli("report", "absent", status=2).stderr
    assert "records no campaign" in lab.cli("report", ".", status=2).stderr
    assert "ending in .html" in lab.cli("report", ".", "--output=plan.yaml", status=2).stderr


def test_a_notebooks_matplotlib_backend_does_not_stop_the_report(finished):
    finished.variables["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    finished.cli("report", finished.root)
    assert "<svg" in (finished.root / "report.html").read_text()
