"""The pipelines' table and figure: each one's share of the ceiling, `td` and compute time."""

from dataclasses import replace

from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.training import PipelineResult, worst_psnr
from imread_benchmark.paper.outputs import output
from imread_benchmark.paper.outputs.output import Output, Record
from imread_benchmark.paper.selection import Selection
from imread_benchmark.report.charts import Dot, DotChart, ratio_dot
from imread_benchmark.report.names import Labels, ratio_text, row_name
from imread_benchmark.report.training import training_tables


def training_output(selection: Selection) -> Output:
    result, plots = Output(), []
    panels = [panel for panel in selection.panels if panel.trains and panel.cells]
    if not panels:
        fix = "select train-step runs, or leave training out of the outputs"
        raise selection.spec.error("outputs", "the selection has no run of a training step", fix)
    for panel in panels:
        rows = sorted(panel.rows, key=lambda row: -row.cell.images_per_second)
        place = output.marked_place(selection, panel)
        notes, label = output.method_notes([panel]), Labels.of(panel.configs)
        result.tables += [
            replace(table, caption=f"{place}. {table.caption}", notes=[*table.notes, *notes])
            for table in training_tables(rows)
        ]
        result.records += [_record(selection, panel, row) for row in rows]
        plots.append((place, [_dot(row, label) for row in rows]))
    shared = Labels.of(config for panel in panels for config in panel.configs).shared
    steps = dict.fromkeys(c.step.words[0] for p in panels for c in p.configs if c.step)
    subject = ", ".join(dict.fromkeys([*steps, *shared]))
    note = " ".join([f"{subject}. Bars are 95% intervals.", *output.method_notes(panels)])
    result.charts[""] = DotChart(plots, "speed relative to the ceiling", note, selection.margin)
    return result


def _dot(row: Row, label: Labels) -> Dot:
    name, *marks = row_name(row, label)
    dot = ratio_dot(row, name)
    text = ratio_text(dot.value) if dot.value else "no ceiling"
    return dot._replace(text=" ".join(filter(None, [text, *marks])))


def _record(selection: Selection, panel: Panel, row: Row) -> Record:
    pipeline, config = PipelineResult(row.cell, row.baseline), row.cell.config
    values = {
        "model": config.model.model if config.model else "simulated",
        "device": config.accelerator or (config.model and config.model.device),
        "images_per_second": row.cell.images_per_second,
        **output.ratio_record(row.ratio, selection.margin),
        "td_share": pipeline.td_share.value,
        **output.interval_columns(pipeline.td_share.interval, "td_share_"),
        "td_seconds": pipeline.td_seconds,
        "compute_seconds": pipeline.compute_seconds,
        "psnr_db": worst_psnr(row.cell),
    }
    blocks = row.cell.compared_blocks(row.baseline or row.cell)
    return output.record(selection, panel, config, values, blocks)
