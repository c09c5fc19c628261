"""The layouts' table: a loop's time and its share of the plain files', `td`, size, conversion."""

from dataclasses import replace

from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.storage import LayoutFigures, load_projection, percent_of_files
from imread_benchmark.paper.outputs import output
from imread_benchmark.paper.outputs.output import Output, Record
from imread_benchmark.paper.selection import Selection
from imread_benchmark.report.storage import storage_tables


def storage_output(selection: Selection) -> Output:
    result = Output()
    for panel in selection.panels:
        if panel.trains or not (panel.reads_layouts and panel.cells):
            continue
        selection.check_baseline(panel)
        rows = list(selection.rows(panel).values())
        projection = load_projection(selection.evidence.root, panel.record.dataset)
        place = output.marked_place(selection, panel)
        tables = [
            replace(t, caption=f"{place}. {t.caption}") for t in storage_tables(rows, projection)
        ]
        tables[0] = replace(tables[0], notes=[*tables[0].notes, *output.method_notes([panel])])
        result.tables += tables
        result.records += [_record(selection, panel, row, projection) for row in rows]
    if not result.records:
        fix = "select storage-supply runs, or leave storage out of the outputs"
        raise selection.spec.error("outputs", "the selection has no run that reads a layout", fix)
    return result


def _record(selection: Selection, panel: Panel, row: Row, projection: float | None) -> Record:
    figures, config = LayoutFigures(row.cell, projection), row.cell.config
    percent, interval = percent_of_files(row) or (None, None)
    waits = figures.waits
    values = {
        "layout": figures.source.layout,
        "cache": figures.source.cache,
        "medium": config.medium,
        "loop_seconds": figures.loop_mean,
        "loop_standard_deviation": figures.loop_deviation,
        "percent_of_files": percent,
        **output.interval_columns(interval),
        **{f"td_{key}_seconds": waits and getattr(waits, key) for key in ("mean", "median", "p95")},
        "read_bytes_per_sample": figures.read_bytes_per_sample,
        "bytes_on_disk": figures.bytes_on_disk,
        "conversion_seconds": figures.conversion_seconds,
        "projected_bytes_on_disk": figures.projected_bytes,
        "projected_conversion_seconds": figures.projected_conversion_seconds,
    }
    blocks = row.cell.compared_blocks(row.baseline or row.cell)
    return output.record(selection, panel, config, values, blocks)
