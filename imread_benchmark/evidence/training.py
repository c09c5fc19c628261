"""What the runs of a training step show: whether a pipeline holds it back."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from imread_benchmark.evidence.bundle import Bundle
from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.statistics import Ratio, mean_interval
from imread_benchmark.layouts.pixels import LEAST_PSNR

TOLERATED_LOSS = 0.1
"""A pipeline that costs less of the time is no bottleneck. On a CPU, even loading that nothing
waits for takes a few percent of the model's cores."""
_UNEXPLAINED = 0.05
_IDENTICAL_PSNR = 100
_LAST_STEPS = 4


class Share(NamedTuple):
    """Of the time. The interval is 95%, and reaches below 0 where noise allows."""

    value: float
    interval: tuple[float, float] | None

    @classmethod
    def saved_by(cls, gain: Ratio) -> "Share":
        """What going `gain` times as fast saves."""
        interval = gain.interval
        return cls(1 - 1 / gain.value, interval and (1 - 1 / interval[0], 1 - 1 / interval[1]))


def worst_psnr(cell: Cell) -> float | None:
    """In dB, of the image that a reduced decode or a resized copy changes most. Otherwise None."""
    errors: list[float] = []
    for bundle in cell.blocks.values():
        errors += bundle.runtime.squared_errors or ()
        if layout := bundle.run.layout:
            errors += layout.squared_errors or ()
    if not errors:
        return None
    return psnr_of(max(errors))


def psnr_of(squared_error: float) -> float:
    return 10 * math.log10(255**2 / max(squared_error, 255**2 / 10 ** (_IDENTICAL_PSNR / 10)))


def is_faithful(cell: Cell) -> bool:
    psnr = worst_psnr(cell)
    return psnr is None or psnr >= LEAST_PSNR


@dataclass(frozen=True)
class PipelineResult:
    """A pipeline, and the ceiling that took turns with it."""

    cell: Cell
    ceiling: Cell | None

    @property
    def ratio_to_ceiling(self) -> Ratio | None:
        return self.cell.ratio_to(self.ceiling) if self.ceiling else None

    @cached_property
    def td_share(self) -> Share:
        shares = [
            sum(_waits(run)) / 1e9 / run.summary.timed_seconds for run in self.cell.blocks.values()
        ]
        interval = mean_interval(shares)
        return Share(fmean(shares), interval and (max(interval[0], 0), min(interval[1], 1)))

    @property
    def td_seconds(self) -> float:
        return fmean(fmean(_waits(run)) for run in self.cell.blocks.values()) / 1e9

    @property
    def compute_seconds(self) -> float:
        return fmean(fmean(_computes(run)) for run in self.cell.blocks.values()) / 1e9

    @property
    def losses(self) -> tuple[float, float] | None:
        """Before the first step and over the last few, each a mean of the runs."""
        runs = [run for run in self.cell.blocks.values() if run.runtime.first_loss is not None]
        if not runs:
            return None
        first = fmean(run.runtime.first_loss or 0 for run in runs)
        return first, fmean(fmean(_losses(run)[-_LAST_STEPS:]) for run in runs)

    @cached_property
    def shortfall(self) -> Share | None:
        """The time that the ceiling saves: waits, and what loading takes from the step itself."""
        if self.ceiling is None or self.ceiling is self.cell:
            return None
        gain = self.ceiling.ratio_to(self.cell)
        return Share.saved_by(gain) if gain else None

    @property
    def lost(self) -> Share:
        """The waits, which have far less noise; or the shortfall, if it exceeds its noise."""
        shortfall = self.shortfall
        if shortfall is None or shortfall.value <= self.td_share.value:
            return self.td_share
        is_shown = shortfall.interval is not None and shortfall.interval[0] > 0
        return shortfall if is_shown or shortfall.value > 2 * TOLERATED_LOSS else self.td_share

    @property
    def is_held_back(self) -> bool:
        return self.lost.value > TOLERATED_LOSS

    @property
    def is_slowed(self) -> bool:
        """Held back though the waits alone would not do it, or by far more than those."""
        waits = self.td_share.value
        unexplained = waits <= TOLERATED_LOSS or self.lost.value > waits + _UNEXPLAINED
        return self.is_held_back and unexplained

    @property
    def is_proven(self) -> bool:
        """Whether the intervals lie on the side of the limit that `is_held_back` says."""
        intervals = [share and share.interval for share in (self.td_share, self.shortfall)]
        if self.is_held_back:
            return any(bounds and bounds[0] > TOLERATED_LOSS for bounds in intervals)
        # Without workers nothing runs beside the step, so the waits are all that loading costs.
        needed = intervals if self.cell.config.workers else intervals[:1]
        return all(bounds and bounds[1] <= TOLERATED_LOSS for bounds in needed)


def pipeline_results(rows: Iterable[Row]) -> list[PipelineResult]:
    """Of the pipelines that have every block."""
    pipelines = (row for row in rows if row.is_whole and not row.cell.config.is_ceiling)
    return [PipelineResult(row.cell, row.baseline) for row in pipelines]


def _waits(run: Bundle) -> list[int]:
    return [n for p in run.samples.passes if p.reading for n in p.reading.batch_wait_nanoseconds]


def _computes(run: Bundle) -> list[int]:
    return [n for p in run.samples.passes if p.stepping for n in p.stepping.compute_nanoseconds]


def _losses(run: Bundle) -> list[float]:
    return [loss for p in run.samples.passes if p.stepping for loss in p.stepping.losses]
