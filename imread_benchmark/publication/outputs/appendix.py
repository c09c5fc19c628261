"""The appendix: absolute rates at every worker count, a table for each follow-up stage."""

from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.analysis.sweep import sweeps
from imread_benchmark.core.text import plural
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.publication.outputs import output
from imread_benchmark.publication.outputs.output import Output
from imread_benchmark.publication.selection import Selection
from imread_benchmark.report.charts import Dot, DotChart, Line, LineChart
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
    made = Output()
    for panel in selection.panels:
        rows = sweeps(panel.configs)
        made.tables.append(_table(panel, rows, _title(selection, panel)))
        gains = {row[-1].config_id: _gain_ratio(panel, row) for row in rows}
        for config in panel.configs:
            made.records.append(_record(selection, panel, config, gains.get(config.config_id)))
    for protocol_id in selection.protocols:
        panels = [panel for panel in selection.panels if panel.protocol_id == protocol_id]
        counts = {config.workers for panel in panels for config in panel.configs}
        kind = "-layout" * panels[0].reads_layouts
        if counts == {None} or (kind and len(counts) == 1):
            made.charts[f"{kind}-rates"] = _rates_chart(selection, panels)
        else:
            made.charts[f"{kind}-sweep"] = _sweep_chart(selection, panels)
    return made


def _title(selection: Selection, panel: Panel) -> str:
    platform, workload = selection.title(panel)
    return f"{workload}, {platform}" + f", {panel.stage}-worker follow-up" * bool(panel.stage)


def _rates_chart(selection: Selection, panels: list[Panel]) -> DotChart:
    label = Labels.of(config for panel in panels for config in panel.configs)
    plots = [(_title(selection, p), [_dot(p, c, label(c)) for c in p.configs]) for p in panels]
    subject = output.with_settings(panels[0].protocol_id, label.shared)
    note = " ".join([f"{subject}.", *_notes(panels)])
    return DotChart(plots, "images a second", note)


def _sweep_chart(selection: Selection, panels: list[Panel]) -> LineChart:
    label = Labels.of((row[-1] for p in panels for row in sweeps(p.configs)), workers=False)
    plots = [
        (_title(selection, panel), [_line(panel, row, label) for row in sweeps(panel.configs)])
        for panel in panels
    ]
    subject = output.with_settings(panels[0].protocol_id, label.shared)
    note = " ".join([f"{subject}.", *_notes(panels)])
    return LineChart(plots, "DataLoader workers", "images a second", note)


def _table(panel: Panel, rows: list[list[Configuration]], title: str) -> Table:
    label = Labels.of((row[-1] for row in rows), workers=False)
    counts = list(
        dict.fromkeys(c.workers for c in sorted(panel.configs, key=lambda c: c.workers or 0))
    )
    header = [subject_word(panel.configs[0])]
    header += ["Images a second" if n is None else plural(n, "worker") for n in counts]
    sizes = {cell.item_count for cell in panel.cells}
    has_gain, body = bool(panel.stage and counts[1:]), []
    for row in rows:
        by_count = {config.workers: config for config in row}
        name = label(row[-1]) + _files(panel, row)
        entries = [_parts(panel, by_count[n]) if n in by_count else "not run" for n in counts]
        body.append([name, *entries, *[_gain(panel, row)] * has_gain])
    notes = _notes([panel])
    if has_gain:
        header.append(f"{counts[-1]} over {counts[0]}")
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
    return ratio_text(ratio.value), interval, "[unpaired]" * (not ratio.paired)


def _dot(panel: Panel, config: Configuration, name: str) -> Dot:
    label = name + _files(panel, [config])
    cell, text = panel.cell(config), " ".join(p for p in _parts(panel, config) if p[:1] != "(")
    if cell is None:
        return Dot(label, None, None, text)
    return Dot(label, cell.images_per_second, cell.rate.interval, text)


def _line(panel: Panel, row: list[Configuration], label: Labels) -> Line:
    points = [output.rate_point(config.workers or 0, panel, config) for config in row]
    return Line(label(row[-1]) + _files(panel, row), points)


def _files(panel: Panel, row: list[Configuration]) -> str:
    """Under operational support, what a row was timed on, where the others had other files."""
    own = next(filter(None, map(panel.cell, row)), None)
    if own is None or len({cell.support_set_id for cell in panel.cells}) < 2:
        return ""
    return f", {plural(own.item_count, 'file')} (set {own.support_set_id[:4]})"


def _notes(panels: list[Panel]) -> list[str]:
    unlike = any(_files(panel, panel.configs) for panel in panels)
    return [_RATES, *[_OTHER_FILES] * unlike, *output.method_notes(panels)]


def _gain_ratio(panel: Panel, row: list[Configuration]) -> Ratio | None:
    return panel.ratio(row[-1], row[0]) if panel.stage else None


def _record(
    selection: Selection, panel: Panel, config: Configuration, gain: Ratio | None
) -> output.Record:
    cell = panel.cell(config)
    low, high = (cell and cell.rate.interval) or (None, None)
    return {
        **output.place_columns(selection, panel),
        "follow_up_stage": panel.stage or None,
        **output.config_columns(config),
        "images_per_second": cell and cell.images_per_second,
        "low": low,
        "high": high,
        "gain_over_earlier_count": gain and gain.value,
        "gain_low": gain and gain.interval and gain.interval[0],
        "gain_high": gain and gain.interval and gain.interval[1],
        "support_set_id": cell and cell.support_set_id,
        "files": cell and cell.item_count,
        "blocks": len(cell.blocks) if cell else 0,
        "planned_blocks": panel.record.repetitions,
        "lengthened": panel.lengthened,
    }
