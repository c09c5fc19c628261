"""A chart apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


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
