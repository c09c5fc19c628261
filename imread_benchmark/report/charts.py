"""What a chart shows, for the page and for a paper alike. `figures.py` draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.plans.configuration import Configuration


class Dot(NamedTuple):
    label: str
    value: float | None
    interval: tuple[float, float] | None = None
    text: str = ""
    """Written beside it, so that nothing rests on a colour."""


class Point(NamedTuple):
    x: float
    y: float
    """NaN breaks the line, for a value that is missing."""
    interval: tuple[float, float] | None = None
    mark: str = ""


class Line(NamedTuple):
    label: str
    points: Sequence[Point]


@dataclass(frozen=True)
class DotChart:
    """A row for each label, and a plot for each title."""

    plots: Sequence[tuple[str, Sequence[Dot]]]
    axis: str
    note: str
    margin_percent: float | None = None
    """Given for ratios: the axis is then logarithmic, with this band around 1."""
    counts: bool = False


@dataclass(frozen=True)
class LineChart:
    plots: Sequence[tuple[str, Sequence[Line]]]
    x_axis: str
    y_axis: str
    note: str
    x_names: dict[float, str] | None = None
    ranks: bool = False


Chart = DotChart | LineChart


def ratio_dot(row: Row | None, label: str = "", text: str = "") -> Dot:
    if row and row.ratio:
        return Dot(label, row.ratio.value, row.ratio.interval, text)
    return Dot(label, 1 if row and row.is_baseline else None, None, text)


def rate_point(x: float, panel: Panel, config: Configuration) -> Point:
    if not (cell := panel.cell(config)):
        return Point(x, math.nan)
    return Point(x, cell.images_per_second, cell.rate.interval, point_mark(panel, cell))


def point_mark(panel: Panel, cell: Cell) -> str:
    planned = panel.record.repetitions
    return f"{len(cell.blocks)} of {planned}" if len(cell.blocks) < planned else ""
