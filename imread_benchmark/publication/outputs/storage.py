"""The layouts' table: a loop's time and its share of the plain files', `td`, size, conversion."""

from dataclasses import replace

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.panels import Panel
from imread_benchmark.analysis.storage import LayoutFigures, load_projection, percent_of_files
from imread_benchmark.publication.outputs import output
from imread_benchmark.publication.outputs.output import Output
from imread_benchmark.publication.selection import Selection
from imread_benchmark.report.storage import storage_tables


def storage_output(selection: Selection) -> Output:
    made = Output()
    for panel in selection.panels:
        if panel.trains or not (panel.reads_layouts and panel.cells):
            continue
        rows = [
            Row(cell, panel.cell(selection.baseline(panel, cell.config)), panel.record.repetitions)
            for cell in panel.cells
        ]
        projection = load_projection(selection.evidence.root, panel.record.dataset)
        place = ", ".join(reversed(selection.title(panel))) + " [lengthened]" * panel.lengthened
        tables = [
            replace(t, caption=f"{place}. {t.caption}") for t in storage_tables(rows, projection)
        ]
        tables[0] = replace(tables[0], notes=[*tables[0].notes, *output.method_notes([panel])])
        made.tables += tables
        made.records += [_record(selection, panel, row, projection) for row in rows]
    if not made.records:
        fix = "select storage-supply runs, or leave storage out of the outputs"
        raise selection.spec.error("outputs", "the selection has no run that reads a layout", fix)
    return made


def _record(
    selection: Selection, panel: Panel, row: Row, projection: float | None
) -> output.Record:
    figures, config = LayoutFigures(row.cell, projection), row.cell.config
    percent, interval = percent_of_files(row) or (None, None)
    low, high = interval or (None, None)
    waits = figures.waits
    return {
        **output.place_columns(selection, panel),
        **output.config_columns(config),
        "layout": figures.source.layout,
        "cache": figures.source.cache,
        "medium": config.medium,
        "loop_seconds": figures.loop_mean,
        "loop_standard_deviation": figures.loop_deviation,
        "percent_of_files": percent,
        "low": low,
        "high": high,
        **{f"td_{key}_seconds": waits and getattr(waits, key) for key in ("mean", "median", "p95")},
        "read_bytes_per_sample": figures.read_bytes_per_sample,
        "bytes_on_disk": figures.bytes_on_disk,
        "conversion_seconds": figures.conversion_seconds,
        "projected_bytes_on_disk": figures.projected_bytes,
        "projected_conversion_seconds": figures.projected_conversion_seconds,
        "files": row.cell.item_count,
        "blocks": output.blocks_of(row.cell, row.baseline or row.cell),
        "planned_blocks": row.planned_blocks,
        "lengthened": panel.lengthened,
    }
