"""The ablation's contrasts: the only output that may speak of a cause."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from imread_benchmark.datasets.variant import DESIGN, Variant
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.panels import Panel, config_order
from imread_benchmark.evidence.reader import load_workload
from imread_benchmark.evidence.statistics import Ratio, unpaired_ratio
from imread_benchmark.paper.outputs import output
from imread_benchmark.paper.outputs.output import Output, Record
from imread_benchmark.paper.selection import Selection
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.charts import Line, LineChart, Point, rate_point
from imread_benchmark.report.names import Labels
from imread_benchmark.report.tables import Entry, Table

_ALIKE = ("dataset.package_id", "environment.environment_id", "runner.runner_id")
_CAUSE = (
    "Every workload holds the same sources, encoded alike but for the stated factor. So that "
    "factor causes the change, for these sources and this encoder"
)
_HOSTS = (
    "The workloads ran on different hosts, whose differences count as the factor's here, and are "
    "not in the intervals (Welch's t). To claim more, run them all on one host."
)
# "Slower" would read as slower than the baseline, which a decoder that loses ground need not be.
_GROUND = {"faster": "gains ground", "slower": "loses ground"}
_MEASURES = {
    "rate": (
        "the rate",
        ", provided that the machine held steady: the workloads ran one after another, and the "
        "intervals (Welch's t, unpaired) leave out any drift between them.",
    ),
    "advantage": (
        "the speed relative to {}",
        ". Drift that slows both decoders alike cancels here. The intervals are Welch's t on the "
        "blocks' log ratios.",
    ),
}


@dataclass(frozen=True)
class _Factor:
    name: str
    level: Callable[[Variant], str]
    fixed: Callable[[Variant], str]
    order: Callable[[Variant], tuple[int, ...]]


def _size(variant: Variant) -> str:
    return f"long edge {variant.long_edge}" if variant.long_edge else "native size"


def _quality(variant: Variant) -> str:
    return f"quality {variant.quality}"


_FACTORS = (
    _Factor("quality", _quality, _size, lambda variant: (variant.quality,)),
    _Factor("resolution", _size, _quality, lambda variant: variant.order),
)


def ablation_output(selection: Selection) -> Output:
    result, plots = Output(), []
    if any(panel.reads_layouts for panel in selection.panels):
        message = "the ablation compares decoders, and the selection has runs of layouts"
        raise selection.spec.error("outputs", message, "filter on config.protocol_id")
    for grid in _grids(selection):
        for factor in _FACTORS:
            for measure in _MEASURES:
                _contrast(result, selection, grid, factor, measure)
        plots += _plots(selection, grid)
    if not result.records:
        message = "ablation: no two selected workloads differ in one factor alone"
        raise selection.spec.error("outputs", message, "select more workloads of the package")
    notes = output.method_notes(selection.first_stages())
    note = " ".join(["Geometric means, with 95% intervals. Each plot has its own scale.", *notes])
    result.charts[""] = LineChart(plots, "JPEG quality", "images a second", note)
    return result


def _grids(selection: Selection) -> Iterator[dict[Variant, Panel]]:
    """One for each platform and protocol, from the smallest size and the lowest quality up."""
    grids: dict[tuple[str, str], dict[Variant, Panel]] = {}
    for panel in selection.first_stages():
        place = (selection.title(panel)[0], panel.protocol_id)
        grids.setdefault(place, {})[_variant(selection, panel)] = panel
    for (platform, _), grid in grids.items():
        where = f"the ablation on {platform}"
        selection.check_alike(where, grid.values(), (*_ALIKE, "measurement.schedule", "start"))
        if len({panel.record.measurement for panel in grid.values()}) > 1:
            message = f"unlike evidence in {where}: its plans differ under measurement"
            raise selection.spec.error("outputs", message, "make every plan from one template")
        yield dict(sorted(grid.items(), key=lambda pair: pair[0].order))


def _variant(selection: Selection, panel: Panel) -> Variant:
    """The package's own provenance decides. Any workload could be named like a controlled one."""
    known = load_workload(selection.evidence.root, panel.record.dataset)
    variant = Variant.parse(panel.workload_id)
    if not (known and variant and known.package.provenance.get("design") == DESIGN):
        cause = "is not of a controlled package" if known else "has no record of its package here"
        message = f"ablation is refused: {panel.workload_id} {cause}, so no cause may be claimed"
        fix = "select only campaigns on a package from `dataset controlled-package`"
        raise selection.spec.error("outputs", message, fix)
    whole = known.package.workloads[panel.workload_id].item_count
    if short := [cell for cell in panel.cells if cell.item_count < whole]:
        message = (
            f"ablation is refused: {short[0].config.decoder} was timed on {short[0].item_count} of "
            f"the {whole} files of {panel.workload_id}, so the sources are not the same throughout"
        )
        raise selection.spec.error("outputs", message, "plan only decoders that read every file")
    return variant


def _configs(grid: dict[Variant, Panel]) -> list[Configuration]:
    unique = {config.config_id: config for panel in grid.values() for config in panel.configs}
    return sorted(unique.values(), key=config_order)


def _contrast(
    result: Output, selection: Selection, grid: dict[Variant, Panel], factor: _Factor, measure: str
) -> None:
    words, proviso = _MEASURES[measure]
    spec, configs, first = selection.spec, _configs(grid), next(iter(grid.values()))
    label = Labels.of(configs)
    by_level = {(factor.fixed(v), factor.level(v)): panel for v, panel in grid.items()}
    reference, *levels = dict.fromkeys(map(factor.level, sorted(grid, key=factor.order)))
    rows: list[list[Entry]] = []
    for config in configs:
        if measure == "advantage" and (config.decoder, config.threads) == spec.baseline:
            continue
        for fixed in dict.fromkeys(map(factor.fixed, grid)):
            entries: list[Entry] = []
            for level in levels:
                panels = [by_level.get((fixed, side)) for side in (level, reference)]
                planned = [panel for panel in panels if panel and config in panel.configs]
                if planned[1:]:
                    entry, record = _estimate(selection, config, planned, measure)
                    result.records.append({"factor": factor.name, "measure": measure, **record})
                entries.append(entry if planned[1:] else "not run")
            if any(entry != "not run" for entry in entries):
                rows.append([label(config), fixed, *entries])
    if rows:
        subject = output.with_settings(first.protocol_id, label.shared)
        one_host = len(_hosts(grid.values())) < 2
        caption = (
            f"The {'effect of' if one_host else 'change with'} {factor.name} "
            f"{'on' if one_host else 'in'} {words.format(spec.file.baseline)}, as a ratio to "
            f"{reference}, in {subject}: {selection.title(first)[0]}."
        )
        notes = [_CAUSE + proviso if one_host else _HOSTS]
        verdicts = "Gains or loses ground" if measure == "advantage" else "Faster or slower"
        notes += [output.verdict_note(selection.margin, verdicts)]
        notes += output.method_notes(list(grid.values()))
        result.tables.append(
            Table(caption, ["Decoder", "At", *levels], rows, notes, text_columns=2)
        )


def _estimate(
    selection: Selection, config: Configuration, panels: list[Panel], measure: str
) -> tuple[Entry, Record]:
    """`panels` are the changed workload's and the reference's."""
    for panel in panels:
        selection.check_baseline(panel)
    margin, rows = selection.margin, [selection.rows(p).get(config.config_id) for p in panels]
    if measure == "rate":
        blocks = [len(row.cell.blocks) if row else 0 for row in rows]
    else:
        blocks = [output.ratio_blocks(row) for row in rows]
    ratio = _change(rows[0], rows[1], measure) if rows[0] and rows[1] else None
    lack = "blocks split across hosts" if all(blocks) else "missing"
    marks = [mark for pair in zip(panels, blocks, strict=True) for mark in output.caveats(*pair)]
    if len(_hosts(panels)) > 1:
        marks.append("[other host]")
    record = {
        **output.place_columns(selection, panels[0]),
        "reference_workload": panels[1].workload_id,
        **output.config_columns(config),
        **output.ratio_record(ratio, margin),
        "blocks": blocks[0],
        "reference_blocks": blocks[1],
        "planned_blocks": panels[0].record.repetitions,
        "lengthened": any(panel.lengthened for panel in panels),
        "one_host": len(_hosts(panels)) < 2,
    }
    parts = output.ratio_parts(ratio, margin) if ratio else (lack,)
    words = _GROUND if measure == "advantage" else {}
    return (*(words.get(part, part) for part in parts), *dict.fromkeys(marks)), record


def _change(row: Row, reference: Row, measure: str) -> Ratio | None:
    """Each workload is a campaign of its own, so no block pairs the two."""
    if measure == "rate":
        return row.cell.unpaired_ratio_to(reference.cell)
    ratios, references = list(row.block_ratios.values()), list(reference.block_ratios.values())
    return unpaired_ratio(ratios, references) if ratios and references else None


def _hosts(panels: Iterable[Panel]) -> set[str]:
    return {host for panel in panels for host in panel.hosts}


def _plots(selection: Selection, grid: dict[Variant, Panel]) -> list[tuple[str, list[Line]]]:
    first, label = next(iter(grid.values())), Labels.of(_configs(grid))
    plots: dict[str, dict[str, list[Point]]] = {}
    for variant, panel in grid.items():
        lines = plots.setdefault(_size(variant), {})
        for config in panel.configs:
            point = rate_point(variant.quality, panel, config)
            lines.setdefault(label(config), []).append(point)
    subject = output.with_settings(first.protocol_id, label.shared)
    return [
        (f"{size}: {subject}, {selection.title(first)[0]}", [Line(*pair) for pair in lines.items()])
        for size, lines in plots.items()
    ]
