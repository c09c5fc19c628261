"""The geometry of the page's plots. The template draws them, in the reader's own theme."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from imread_benchmark.analysis.cells import Cell, Row
from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.statistics import MARGIN_PERCENT
from imread_benchmark.analysis.sweep import sweeps
from imread_benchmark.report.names import Labels, rate_text

_FURTHEST = 2
"""An interval that reaches this many times beyond every estimate runs off the plot."""
_TICKS = (0.5, 2, 0.25, 4, 0.1, 10, 0.75, 1.5, 3, 0.8, 1.25, 0.9, 1.1, 0.01, 100)
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 228, 10, 118


@dataclass(frozen=True)
class RatioAxis:
    """Logarithmic, so that twice and half as fast lie equally far from 1."""

    low: float
    high: float

    @classmethod
    def of(cls, rows: list[Row]) -> "RatioAxis":
        ratios = [ratio for row in rows if (ratio := row.ratio)]
        values = [0.9, 1.1, *(ratio.value for ratio in ratios)]
        ends = [*values, *(end for ratio in ratios for end in ratio.interval or ())]
        return cls(max(min(ends), min(values) / _FURTHEST), min(max(ends), max(values) * _FURTHEST))

    def at(self, ratio: float) -> float:
        """In percent of the width."""
        share = math.log(ratio / self.low) / math.log(self.high / self.low)
        return round(min(max(6 + 88 * share, 0), 100), 2)

    @property
    def band(self) -> tuple[float, float]:
        left, right = (self.at(1 + sign * MARGIN_PERCENT / 100) for sign in (-1, 1))
        return left, round(right - left, 2)

    @property
    def ticks(self) -> list[float]:
        ticks = [1.0]
        for tick in _TICKS:
            apart = all(abs(self.at(tick) - self.at(other)) > 18 for other in ticks)
            ticks += [tick] * (self.low <= tick <= self.high and apart)
        return ticks


class Mark(NamedTuple):
    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class Curve:
    title: str
    marks: list[Mark]
    baseline: list[Mark]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    description: str


def worker_curves(panel: Panel) -> list[Curve]:
    """A small plot for each decoder, all on one scale. One plot could not keep fifteen apart."""
    counts = sorted({config.workers or 0 for config in panel.configs})
    if len(counts) < 2 or not panel.cells:
        return []
    fastest = max(cell.images_per_second for cell in panel.cells)
    reach = max(max(cell.rate.interval or [0]) for cell in panel.cells)
    top = _round_up(max(fastest, min(reach, 1.5 * fastest)))

    def x(workers: int) -> float:
        return round(
            _LEFT + 8 + (_RIGHT - _LEFT - 16) * counts.index(workers) / (len(counts) - 1), 1
        )

    def y(rate: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(rate / top, 1), 1)

    def marks(cells: list[Cell]) -> list[Mark]:
        return [
            Mark(x(cell.config.workers or 0), y(rate), *map(y, cell.rate.interval or (rate, rate)))
            for cell in cells
            for rate in [cell.images_per_second]
        ]

    rows, lacking = (
        sweeps(panel.configs),
        {hole.run.config.config_id for hole in panel.missing_runs},
    )
    label, curves = Labels.of((row[-1] for row in rows), workers=False), []
    for row in rows:
        cells = list(filter(None, map(panel.cell, row)))
        twins = [r.baseline for r in panel.rows if r.cell in cells and r.baseline and r.ratio]
        said = (f"{rate_text(c.images_per_second)} with {c.config.workers}" for c in cells)
        curves.append(
            Curve(
                title=label(row[-1])
                + " (some runs are missing)" * any(c.config_id in lacking for c in row),
                marks=marks(cells),
                baseline=marks(twins),
                x_ticks=[(x(count), str(count)) for count in counts],
                y_ticks=[(y(rate), f"{rate:,g}") for rate in (0, top / 2, top)],
                description=f"Images a second, by workers: {', '.join(said) or 'no runs'}",
            )
        )
    return curves


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value)
