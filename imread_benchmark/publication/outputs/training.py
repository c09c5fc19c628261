"""The pipelines' table and figure: each one's share of the ceiling, `td` and compute time."""

from dataclasses import replace

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.training import PipelineResult, worst_psnr
from imread_benchmark.publication.outputs import output
from imread_benchmark.publication.outputs.output import Output
from imread_benchmark.publication.selection import Selection
from imread_benchmark.report.charts import Dot, DotChart
from imread_benchmark.report.names import Labels, ratio_text, row_name
from imread_benchmark.report.training import training_tables


def training_output(selection: Selection) -> Output:
    made, plots = Output(), []
    panels = [panel for panel in selection.panels if panel.trains and panel.cells]
    if not panels:
        fix = "select train-step runs, or leave training out of the outputs"
        raise selection.spec.error("outputs", "the selection has no run of a training step", fix)
    for panel in panels:
        rows = sorted(panel.rows, key=lambda row: -row.cell.images_per_second)
        place = ", ".join(reversed(selection.title(panel))) + " [lengthened]" * panel.lengthened
        notes, label = output.method_notes([panel]), Labels.of(panel.configs)
        made.tables += [
            replace(table, caption=f"{place}. {table.caption}", notes=[*table.notes, *notes])
            for table in training_tables(rows)
        ]
        made.records += [_record(selection, panel, row) for row in rows]
        plots.append((place, [_dot(row, label) for row in rows]))
    shared = Labels.of(config for panel in panels for config in panel.configs).shared
    steps = dict.fromkeys(c.step.words[0] for p in panels for c in p.configs if c.step)
    subject = ", ".join(dict.fromkeys([*steps, *shared]))
    margin = selection.spec.file.practical_margin_percent
    note = " ".join([f"{subject}. Bars are 95% intervals.", *output.method_notes(panels)])
    made.charts[""] = DotChart(plots, "speed relative to the ceiling", note, margin)
    return made


def _dot(row: Row, label: Labels) -> Dot:
    name, *marks = row_name(row, label)
    value = row.ratio.value if row.ratio else 1 if row.is_baseline else None
    text = " ".join(filter(None, [ratio_text(value) if value else "no ceiling", *marks]))
    return Dot(name, value, row.ratio.interval if row.ratio else None, text)


def _record(selection: Selection, panel: Panel, row: Row) -> output.Record:
    own, config = PipelineResult(row.cell, row.baseline), row.cell.config
    low, high = own.td_share.interval or (None, None)
    return {
        **output.place_columns(selection, panel),
        **output.config_columns(config),
        "model": config.model.model if config.model else "simulated",
        "device": config.accelerator or (config.model and config.model.device),
        "images_per_second": row.cell.images_per_second,
        **output.ratio_record(row.ratio, selection.spec.file.practical_margin_percent),
        "td_share": own.td_share.value,
        "td_share_low": low,
        "td_share_high": high,
        "td_seconds": own.td_seconds,
        "compute_seconds": own.compute_seconds,
        "psnr_db": worst_psnr(row.cell),
        "files": row.cell.item_count,
        "blocks": output.blocks_of(row.cell, row.baseline or row.cell),
        "planned_blocks": row.planned_blocks,
        "lengthened": panel.lengthened,
    }
