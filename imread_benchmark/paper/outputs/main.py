"""The main table: ratios to a baseline at one worker count, by platform and workload."""

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.campaign import rebuilt
from imread_benchmark.evidence.cells import Row, find_baselines
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.panels import Panel, config_order
from imread_benchmark.evidence.sweep import FIRST_TOP
from imread_benchmark.paper.outputs import output
from imread_benchmark.paper.outputs.output import Output, Record
from imread_benchmark.paper.selection import Selection
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.charts import DotChart, ratio_dot
from imread_benchmark.report.names import Labels, decoder_text, subject_word
from imread_benchmark.report.tables import Table

_COLUMNS = 8
_NO_CAUSE = "Workloads may differ in several ways at once; this table does not say which matters."


def main_output(selection: Selection) -> Output:
    result = Output()
    for protocol_id in selection.protocols:
        suffix = f"-{protocol_id}" if len(selection.protocols) > 1 else ""
        _add(result, selection, _columns(selection, protocol_id), suffix)
    return result


def _columns(selection: Selection, protocol_id: str) -> list[Panel]:
    """For each platform and workload, the earliest stage that has the worker count."""
    places = group_by(selection.of_protocol(protocol_id), selection.title)
    counts = [{c.workers for c in panels[0].configs} for panels in places.values()]
    if counts[0] == {None}:
        return [panels[0] for panels in places.values()]
    common = sorted(count or 0 for count in set.intersection(*counts))
    workers = selection.spec.file.workers
    if workers is None and not common:
        fix = "set workers, or filter on one platform and workload"
        raise selection.spec.error("workers", "the columns have no worker count in common", fix)
    if workers is None:
        workers = FIRST_TOP if FIRST_TOP in common else common[-1]
    columns = []
    for (platform, workload), panels in places.items():
        narrowed = [panel.narrowed(lambda config: config.workers == workers) for panel in panels]
        if not (having := [panel for panel in narrowed if panel.configs]):
            has = sorted({config.workers or 0 for panel in panels for config in panel.configs})
            message = f"{workload} on {platform} has no run with {plural(workers, 'worker')}"
            fix = f"set workers to one of {', '.join(map(str, has))}, or filter that column out"
            raise selection.spec.error("workers", message, fix)
        earliest = [panel for panel in having if panel.stage == having[0].stage]
        selection.check_alike(f"one cell ({workload} on {platform})", earliest, ["campaign_id"])
        columns.append(having[0])
    return columns


def _add(result: Output, selection: Selection, panels: list[Panel], suffix: str) -> None:
    configs, margin = _row_configs(selection, panels), selection.margin
    label, baseline = Labels.of(configs), decoder_text(configs[0])
    if panels[0].reads_layouts:
        baseline = f"the plain files with {baseline}"
    columns, plots = [], []
    for panel in panels:
        rows = selection.rows(panel)
        column = {config.choice: rows.get(config.config_id) for config in panel.configs}
        entries = {choice: _entry(panel, row, margin) for choice, row in column.items()}
        dots = [
            ratio_dot(column[c.choice], label(c), output.dot_text(entries[c.choice]))
            for c in configs
            if c.choice in column
        ]
        columns.append(
            [selection.title(panel), *(entries.get(c.choice, "not run") for c in configs)]
        )
        plots.append((selection.place(panel), dots))
        result.records += [_record(selection, panel, c, column[c.choice]) for c in panel.configs]
    subject = output.with_settings(panels[0].protocol_id, label.shared)
    notes = [*output.method_notes(panels), *_column_notes(panels)]
    caption = f"Speed relative to {baseline} in {subject}, with 95% intervals."
    names = [subject_word(configs[0]), *map(label, configs)]
    for start in range(0, len(columns), _COLUMNS):
        header, *body = zip(names, *columns[start : start + _COLUMNS], strict=True)
        result.tables.append(Table(caption, header, body, [output.verdict_note(margin), *notes]))
    note = " ".join([f"{subject}. Bars are 95% intervals; the band is ±{margin:g}%.", *notes])
    result.charts[suffix] = DotChart(plots, f"speed relative to {baseline}", note, margin)


def _row_configs(selection: Selection, panels: list[Panel]) -> list[Configuration]:
    """One for each row of the table, the baselines first."""
    baselines: list[Configuration] = []
    for panel in panels:
        selection.check_baseline(panel)
        baselines += find_baselines(panel.configs, selection.baseline_decoder(panel)).values()
    configs = sorted((config for panel in panels for config in panel.configs), key=config_order)
    ordered = [*sorted(baselines, key=config_order), *configs]
    return list({config.choice: config for config in ordered}.values())


def _entry(panel: Panel, row: Row | None, margin: float) -> tuple[str, ...]:
    if row is None or row.baseline is None:
        return "baseline missing" if row else "missing", *output.caveats(panel, 0)
    marks = output.caveats(panel, output.ratio_blocks(row), row.ratio)
    if row.ratio:
        return *output.ratio_parts(row.ratio, margin), *marks
    return ("1.00", "baseline", *marks) if row.is_baseline else ("other files: no ratio", *marks)


def _column_notes(panels: list[Panel]) -> list[str]:
    """Each cell is sound, but a reader will compare across a row."""
    facts: dict[str, set[str]] = {
        "software environments": {panel.record.environment_id for panel in panels},
        "versions of the measuring code": {panel.record.runner_id for panel in panels},
        "schedules": {panel.record.measurement.schedule for panel in panels},
    }
    differing = [name for name, values in facts.items() if len(values) > 1]
    if len(facts["software environments"]) == 1:
        differing += [f"builds of {name}" for name in rebuilt(panel.record for panel in panels)]
    notes = [_NO_CAUSE] if len({panel.workload_id for panel in panels}) > 1 else []
    if differing:
        notes.append(f"The columns have different {' and '.join(differing)}.")
    measured = (panel for panel in panels if panel.cells)
    for workload, group in group_by(measured, lambda panel: panel.workload_id).items():
        sizes = {p.cells[0].support_set_id: f"{p.cells[0].item_count:,}" for p in group}
        if len(sizes) > 1:
            notes.append(
                f"The columns of {workload} were timed on different sets of files "
                f"({', '.join(sizes.values())})."
            )
    return notes


def _record(selection: Selection, panel: Panel, config: Configuration, row: Row | None) -> Record:
    values = output.ratio_record(row.ratio if row else None, selection.margin)
    if row and row.is_baseline:
        values |= {"ratio": 1.0, "verdict": "baseline"}
    return output.record(selection, panel, config, values, output.ratio_blocks(row))
