"""Draw charts as SVG, PDF and PNG: the same bytes every time, for one version of matplotlib."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterable, Sequence

import matplotlib
import matplotlib.style
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imread_benchmark.core.text import printable
from imread_benchmark.report.charts import Chart, Dot, DotChart, Line, LineChart

_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "imread-benchmark",  # or its IDs are random
    "text.parse_math": False,  # or a name with two $ is a formula
}
_NO_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Creator", "Date")),
    "pdf": dict.fromkeys(("Creator", "Producer", "CreationDate")),
    "png": dict.fromkeys(("Software",)),
}
# Okabe and Ito's colours. Markers and dashes tell the lines apart without them.
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^vDPX<>*hp8"
_DASHES = ("-", "--", "-.", ":")
_WIDTH = 7.0
_FURTHEST = 3
"""An interval that reaches this many times beyond every estimate runs off the plot."""


def draw(chart: Chart, formats: Iterable[str]) -> dict[str, bytes]:
    """The user's matplotlibrc is left out, as it would change the bytes."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawn = {}
        for name in formats:
            # Anew for each: a layout starts from the last one, so the formats would interact.
            figure = _dots(chart) if isinstance(chart, DotChart) else _lines(chart)
            _settle(figure)
            figure.savefig(
                stream := io.BytesIO(), format=name, dpi=150, metadata=_NO_METADATA[name]
            )
            drawn[name] = stream.getvalue()
        return drawn


def _settle(figure: Figure) -> None:
    """Round the layout: an SVG's IDs are hashes of positions, whose last bits depend on the CPU."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axes in figure.axes:
        left, bottom, width, height = (round(float(v), 4) for v in axes.get_position().bounds)
        axes.set_position((left, bottom, width, height))


def _grid(chart: Chart, row_height: float, below: float) -> tuple[Figure, list[Axes]]:
    count = len(chart.plots)
    roomy = isinstance(chart, DotChart) or chart.ranks or count <= 4
    columns = min(count, 2 if roomy else 4)
    rows, note = math.ceil(count / columns), _wrapped(chart.note, 125)
    footer = 0.13 * len(note.splitlines()) + 0.08
    height = rows * row_height + below + footer
    figure = Figure(figsize=(_WIDTH, height))
    figure.set_layout_engine("constrained", rect=(0, footer / height, 1, 1 - footer / height))
    figure.text(0.01, 0.04 / height, note, va="bottom", size=7, color="0.25")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for each, (title, _) in zip(axes, chart.plots, strict=True):
        each.set_title(_wrapped(title, 88 // columns), loc="left")
    return figure, axes


def _dots(chart: DotChart) -> Figure:
    tallest = max(len(dots) for _, dots in chart.plots)
    figure, grid = _grid(chart, 0.75 + 0.17 * tallest, 0)
    every = [dot for _, dots in chart.plots for dot in dots]
    for axes, (_, dots) in zip(grid, chart.plots, strict=True):
        _dot_plot(axes, dots)
        axes.set_xlabel(_wrapped(chart.axis, 40 if grid[1:] else 80))
        if chart.margin_percent is not None:
            _ratio_axis(axes, every, chart.margin_percent / 100)
        else:
            axes.set_xlim(
                0, 1.05 * max([1 * chart.counts, *_reach(every if chart.counts else dots)])
            )
            axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=chart.counts))
    return figure


def _dot_plot(axes: Axes, dots: Sequence[Dot]) -> None:
    for y, dot in enumerate(dots):
        if dot.interval:
            axes.plot(dot.interval, [y, y], "-|", color=_COLOURS[1], markersize=5, linewidth=1.2)
        if dot.value is not None:
            axes.plot([dot.value], [y], "o", color=_COLOURS[0], markersize=3.5, clip_on=False)
    axes.set_yticks(range(len(dots)), [_wrapped(dot.label, 30) for dot in dots])
    axes.set_ylim(len(dots) - 0.5, -0.5)
    axes.grid(axis="y")
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(range(len(dots)), [_wrapped(dot.text, 30) for dot in dots])
    beside.tick_params(length=0)
    beside.spines["right"].set_visible(False)


def _ratio_axis(axes: Axes, dots: Sequence[Dot], margin: float) -> None:
    reach = [1 - margin, 1 + margin, *_reach(dots)]
    low, high = min(reach) / 1.05, max(reach) * 1.05
    axes.axvspan(1 - margin, 1 + margin, color="0.88", linewidth=0, zorder=0)
    axes.axvline(1, color="0.4", linewidth=0.7, zorder=1)
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    steps = (1, 2, 5) if high / low > 8 else (1, 1.5, 2, 3, 5, 7) if high / low > 2.5 else None
    locator = ticker.LogLocator(subs=steps) if steps else ticker.MaxNLocator(5, steps=[1, 2, 5])
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _reach(dots: Sequence[Dot]) -> list[float]:
    values = [dot.value for dot in dots if dot.value is not None]
    if not values:
        return [1]
    low, high = min(values) / _FURTHEST, max(values) * _FURTHEST
    return values + [min(max(end, low), high) for dot in dots for end in dot.interval or ()]


def _lines(chart: LineChart) -> Figure:
    labels = list(dict.fromkeys(line.label for _, lines in chart.plots for line in lines))
    styles = dict(
        zip(
            labels,
            zip(*map(itertools.cycle, (_COLOURS, _MARKERS, _DASHES)), strict=False),
            strict=False,
        )
    )
    columns = max(1, min(4, 115 // (max(map(len, labels), default=0) + 8)))
    figure, grid = _grid(chart, 2.6, 0.17 * math.ceil(len(labels) / columns) + 0.1)
    handles = {}
    for axes, (_, lines) in zip(grid, chart.plots, strict=True):
        for line in lines:
            colour, marker, dash = styles[line.label]
            xs, ys = [point.x for point in line.points], [point.y for point in line.points]
            [handles[line.label]] = axes.plot(
                xs, ys, color=colour, marker=marker, linestyle=dash, markersize=4, linewidth=1
            )
            for point in line.points:
                if point.interval:
                    axes.plot([point.x] * 2, point.interval, color=colour, linewidth=0.7, alpha=0.6)
                if point.mark:
                    axes.annotate(point.mark, point[:2], (3, 3), textcoords="offset points", size=6)
        _line_axes(axes, chart, lines)
    names = [_wrapped(label, 90) for label in handles]
    figure.legend(list(handles.values()), names, loc="outside upper left", ncols=columns)
    return figure


def _line_axes(axes: Axes, chart: LineChart, lines: Sequence[Line]) -> None:
    points = [point for line in lines for point in line.points]
    xs = sorted({point.x for point in points})
    axes.set_xticks(xs, [(chart.x_names or {}).get(x, f"{x:g}") for x in xs])
    axes.set_xlabel(chart.x_axis)
    axes.set_ylabel(chart.y_axis)
    axes.grid(axis="y")
    reach = _reach(
        [Dot("", point.y, point.interval) for point in points if not math.isnan(point.y)]
    )
    if chart.ranks:
        axes.set_yticks(range(1, len(lines) + 1))
        axes.set_ylim(len(lines) + 0.5, 0.5)
    else:
        axes.set_ylim(0, 1.05 * max(reach))


def _wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(printable(text), width))
