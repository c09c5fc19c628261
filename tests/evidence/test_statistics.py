import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.selection import contenders, near_best, select
from imread_benchmark.evidence.statistics import (
    mean_interval,
    outliers,
    paired_ratio,
    unpaired_ratio,
)
from imread_benchmark.paper.agreement import spearman

A = [105.0, 98.0, 120.0, 101.0, 111.0]
B = [80.0, 79.0, 95.0, 77.0, 90.0]


def cell(rates, decoder="x", workers=None, hosts="aaaaaaaa", support="s"):
    blocks = {
        block: SimpleNamespace(
            summary=SimpleNamespace(images_per_second=rate),
            run=SimpleNamespace(
                platform=SimpleNamespace(host=hosts[block]), measurement=SimpleNamespace(looks=())
            ),
        )
        for block, rate in enumerate(rates)
    }
    return Cell(SimpleNamespace(decoder=decoder, workers=workers), support, blocks)


def test_the_paired_interval_is_scipys():
    expected = stats.ttest_rel(np.log(A), np.log(B)).confidence_interval()
    assert paired_ratio(A, B).interval == pytest.approx(np.exp(expected))
    assert paired_ratio(A, B).value == pytest.approx(stats.gmean(A) / stats.gmean(B))


def test_the_unpaired_interval_is_welchs():
    expected = stats.ttest_ind(np.log(A), np.log(B[:3]), equal_var=False).confidence_interval()
    assert unpaired_ratio(A, B[:3]).interval == pytest.approx(np.exp(expected))


def test_one_block_gives_no_interval_and_no_verdict():
    ratio = paired_ratio([200], [100])
    assert (ratio.value, ratio.interval, ratio.verdict()) == (pytest.approx(2), None, None)


@pytest.mark.parametrize(
    ("centre", "spread", "verdict"),
    [
        (1.10, 0.01, "faster"),
        (0.90, 0.01, "slower"),
        (1.02, 0.01, "equivalent"),  # significant, but too small to matter
        (1.06, 0.01, "inconclusive"),  # significant, and perhaps too small to matter
        (0.94, 0.01, "inconclusive"),
        (1.00, 0.10, "inconclusive"),
    ],
)
def test_a_verdict_needs_the_whole_interval(centre, spread, verdict):
    rates = [centre * math.exp(spread * step) for step in (-1, 0, 1)]  # ±2.5 spreads
    assert paired_ratio(rates, [1, 1, 1]).verdict() == verdict


def test_the_interval_covers_the_truth_95_times_in_100_despite_drift():
    noise, covered = np.random.default_rng(1), 0
    for _ in range(2000):
        drift = noise.normal(0, 0.2, 5)
        a, b = (np.exp(drift + noise.normal(0, 0.03, 5)) for _ in "ab")
        low, high = paired_ratio(list(1.3 * a), list(b)).interval
        covered += low <= 1.3 <= high
    assert 0.93 <= covered / 2000 <= 0.97


def test_an_outlier_is_flagged_and_kept():
    rates = [1.0, 1.01, 0.99, 1.5, 1.0]
    assert (outliers(rates), outliers([1.0, 1.0, 1.0, 1.02, 1.0])) == ([3], [])
    assert paired_ratio(rates, [1] * 5).value == pytest.approx(stats.gmean(rates))


def test_a_block_split_across_hosts_makes_the_cell_unpaired():
    assert cell(A, hosts="aabbc").ratio_to(cell(B, hosts="aabbc")) == paired_ratio(A, B)
    assert cell(A, hosts="aabbc").ratio_to(cell(B, hosts="aabbb")) == unpaired_ratio(A, B)


def test_only_blocks_that_both_have_are_paired_and_only_on_one_support_set():
    assert cell(A).ratio_to(cell(B[:3])) == paired_ratio(A[:3], B[:3])
    assert cell(A).ratio_to(cell(B, support="other")) is None


def test_of_twelve_equals_one_is_seldom_dropped_and_a_slow_one_nearly_always():
    noise, kept, dropped = np.random.default_rng(2), 0, 0
    for _ in range(400):
        rates = np.exp(noise.normal(0, 0.03 / math.sqrt(2), (13, 5)))
        cells = [cell(list(each)) for each in (*rates[:12], 0.85 * rates[12])]
        ties = [id(each) for each in near_best(cells)]
        kept += id(cells[0]) in ties
        dropped += id(cells[12]) not in ties
    assert min(kept, dropped) / 400 >= 0.93


def test_among_ties_fewer_workers_win_and_then_pillow():
    fastest = cell([104, 99, 103], "opencv", 8)
    fewer = cell([99, 103, 101], "opencv", 4)
    unchanged = cell([98, 104, 99], "pillow", 4)
    slow = cell([50, 51, 50], "pillow", 0)
    selection = select([slow, fewer, fastest, unchanged])
    assert (selection.chosen, selection.fastest) == (unchanged, fastest)
    assert selection.tied_with == [fastest, fewer]
    assert select([slow, fewer, fastest]).chosen is fewer


def test_the_contenders_are_all_ties_or_else_the_best_and_a_close_runner_up():
    best, close, third, far = (cell([r, r + 0.1, r - 0.1]) for r in (100, 90, 89, 60))
    twins = [cell([101, 99, 99.9]), cell([99, 101, 99.8])]
    assert contenders([far, third, close, best]) == [best, close]
    assert contenders([far, best]) == [best]
    assert contenders([close, *twins, best]) == [best, *twins]


def test_the_unpaired_interval_and_that_of_a_mean_cover_the_truth_as_often():
    noise, unpaired, mean = np.random.default_rng(3), 0, 0
    for _ in range(2000):
        a, b = np.exp(noise.normal(0, 0.03, 5)), np.exp(noise.normal(0, 0.08, 7))
        low, high = unpaired_ratio(list(1.3 * a), list(b)).interval
        unpaired += low <= 1.3 <= high
        low, high = mean_interval(list(noise.normal(100, 3, 5)))
        mean += low <= 100 <= high
    assert 0.93 <= min(unpaired, mean) / 2000 <= max(unpaired, mean) / 2000 <= 0.97


def test_a_true_best_that_leads_by_little_is_seldom_lost():
    noise, kept = np.random.default_rng(4), 0
    for _ in range(400):
        rates = np.exp(noise.normal(0, 0.03, (12, 5)) + noise.normal(0, 0.2, 5))
        cells = [cell(list(each)) for each in (1.005 * rates[0], *rates[1:])]
        kept += any(each is cells[0] for each in near_best(cells))
    assert kept / 400 >= 0.93


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=3, max_size=15))
def test_spearman_is_scipys_with_ties_too(pairs):
    first, second = zip(*pairs, strict=True)
    if len(set(first)) == 1 or len(set(second)) == 1:
        assert spearman(first, second) is None
    else:
        assert spearman(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)
