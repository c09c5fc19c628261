"""Ratios, intervals and verdicts. Each value is one run's rate, and all work is on logarithms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, median
from typing import Literal

ALPHA = 0.05
LOOK_ALPHA = 0.01
MARGIN_PERCENT = 5.0
_POWER = 0.8

Verdict = Literal["faster", "slower", "equivalent", "inconclusive"]


@dataclass(frozen=True)
class Ratio:
    """An estimate of one rate over another. With a single block it has no standard error."""

    log_mean: float
    standard_error: float | None
    degrees_of_freedom: float
    paired: bool
    alpha: float = ALPHA
    """Smaller, where it is one of several that must all hold."""

    @property
    def value(self) -> float:
        return math.exp(self.log_mean)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Two-sided; 95%, unless `alpha` says otherwise."""
        if (half := self._half_width(self.alpha / 2)) is None:
            return None
        return math.exp(self.log_mean - half), math.exp(self.log_mean + half)

    def is_below(self, bound: float, alpha: float) -> bool:
        """A one-sided test."""
        half = self._half_width(alpha)
        return half is not None and self.log_mean + half < math.log(bound)

    def verdict(self, margin_percent: float = MARGIN_PERCENT) -> Verdict | None:
        if self.interval is None:
            return None
        low, high = self.interval
        lowest, highest = 1 - margin_percent / 100, 1 + margin_percent / 100
        if low > highest:
            return "faster"
        if high < lowest:
            return "slower"
        return "equivalent" if lowest <= low and high <= highest else "inconclusive"

    def _half_width(self, tail: float) -> float | None:
        if self.standard_error is None:
            return None
        # An extreme quantile can overflow exp(); a factor of e**100 says "unbounded" as well.
        return min(100.0, _quantile(self.degrees_of_freedom, tail) * self.standard_error)


def alpha_at(blocks: int, looks: Sequence[int]) -> float:
    """Each look spends `LOOK_ALPHA`, and the end gets the rest. So all intervals hold together."""
    spent = sum(look < blocks for look in looks)
    return LOOK_ALPHA if blocks in looks else ALPHA - spent * LOOK_ALPHA


def paired_ratio(rates: Sequence[float], baseline: Sequence[float]) -> Ratio:
    """Student's t on the log ratios of blocks. At five blocks the bootstrap covers too little."""
    logs = [math.log(rate / base) for rate, base in zip(rates, baseline, strict=True)]
    error = math.sqrt(variance(logs) / len(logs)) if len(logs) > 1 else None
    return Ratio(fmean(logs), error, len(logs) - 1, paired=True)


def unpaired_ratio(rates: Sequence[float], baseline: Sequence[float]) -> Ratio:
    """Welch's t on the log rates."""
    groups = [[math.log(rate) for rate in group] for group in (rates, baseline)]
    difference = fmean(groups[0]) - fmean(groups[1])
    if min(map(len, groups)) < 2:
        return Ratio(difference, None, 0, paired=False)
    shares = [variance(group) / len(group) for group in groups]
    spread = sum(share**2 / (len(group) - 1) for share, group in zip(shares, groups, strict=True))
    freedom = sum(shares) ** 2 / spread if spread else 1.0
    return Ratio(difference, math.sqrt(sum(shares)), freedom, paired=False)


def smallest_gap(noise: float, blocks: int, alpha: float = ALPHA) -> float:
    """The distance, in logs, that an interval clears four times in five. `noise` is one block's."""
    quantiles = _quantile(blocks - 1, alpha / 2) + _quantile(blocks - 1, 1 - _POWER)
    return quantiles * noise / math.sqrt(blocks)


def outliers(values: Sequence[float]) -> list[int]:
    """Where a value has a modified z-score over 3.5 and lies over 10% from the median."""
    if len(values) < 4:
        return []
    logs = [math.log(value) for value in values]
    middle = median(logs)
    distances = [abs(log - middle) for log in logs]
    limit = max(3.5 * median(distances) / 0.6745, math.log(1.1))
    return [index for index, distance in enumerate(distances) if distance > limit]


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval of the arithmetic mean."""
    if len(values) < 2:
        return None
    half = _quantile(len(values) - 1, ALPHA / 2) * math.sqrt(variance(values) / len(values))
    return fmean(values) - half, fmean(values) + half


def ratio_of_sums(pairs: Sequence[tuple[float, float]]) -> tuple[float, float | None]:
    """And half the width of its 95% interval, by the delta method."""
    below = fmean(denominator for _, denominator in pairs)
    ratio = fmean(numerator for numerator, _ in pairs) / below
    interval = mean_interval([(above - ratio * under) / below for above, under in pairs])
    return ratio, interval and interval[1]


def variance(values: Sequence[float]) -> float:
    """Of a sample. The standard library's works in fractions, which is thirty times slower."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


@lru_cache(maxsize=1024)
def _quantile(degrees_of_freedom: float, tail: float) -> float:
    from scipy.special import stdtrit  # scipy.stats takes seconds to import

    return float(stdtrit(degrees_of_freedom, 1 - tail))
