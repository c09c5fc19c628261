"""The appendix: absolute rates at every worker count, a table for each follow-up stage."""

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.statistics import Ratio
from imread_benchmark.evidence.sweep import sweeps
from imread_benchmark.paper.outputs import output
from imread_benchmark.paper.outputs.output import Output, Record
from imread_benchmark.paper.selection import Selection
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.charts import Dot, DotChart, Line, LineChart, rate_point
from imread_benchmark.report.names import (
    Labels,
    interval_text,
    rate_text,
    ratio_text,
    subject_word,
)
from imread_benchmark.report.tables import Table

_RATES = (
    "Rates are geometric means, with 95% intervals over the blocks. They drift with the machine "
    "far more than ratios do, so compare them within one stage only."
)
_OTHER_FILES = "Rows of different sets were timed on different files, and cannot be compared."


def appendix_output(selection: Selection) -> Output:
    result = Output()
    for panel in selection.panels:
        rows = sweeps(panel.configs)
        result.tables.append(_table(panel, rows, _title(selection, panel)))
        gains = {row[-1].config_id: _gain_ratio(panel, row) for row in rows}
        for config in panel.configs:
            result.records.append(_record(selection, panel, config, gains.get(config.config_id)))
    for protocol_id in selection.protocols:
        panels = selection.of_protocol(protocol_id)
        counts = {config.workers for panel in panels for config in panel.configs}
        kind = "-layout" if panels[0].reads_layouts else ""
        if counts == {None} or (kind and len(counts) == 1):
            result.charts[f"{kind}-rates"] = _rates_chart(selection, panels)
        else:
            result.charts[f"{kind}-sweep"] = _sweep_chart(selection, panels)
    return result


def _title(selection: Selection, panel: Panel) -> str:
    return selection.place(panel) + (f", {panel.stage}-worker follow-up" if panel.stage else "")


def _rates_chart(selection: Selection, panels: list[Panel]) -> DotChart:
    label = Labels.of(config for panel in panels for config in panel.configs)
    plots = [(_title(selection, p), [_dot(p, c, label(c)) for c in p.configs]) for p in panels]
    return DotChart(plots, "images a second", _chart_note(panels, label))


def _sweep_chart(selection: Selection, panels: list[Panel]) -> LineChart:
    label = Labels.of((row[-1] for p in panels for row in sweeps(p.configs)), workers=False)
    plots = [
        (_title(selection, panel), [_line(panel, row, label) for row in sweeps(panel.configs)])
        for panel in panels
    ]
    return LineChart(plots, "DataLoader workers", "images a second", _chart_note(panels, label))


def _chart_note(panels: list[Panel], label: Labels) -> str:
    subject = output.with_settings(panels[0].protocol_id, label.shared)
    return " ".join([f"{subject}.", *_notes(panels)])


def _table(panel: Panel, rows: list[list[Configuration]], title: str) -> Table:
    label = Labels.of((row[-1] for row in rows), workers=False)
    counts = sorted({config.workers for config in panel.configs}, key=lambda count: count or 0)
    header = [subject_word(panel.configs[0])]
    header += ["Images a second" if n is None else plural(n, "worker") for n in counts]
    sizes = {cell.item_count for cell in panel.cells}
    notes, body = _notes([panel]), []
    for row in rows:
        by_count = {config.workers: config for config in row}
        entries = [_parts(panel, by_count[n]) if n in by_count else "not run" for n in counts]
        body.append([label(row[-1]) + _files(panel, row), *entries])
    if panel.stage and len(counts) > 1:
        header.append(f"{counts[-1]} over {counts[0]}")
        body = [[*line, _gain(panel, row)] for line, row in zip(body, rows, strict=True)]
        notes.append("This stage measured the earlier count again, so its ratios are paired.")
    files = [plural(sizes.pop(), "file")] if len(sizes) == 1 else []
    subject = output.with_settings(panel.protocol_id, [*files, *label.shared])
    return Table(f"Images a second in {subject}: {title}.", header, body, notes)


def _parts(panel: Panel, config: Configuration) -> tuple[str, ...]:
    if not (cell := panel.cell(config)):
        return "missing", *output.caveats(panel, 0)
    interval = cell.rate.interval
    spread = f"({' to '.join(map(rate_text, interval))})" if interval else ""
    return rate_text(cell.images_per_second), spread, *output.caveats(panel, len(cell.blocks))


def _gain(panel: Panel, row: list[Configuration]) -> tuple[str, ...]:
    if not (ratio := _gain_ratio(panel, row)):
        return ("",)
    interval = f"({interval_text(ratio)})" if ratio.interval else ""
    return ratio_text(ratio.value), interval, "" if ratio.paired else "[unpaired]"


def _dot(panel: Panel, config: Configuration, name: str) -> Dot:
    label = name + _files(panel, [config])
    cell, text = panel.cell(config), output.dot_text(_parts(panel, config))
    if cell is None:
        return Dot(label, None, None, text)
    return Dot(label, cell.images_per_second, cell.rate.interval, text)


def _line(panel: Panel, row: list[Configuration], label: Labels) -> Line:
    points = [rate_point(config.workers or 0, panel, config) for config in row]
    return Line(label(row[-1]) + _files(panel, row), points)


def _files(panel: Panel, row: list[Configuration]) -> str:
    """Under operational support, what a row was timed on, where the others had other files."""
    cell = next(filter(None, map(panel.cell, row)), None)
    if cell is None or len({cell.support_set_id for cell in panel.cells}) < 2:
        return ""
    return f", {plural(cell.item_count, 'file')} (set {cell.support_set_id[:4]})"


def _notes(panels: list[Panel]) -> list[str]:
    other_files = [_OTHER_FILES] if any(_files(panel, panel.configs) for panel in panels) else []
    return [_RATES, *other_files, *output.method_notes(panels)]


def _gain_ratio(panel: Panel, row: list[Configuration]) -> Ratio | None:
    """In a follow-up stage, the rate with the most workers over that with the fewest."""
    before, after = panel.cell(row[0]), panel.cell(row[-1])
    return after.ratio_to(before) if panel.stage and before and after and row[1:] else None


def _record(
    selection: Selection, panel: Panel, config: Configuration, gain: Ratio | None
) -> Record:
    cell = panel.cell(config)
    values = {
        "images_per_second": cell and cell.images_per_second,
        **output.interval_columns(cell.rate.interval if cell else None),
        "gain_over_earlier_count": gain and gain.value,
        **output.interval_columns(gain.interval if gain else None, "gain_"),
        "support_set_id": cell and cell.support_set_id,
    }
    first = output.place_columns(selection, panel) | {"follow_up_stage": panel.stage or None}
    return first | output.record(selection, panel, config, values, len(cell.blocks) if cell else 0)
