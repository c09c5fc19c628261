"""Draw charts, for a paper or the page: the same bytes every time, with one matplotlib."""

import contextlib
import io
import math
import os
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from imread_benchmark.core.text import printable
from imread_benchmark.report.charts import Chart, Dot, DotChart, Line, LineChart

# A notebook names a backend that our environment may lack, and matplotlib would refuse to load.
_BACKEND = os.environ.pop("MPLBACKEND", None)
try:
    import matplotlib.style
    from matplotlib import ticker
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
finally:
    if _BACKEND is not None:
        os.environ["MPLBACKEND"] = _BACKEND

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
# Text stays text, which the page's style sheet can reach.
_PAGE_STYLE = {"svg.fonttype": "none", "font.sans-serif": ["DejaVu Sans"], "font.size": 8.5}
_PAGE_COLOURS = {
    "#000000": "ink",
    "#0072b2": "accent",
    "#666666": "muted",
    "#e0e0e0": "band",
    "#e6e6e6": "line",
}
"""The variables of `style.css` that stand in for them, so that they follow the reader's theme."""
_NO_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Creator", "Date")),
    "pdf": dict.fromkeys(("Creator", "Producer", "CreationDate")),
    "png": dict.fromkeys(("Software",)),
}
# Okabe and Ito's colours. Markers and dashes tell the lines apart without them.
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^vDPX<>*hp8"
_DASHES = ("-", "--", "-.", ":")
_LOG_TICKS = {100: (1,), 8: (1, 2, 5), 2.5: (1, 1.5, 2, 3, 5, 7)}
"""The ticks of each decade, for an axis that spans more than this factor."""
_WIDTH = 7.0
_FURTHEST = 3
"""An interval that reaches this many times beyond every estimate runs off the plot."""


def draw(chart: Chart, formats: Iterable[str]) -> dict[str, bytes]:
    """A whole figure, with its titles and its note."""
    drawn = {}
    with _style():
        for name in formats:
            # Anew for each: a layout starts from the last one, so the formats would interact.
            figure = _dots(chart) if isinstance(chart, DotChart) else _lines(chart)
            _settle(figure)
            drawn[name] = _save(figure, name)
    return drawn


def draw_ratio_rows(dots: Sequence[Dot], margin_percent: float) -> list[str]:
    """For a table of the page: an SVG of the axis's numbers, then one for each dot."""
    with _style(_PAGE_STYLE):
        axes = Figure(figsize=(2.25, 0.2)).add_axes((0.05, 0, 0.9, 1))
        _ratio_axis(axes, dots, margin_percent / 100)
        axes.set(ylim=(-1, 1), yticks=[], frame_on=False)
        axes.tick_params(length=0, pad=-11)
        band, rule = axes.patches[0], axes.lines[0]
        band.set_visible(False)
        rule.set_visible(False)
        drawn = [_page_svg(axes)]
        axes.set_axis_off()
        band.set_visible(True)
        rule.set(visible=True, gid="rule")
        for dot in dots:
            _plot_dot(axes, dot, 0, gid="dot")
            drawn.append(_page_svg(axes))
            for line in axes.lines[1:]:
                line.remove()
        return drawn


def draw_small_plots(chart: LineChart) -> list[str]:
    """For the page: an SVG for each plot, all on one scale. A plot's second line is dashed."""
    styles, drawn = [(_COLOURS[1], "o", "-"), ("0.4", "s", "--")], []
    with _style(_PAGE_STYLE):
        axes = Figure(figsize=(2.2, 1.5)).add_axes((0.24, 0.25, 0.73, 0.7))
        axes.locator_params("y", nbins=3)
        axes.yaxis.set_major_formatter("{x:,g}")
        _line_axes(axes, chart, [line for _, lines in chart.plots for line in lines])
        axes.set_xlim(axes.get_xticks()[0] - 0.3, axes.get_xticks()[-1] + 0.3)
        for _, lines in chart.plots:
            for line, style in reversed(list(zip(lines, styles, strict=False))):
                _plot_line(axes, line, *style)
            drawn.append(_page_svg(axes))
            for artist in (*axes.lines, *axes.texts):
                artist.remove()
    return drawn


@contextlib.contextmanager
def _style(*extra: dict[str, Any]) -> Iterator[None]:
    """The user's matplotlibrc is left out, as it would change the bytes."""
    with matplotlib.style.context(["default", _STYLE, *extra]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _save(figure: Figure, name: str, *, transparent: bool = False) -> bytes:
    stream, metadata = io.BytesIO(), _NO_METADATA[name]
    figure.savefig(stream, format=name, dpi=150, metadata=metadata, transparent=transparent)
    return stream.getvalue()


def _page_svg(axes: Axes) -> str:
    """The element alone. A page has many, so its groups get classes in place of IDs."""
    svg = _save(cast(Figure, axes.figure), "svg", transparent=True).decode()
    # Chromium leaves transformed text out of a table's header when it repeats that in print.
    svg = re.sub(r' transform="rotate\(-0 [^"]*"', "", svg)
    svg = re.sub(r"(?s)^.*?(?=<svg)|<metadata>.*?</metadata>|<style.*?</style>", "", svg)
    for colour, variable in _PAGE_COLOURS.items():
        svg = svg.replace(f": {colour}", f": var(--{variable})")
    return svg.replace("<g id=", "<g class=")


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
    grid = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes, (title, _) in zip(grid, chart.plots, strict=True):
        axes.set_title(_wrapped(title, 88 // columns), loc="left")
    return figure, grid


def _dots(chart: DotChart) -> Figure:
    tallest = max(len(dots) for _, dots in chart.plots)
    figure, grid = _grid(chart, 0.75 + 0.17 * tallest, 0)
    all_dots = [dot for _, dots in chart.plots for dot in dots]
    for axes, (_, dots) in zip(grid, chart.plots, strict=True):
        _dot_plot(axes, dots)
        axes.set_xlabel(_wrapped(chart.axis, 40 if grid[1:] else 80))
        if chart.margin_percent is not None:
            _ratio_axis(axes, all_dots, chart.margin_percent / 100)
        else:
            reach = [1, *_reach(all_dots)] if chart.counts else _reach(dots)
            axes.set_xlim(0, 1.05 * max(reach))
            axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=chart.counts))
    return figure


def _plot_dot(axes: Axes, dot: Dot, y: int, gid: str | None = None) -> None:
    if dot.interval:
        axes.plot(dot.interval, [y, y], "-|", color=_COLOURS[1], markersize=5, linewidth=1.2)
    if dot.value is not None:
        axes.plot([dot.value], [y], "o", color=_COLOURS[0], markersize=3.5, clip_on=False, gid=gid)


def _dot_plot(axes: Axes, dots: Sequence[Dot]) -> None:
    for y, dot in enumerate(dots):
        _plot_dot(axes, dot, y)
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
    steps = next((steps for span, steps in _LOG_TICKS.items() if high / low > span), None)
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
    columns = max(1, min(4, 115 // (max(map(len, labels), default=0) + 8)))
    figure, grid = _grid(chart, 2.6, 0.17 * math.ceil(len(labels) / columns) + 0.1)
    handles = {}
    for axes, (_, lines) in zip(grid, chart.plots, strict=True):
        for line in lines:
            n = labels.index(line.label)
            style = (choices[n % len(choices)] for choices in (_COLOURS, _MARKERS, _DASHES))
            handles[line.label] = _plot_line(axes, line, *style)
        _line_axes(axes, chart, lines)
    names = [_wrapped(label, 90) for label in handles]
    figure.legend(list(handles.values()), names, loc="outside upper left", ncols=columns)
    return figure


def _plot_line(axes: Axes, line: Line, colour: str, marker: str, dash: str) -> Line2D:
    xs, ys = [point.x for point in line.points], [point.y for point in line.points]
    [handle] = axes.plot(xs, ys, color=colour, marker=marker, linestyle=dash, ms=4, linewidth=1)
    for point in line.points:
        if point.interval:
            axes.plot([point.x] * 2, point.interval, color=colour, linewidth=0.7, alpha=0.6)
        if point.mark:
            axes.annotate(point.mark, point[:2], (3, 3), textcoords="offset points", size=6)
    return handle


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
