"""`compare`, and the rule that it shares with `gate`, on valid bundles with chosen rates."""

import math
import random
import shutil
import statistics

import pytest
from scipy import stats

from imread_benchmark.core.documents import read_document
from imread_benchmark.evidence.statistics import paired_ratio
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.gate.compare import compare_roots
from imread_benchmark.gate.regression import Judgement, Timing
from imread_benchmark.measure.audit.audit import Audit
from imread_benchmark.plans.reader import read_plan
from tests.bundles import invent

WOBBLE = (0.99, 1.0, 1.01, 1.005, 0.995)
LOST = Exclusion(path="a.jpg", decoder="opencv", kind="refused", reason="no")


def steady(opencv=1.0, noise=1):
    def rate(config, block):
        return 100 * (opencv if config.decoder == "opencv" else 1) * WOBBLE[block] ** noise

    return rate


@pytest.fixture
def roots(lab):
    def make(rate, decoders=("pillow", "opencv"), **keys):
        lab.plan(["pillow", "opencv"], repetitions=5)
        invent(lab.path / "old", read_plan(lab.path / "plan.yaml"), lambda _, b: 100 / WOBBLE[b])
        lab.plan(decoders, repetitions=5)
        invent(lab.path / "new", read_plan(lab.path / "plan.yaml"), rate, **keys)
        return lab.path / "old", lab.path / "new"

    return make


def verdicts(old, new):
    found = compare_roots(old, new, 5, accepts_other_pixels=False)
    return found.outcome, sorted(cell.verdict for cell in found.cells)


@pytest.mark.parametrize(
    ("rate", "keys", "outcome", "expected"),
    [
        (steady(), {}, "pass", ["equivalent"] * 2),
        (steady(1.2), {}, "pass", ["equivalent", "faster"]),
        (steady(0.9), {}, "regression", ["equivalent", "slower"]),
        (steady(0.95), {}, "inconclusive", ["equivalent", "inconclusive"]),
        (steady(), {"machine": "other"}, "not-comparable", ["not-comparable"] * 4),
        (steady(), {"decoders": ["pillow"]}, "not-comparable", ["equivalent", "not-comparable"]),
        (steady(), {"items": lambda _: 2}, "not-comparable", ["not-comparable"] * 2),
        (lambda _, block: block and 100, {}, "not-comparable", ["not-comparable"] * 2),
        (
            steady(),
            {"items": lambda _: 2, "excluded": [LOST]},
            "regression",
            ["fewer-files", "not-comparable"],
        ),
    ],
)
def test_each_outcome(roots, rate, keys, outcome, expected):
    assert verdicts(*roots(rate, **keys)) == (outcome, expected)


def test_a_root_is_not_compared_with_itself_nor_with_one_of_two_campaigns(roots, lab):
    old, new = roots(steady())
    assert verdicts(old, old)[0] == "not-comparable"
    invent(new, read_plan(lab.path / "plan.yaml"), steady(0.5), label="again")
    assert verdicts(old, new) == ("not-comparable", ["not-comparable"] * 2)


def test_the_command_gives_welchs_interval_adjusted_for_the_cells_and_says_so(roots, lab):
    output = lab.cli("compare", *roots(steady(noise=8)), "--json", "--summary=pr.md", status=3)
    logs = [[math.log(100 * w**power) for w in WOBBLE] for power in (8, -1)]
    bounds = stats.ttest_ind(*logs, equal_var=False).confidence_interval(0.975)
    expected = pytest.approx([math.exp(each) for each in bounds])
    other, result = output.json["results"]
    assert (other["interval"], result["interval"]) == (expected, expected)
    assert {"unpaired", "pixels-unchecked"} <= output.warnings.keys()
    summary = (lab.path / "pr.md").read_text()
    assert f"would need about --blocks {result['blocks_needed']}." in summary
    assert "97.5% intervals" in summary
    shutil.rmtree(lab.path / "new/campaigns")
    assert "no campaign record lists" in lab.cli("compare", "old", "new", status=1).stderr


def test_other_pixels_are_found_in_the_stored_audits(finished):
    old = shutil.copytree(finished.root, finished.path / "old")
    shutil.rmtree(finished.root / "runs")
    finished.campaign()
    for path in finished.root.glob("support/audits/*.json"):
        if (audit := read_document(Audit, path)).decoder == "simplejpeg":
            item_id, finding = min(audit.findings.items())
            audit.findings[item_id] = finding.model_copy(update={"checksum": finding.checksum ^ 1})
            audit.sealed().write(path)
    outcome, found = verdicts(old, finished.root)
    assert (outcome, found.count("other-pixels")) == ("regression", 1)


class _Cell:
    def __init__(self, blocks):
        self.blocks = range(blocks)


def simulated(draw, cells, blocks, true, noise):
    judgement = Judgement(5)
    for name in range(cells):
        rates = [true * math.exp(draw.gauss(0, noise)) for _ in range(blocks)]
        ratio = paired_ratio(rates, [1] * blocks)
        judgement.found[str(name)] = Timing(_Cell(blocks), _Cell(blocks), ratio)
    return judgement


def test_twelve_cells_on_the_margin_cry_wolf_no_more_often_than_one():
    draw = random.Random(0)
    alarms = [simulated(draw, 12, 5, 0.95, 0.03).outcome == "regression" for _ in range(1000)]
    assert 10 <= sum(alarms) <= 40  # 2.5%; unadjusted, it would be 26%


def test_the_blocks_that_it_asks_for_mostly_give_a_verdict():
    draw = random.Random(0)
    first = [simulated(draw, 1, 5, 0.9, 0.08).cells[0] for _ in range(300)]
    blocks = statistics.median_low(cell.blocks_needed for cell in first if cell.blocks_needed)
    caught = [simulated(draw, 1, blocks, 0.9, 0.08).outcome == "regression" for _ in range(300)]
    assert 0.7 < statistics.fmean(caught) < 0.99


def test_other_passes_are_among_the_differences(lab):
    for root, seconds in (("old", 0.02), ("new", 1)):
        lab.plan(repetitions=5, measurement={"minimum_timed_seconds": seconds})
        plan = read_plan(lab.path / "plan.yaml")
        invent(lab.path / root, plan, lambda _, block, more=seconds: WOBBLE[block] + more)
    found = compare_roots(lab.path / "old", lab.path / "new", 5, accepts_other_pixels=False)
    assert found.differences == ["the warm-up, or the passes and their length"]
