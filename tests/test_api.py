import shutil

import numpy as np
import pytest
from scipy import stats

from imread_benchmark import api
from tests.paper.desk import rate


def pick(runs, **wanted):
    return [run for run in runs if all(getattr(run, k) == v for k, v in wanted.items())]


def logs(runs):
    return np.log([run.images_per_second for run in runs])


def test_rows_are_flat_and_hold_the_bundles_values(finished):
    rows = api.tidy_rows(api.load_runs(str(finished.root)))
    assert {row["run_key"]: row["images_per_second"] for row in rows} == {
        b["run"]["run_key"]: b["summary"]["images_per_second"] for b in finished.bundles()
    }
    assert not any(isinstance(value, dict | list) for row in rows for value in row.values())


def test_a_hole_or_damage_raises(finished):
    first, second, *_ = finished.root.glob("runs/*")
    shutil.rmtree(first)
    with pytest.raises(api.BenchmarkError, match="1 planned run"):
        api.load_runs(finished.root)
    assert len(api.load_runs(finished.root, allow_missing=True)) == 3
    (second / "summary.json").write_text("{}")
    with pytest.raises(api.BenchmarkError, match=second.name):
        api.load_runs(finished.root, allow_missing=True)


def test_compare_pairs_within_a_campaign_and_not_between_two(desk):
    first = desk.measure().campaign_id
    second = desk.measure(lambda c, b: rate(c, b, "x"), label="f" * 32).campaign_id
    runs = api.load_runs(desk.lab.root)
    assert len({tuple(row) for row in api.tidy_rows(runs)}) == 1
    ours = pick(runs, decoder="simplejpeg", workers=2, campaign_id=first)
    base, later = (pick(runs, decoder="pillow", workers=2, campaign_id=c) for c in (first, second))
    paired, unpaired = api.compare(ours[::-1], base), api.compare(ours, later)
    assert (paired.paired, paired.verdict, paired.blocks, unpaired.paired) == (
        True,
        "faster",
        3,
        False,
    )
    for found, test in (
        (paired, stats.ttest_rel(logs(ours), logs(base))),
        (unpaired, stats.ttest_ind(logs(ours), logs(later), equal_var=False)),
    ):
        assert found.interval == pytest.approx(np.exp(test.confidence_interval()))


def test_compare_refuses_what_is_unlike(desk):
    desk.measure(machine="a")
    desk.measure(machine="b")
    runs = api.load_runs(desk.lab.root)
    ours = pick(runs, decoder="pillow", workers=2, machine_type="a")
    for other, said in (
        (pick(runs, decoder="pillow", workers=2), "pools unlike runs: their platform_id"),
        (pick(runs, decoder="pillow", workers=2, machine_type="b"), "differ in platform_id"),
        (pick(runs, decoder="pillow", workers=None, machine_type="a"), "differ in protocol"),
        (ours, "the same configuration"),
        ([], "has no runs"),
    ):
        with pytest.raises(api.BenchmarkError, match=said):
            api.compare(ours, other)
