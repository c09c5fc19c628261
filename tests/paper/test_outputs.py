"""Each output's numbers, against SciPy on the invented rates."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.plans.writer import instantiate
from imread_benchmark.report.page.studies import load_studies
from tests import images
from tests.bundles import with_other_code
from tests.paper.desk import BOTH, LOADER, rate


def rates(desk, decoder, workers, threads=None, salt=""):
    wanted = (decoder, workers, threads)
    [config] = [c for c in desk.plan.configurations if (c.decoder, c.workers, c.threads) == wanted]
    return np.array([rate(config, block, salt) for block in range(3)])


def estimate(row):
    return [float(row[key]) for key in ("ratio", "low", "high")]


def expected(test, ours, theirs):
    """A ratio and its interval, from one of SciPy's t-tests on the logarithms."""
    interval = test(np.log(ours), np.log(theirs)).confidence_interval()
    return pytest.approx([stats.gmean(ours) / stats.gmean(theirs), *np.exp(interval)])


def welch(ours, theirs):
    return stats.ttest_ind(ours, theirs, equal_var=False)


def test_the_groups_of_the_results_are_scipys(desk):
    desk.measure()
    groups = desk.generate(claim_scope=BOTH).json("results.json")["groups"]
    assert len(groups) == len(desk.plan.configurations)
    for group in groups:
        threads = None if group["threads"] == "default" else group["threads"]
        values = rates(desk, group["decoder"], group["workers"], threads)
        assert [sample["value"] for sample in group["samples"]] == pytest.approx(values)
        assert [group[k] for k in ("n", "mean", "median", "sample_standard_deviation")] == (
            pytest.approx([3, values.mean(), np.median(values), values.std(ddof=1)])
        )
        for key, forth, back in (
            ("interval", np.array, list),
            ("geometric_interval", np.log, np.exp),
        ):
            interval = stats.ttest_1samp(forth(values), 0).confidence_interval()
            assert group[key] == pytest.approx(back(interval))


def test_the_main_table_pairs_blocks_at_one_worker_count_and_never_pools_platforms(desk):
    desk.measure(machine="a")
    desk.measure(lambda c, b: rate(c, b, "b"), machine="b")
    files = desk.generate()
    for machine, salt in (("a", ""), ("b", "b")):
        [row] = files.rows("main", platform=machine, decoder="simplejpeg")
        pair = (rates(desk, name, 8, salt=salt) for name in ("simplejpeg", "pillow"))
        assert estimate(row) == expected(stats.ttest_rel, *pair)
        assert f"| {float(row['ratio']):.2f} ({float(row['low']):.2f} to" in files.text(
            "table-main.md"
        )
    verdicts = [row["verdict"] for row in files.rows("main", platform="a")]
    assert verdicts == ["faster", "equivalent", "baseline", "faster"]
    assert "| Decoder | a / main | b / main |" in files.text("table-main.md")


def test_the_baseline_the_workers_and_the_margin_are_the_specs(desk):
    desk.measure()
    choices = {"baseline": "opencv", "baseline_threads": 1, "workers": 2}
    files = desk.generate(**LOADER, **choices, practical_margin_percent=30)
    [row] = files.rows("main", decoder="simplejpeg")
    pair = (rates(desk, "simplejpeg", 2), rates(desk, "opencv", 2, threads=1))
    assert (estimate(row), row["verdict"]) == (expected(stats.ttest_rel, *pair), "equivalent")


def test_other_files_give_no_ratio_and_a_lengthened_campaign_says_so(desk):
    record = desk.measure(items=lambda config: 3 if config.decoder == "simplejpeg" else 4)
    longer = record.model_copy(update={"first_repetitions": 2})
    longer.write(desk.lab.root / "campaigns" / record.file_name)
    table = desk.generate().text("table-main.md")
    assert r"| simplejpeg | other files: no ratio \[lengthened\] |" in table


def test_a_follow_up_stage_stands_apart_from_the_first(desk):
    desk.measure()
    flags = ("--artifact-root", desk.lab.root, "--output-dir=next")
    [entry] = desk.lab.cli("plan", "follow-up", "plan.yaml", *flags).json["plans"]
    desk.measure(lambda c, b: rate(c, b, "later"), plan=read_plan(Path(entry["path"])))
    files = desk.generate()
    first, later = files.rows("appendix", decoder="simplejpeg", workers=8)
    assert (first["follow_up_stage"], later["follow_up_stage"]) == ("", "12")
    for row, salt in ((first, ""), (later, "later")):
        values = rates(desk, "simplejpeg", 8, salt=salt)
        assert float(row["images_per_second"]) == pytest.approx(stats.gmean(values))
    assert "| Decoder | 8 workers | 12 workers | 12 over 8 |" in files.text("table-appendix.md")
    [row] = files.rows("main", decoder="simplejpeg")
    pair = (rates(desk, name, 8) for name in ("simplejpeg", "pillow"))
    assert estimate(row) == expected(stats.ttest_rel, *pair)
    assert len(desk.generate(**LOADER, workers=12).rows("main", workers=12)) == 4


def test_agreement_gives_spearmans_rho_and_the_cost_of_choosing_by_decoding(desk):
    desk.measure()
    [row] = desk.generate(claim_scope=BOTH, outputs="agreement").rows("agreement", workers=2)
    cells = (("pillow", None), ("simplejpeg", None), ("opencv", None), ("opencv", 1))
    means = [[stats.gmean(rates(desk, d, w, t)) for d, t in cells] for w in (None, 2)]
    assert float(row["spearman"]) == pytest.approx(stats.spearmanr(*means).statistic)
    assert (row["fastest_decoding"], row["fastest_loader"]) == ("simplejpeg", "opencv")
    pair = (rates(desk, name, 2) for name in ("simplejpeg", "opencv"))
    assert (estimate(row), row["shown_slower"]) == (expected(stats.ttest_rel, *pair), "True")


def test_coverage_counts_each_decoders_own_faults(desk):
    faults = [("simplejpeg", "refused"), ("opencv", "crashed")]
    reason = "died; log: /home/me/log.txt"
    excluded = [Exclusion(path="03.jpg", decoder=d, kind=k, reason=reason) for d, k in faults]
    desk.measure(items=lambda _: 3, excluded=excluded)
    files = desk.generate(claim_scope=BOTH, outputs="coverage")
    keys = ("decoder", "files", "timed_files", "refused", "crashed")
    assert [[row[key] for key in keys] for row in files.rows("coverage")] == [
        ["opencv", "4", "3", "0", "1"],
        ["pillow", "4", "3", "0", "0"],
        ["simplejpeg", "4", "3", "1", "0"],
    ]
    assert "| 03.jpg | refused | simplejpeg |" in files.text("table-coverage.md")
    assert not any(b"/home/me" in data for data in files.values())


def ablate(desk, provenance, items=lambda _: None, host=lambda _: "one"):
    """Doubling the edge quarters every rate. Quality 95 costs Pillow 10%, and the others 20%."""
    names = [f"controlled-le{edge:04}-q{q:03}" for edge in (32, 64) for q in (50, 95)]
    workloads = {
        name: [NewItem(f"{n}.jpg", None, images.jpeg(10 * number + n)) for n in range(2)]
        for number, name in enumerate(names)
    }
    package = build_package("controlled", workloads, desk.lab.path / "data", provenance)
    desk.lab.plan(["pillow", "simplejpeg"], repetitions=3, dataset={})
    values = {}
    for plan in instantiate(desk.lab.path / "plan.yaml", package, [], desk.lab.path / "plans"):
        name = plan.dataset.workload_id

        def scaled(config, block, name=name):
            quality = 1 if name.endswith("50") else 0.9 if config.decoder == "pillow" else 0.8
            return rate(config, block, name) * quality / (4 if "64" in name else 1)

        desk.measure(scaled, plan=plan, items=items, host=host(name))
        for config in plan.configurations:
            values[name[11:], config.decoder] = np.array([scaled(config, b) for b in range(3)])
    return values


ABLATION = {
    "claim_scope": "decoder-capacity",
    "outputs": ["ablation", "main", "appendix", "coverage"],
}


def test_the_ablation_changes_one_factor_at_a_time_and_alone_speaks_of_a_cause(desk):
    values = ablate(desk, {"design": "controlled"})
    files = desk.generate(**ABLATION, formats=["markdown", "csv", "svg"])
    rows = files.rows("ablation", decoder="simplejpeg")
    assert len(rows) == 8
    for row in rows:
        sides = [row[key][11:] for key in ("workload", "reference_workload")]
        changed = [a != b for a, b in zip(*(side.split("-") for side in sides), strict=True)]
        assert changed == [row["factor"] == "resolution", row["factor"] == "quality"]
        over = row["measure"] == "advantage"
        groups = [values[s, "simplejpeg"] / (values[s, "pillow"] if over else 1) for s in sides]
        assert estimate(row) == expected(welch, *groups)
    row, _ = files.rows("ablation", factor="quality", measure="advantage")
    assert (float(row["ratio"]), row["verdict"]) == (pytest.approx(0.8 / 0.9, rel=0.02), "slower")
    assert ") loses ground |" in files.text("table-ablation.md")
    speaking = [name for name, data in files.items() if b"cause" in data or b"effect" in data]
    assert speaking == ["table-ablation.md"]


def test_the_ablation_needs_a_controlled_package_not_just_its_names(desk):
    ablate(desk, {"source": "controlled"})
    assert "is not of a controlled package" in desk.refusal(**ABLATION)
    for path in desk.lab.root.glob("workloads/*"):
        path.write_text(path.read_text().replace('"source"', '"design"'))
    assert "has no record of its package" in desk.refusal(**ABLATION)


def test_the_ablation_needs_the_same_sources_throughout(desk):
    ablate(desk, {"design": "controlled"}, items=lambda _: 1)
    assert "the sources are not the same" in desk.refusal(**ABLATION)


def test_workloads_on_different_hosts_claim_no_cause_and_a_bad_baseline_is_refused(desk):
    ablate(desk, {"design": "controlled"}, host=lambda name: name)
    table = desk.generate(**ABLATION).text("table-ablation.md")
    assert ("cause" in table, "effect" in table, "other host" in table) == (False, False, True)
    assert "the baseline, pilow" in desk.refusal(
        **ABLATION | {"outputs": "ablation"}, baseline="pilow"
    )


def test_agreement_says_when_the_fastest_decoder_has_no_loader_run(desk):
    desk.measure(lambda c, b: (c.decoder != "simplejpeg" or c.workers is None) and rate(c, b))
    spec = {"claim_scope": BOTH, "outputs": ["agreement", "appendix"], "formats": ["md", "svg"]}
    table = desk.generate(**spec, accept_missing_blocks=True).text("table-agreement.md")
    assert r"| opencv \[the fastest has no loader run\] | opencv | 3 of 4 |" in table
    assert "for want of runs: simplejpeg." in table


def test_other_files_under_one_name_are_said(desk):
    desk.measure(machine="a", items=lambda config: 2 if config.decoder == "simplejpeg" else 3)
    desk.measure(machine="b")
    files = desk.generate()
    assert "columns of main were timed on different sets of files (3, 4)" in files.text(
        "table-main.md"
    )
    assert "| simplejpeg, 2 files (set " in files.text("table-appendix.md")


@pytest.mark.parametrize(
    ("late", "is_said"),
    [
        (lambda config, block: config.decoder == "simplejpeg", True),
        (lambda config, block: config.workers == 8, True),
        (lambda config, block: config.decoder == "simplejpeg" and block == 1, False),
        (lambda config, block: block < 2, False),
    ],
)
def test_runs_that_were_made_up_apart_from_their_blocks_are_said(desk, late, is_said):
    desk.measure(minute=lambda config, block: block + 30 * late(config, block))
    files = desk.generate(**LOADER, formats=["markdown"])
    assert ("apart from their blocks" in files.text("table-appendix.md")) == is_said
    assert ("measured-apart" in files.text("results.json")) == is_said


def test_one_name_for_two_builds_is_refused_and_never_one_study(desk):
    def part(protocol, section):
        matrix = {"decoders": ["pillow", "simplejpeg", "opencv"], "protocols": {protocol: section}}
        desk.lab.plan(repetitions=3, matrix=matrix)
        return read_plan(desk.lab.path / "plan.yaml")

    desk.measure(plan=part("decode-memory", {}))
    loader = part("loader-supply", {"worker_profiles": [{"workers": 8}]})
    desk.measure(plan=with_other_code(loader, "opencv"))
    spec = {"claim_scope": BOTH, "outputs": ["agreement"]}
    assert "the environment or the code of opencv" in desk.refusal(**spec)
    assert desk.generate(**spec, filters={"config.decoder": ["pillow", "simplejpeg"]})
    assert len(load_studies(load_root(ArtifactRoot(desk.lab.root)))) == 2
