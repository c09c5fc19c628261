"""The main table: ratios to a baseline at one worker count, by platform and workload."""

from dataclasses import dataclass

from imread_benchmark.analysis.panels import Panel, config_order
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.analysis.sweep import FIRST_TOP
from imread_benchmark.artifacts.campaign import rebuilt
from imread_benchmark.core.text import plural
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.publication.outputs import output
from imread_benchmark.publication.outputs.output import Output
from imread_benchmark.publication.selection import Selection
from imread_benchmark.report.charts import Dot, DotChart
from imread_benchmark.report.names import Labels, decoder_text, subject_word
from imread_benchmark.report.tables import Entry, Table

_COLUMNS = 8
_NO_CAUSE = "Workloads may differ in several ways at once; this table does not say which matters."


@dataclass(frozen=True)
class _Entry:
    """One configuration in one column."""

    panel: Panel
    config: Configuration
    is_baseline: bool
    ratio: Ratio | None
    blocks: int

    def parts(self, margin: float) -> tuple[str, ...]:
        said: tuple[str, ...]
        if self.ratio:
            said = (*output.ratio_parts(self.ratio, margin), "[unpaired]" * (not self.ratio.paired))
        elif not self.blocks:
            said = ("missing" if not self.panel.cell(self.config) else "baseline missing",)
        else:
            said = ("1.00", "baseline") if self.is_baseline else ("other files: no ratio",)
        return (*filter(None, said), *output.caveats(self.panel, self.blocks))

    def dot(self, label: str, margin: float) -> Dot:
        text = " ".join(part for part in self.parts(margin) if not part.startswith("("))
        if self.ratio:
            return Dot(label, self.ratio.value, self.ratio.interval, text)
        return Dot(label, 1 if self.is_baseline and self.blocks else None, None, text)


def main_output(selection: Selection) -> Output:
    made = Output()
    for protocol_id in selection.protocols:
        columns = [_entries(selection, panel) for panel in _columns(selection, protocol_id)]
        _add(made, selection, columns, f"-{protocol_id}" * (len(selection.protocols) > 1))
    return made


def _columns(selection: Selection, protocol_id: str) -> list[Panel]:
    """For each platform and workload, the earliest stage that has the worker count."""
    places: dict[tuple[str, str], list[Panel]] = {}
    for panel in selection.panels:
        if panel.protocol_id == protocol_id:
            places.setdefault(selection.title(panel), []).append(panel)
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
        selection.unlike(f"one cell ({workload} on {platform})", earliest, ["campaign_id"])
        columns.append(having[0])
    return columns


def _entries(selection: Selection, panel: Panel) -> dict[str, _Entry]:
    entries = {}
    for config in panel.configs:
        baseline = selection.baseline(panel, config)
        blocks = output.blocks_of(panel.cell(config), panel.cell(baseline))
        ratio = panel.ratio(config, baseline)
        entries[config.choice] = _Entry(panel, config, baseline is config, ratio, blocks)
    return entries


def _add(made: Output, selection: Selection, columns: list[dict[str, _Entry]], suffix: str) -> None:
    margin = selection.spec.file.practical_margin_percent
    entries = [entry for column in columns for entry in column.values()]
    ordered = sorted(entries, key=lambda entry: (not entry.is_baseline, config_order(entry.config)))
    rows = {entry.config.choice: entry.config for entry in ordered}
    panels = [next(iter(column.values())).panel for column in columns]
    label, baseline = Labels.of(rows.values()), decoder_text(ordered[0].config)
    baseline = f"the plain files with {baseline}" if panels[0].reads_layouts else baseline
    subject = output.with_settings(panels[0].protocol_id, label.shared)
    notes = [output.verdict_note(margin), *output.method_notes(panels)]
    notes += [_NO_CAUSE] * (len({panel.workload_id for panel in panels}) > 1)
    notes += _unlike_columns(panels)
    for chunk in output.chunks(list(zip(panels, columns, strict=True)), _COLUMNS):
        body: list[list[Entry]] = [
            [label(config), *(c[key].parts(margin) if key in c else "not run" for _, c in chunk)]
            for key, config in rows.items()
        ]
        header: list[Entry] = [subject_word(ordered[0].config)]
        header += [selection.title(panel) for panel, _ in chunk]
        caption = f"Speed relative to {baseline} in {subject}, with 95% intervals."
        made.tables.append(Table(caption, header, body, notes))
    made.records += [_record(selection, entry) for entry in entries]
    plots = [
        (
            ", ".join(reversed(selection.title(panel))),
            [
                column[key].dot(label(config), margin)
                for key, config in rows.items()
                if key in column
            ],
        )
        for panel, column in zip(panels, columns, strict=True)
    ]
    note = f"{subject}. Bars are 95% intervals; the band is ±{margin:g}%. " + " ".join(notes[1:])
    made.charts[suffix] = DotChart(plots, f"speed relative to {baseline}", note, margin)


def _unlike_columns(panels: list[Panel]) -> list[str]:
    """Each cell is sound, but a reader will compare across a row."""
    facts: dict[str, set[str]] = {
        "software environments": {panel.record.environment_id for panel in panels},
        "versions of the measuring code": {panel.record.runner_id for panel in panels},
        "schedules": {panel.record.measurement.schedule for panel in panels},
    }
    differing = [name for name, values in facts.items() if len(values) > 1]
    if len(facts["software environments"]) == 1:
        differing += [f"builds of {name}" for name in rebuilt(panel.record for panel in panels)]
    notes = [f"The columns have different {' and '.join(differing)}."] * bool(differing)
    sets: dict[str, dict[str, int]] = {}
    for panel in panels:
        for cell in panel.cells[:1]:
            sets.setdefault(panel.workload_id, {})[cell.support_set_id] = cell.item_count
    return notes + [
        f"The columns of {name} were timed on different sets of files "
        f"({', '.join(f'{count:,}' for count in own.values())})."
        for name, own in sets.items()
        if len(own) > 1
    ]


def _record(selection: Selection, entry: _Entry) -> output.Record:
    margin = selection.spec.file.practical_margin_percent
    baseline = {"ratio": 1.0, "verdict": "baseline"} if entry.is_baseline and entry.blocks else {}
    return {
        **output.place_columns(selection, entry.panel),
        **output.config_columns(entry.config),
        **output.ratio_record(entry.ratio, margin) | baseline,
        "files": cell.item_count if (cell := entry.panel.cell(entry.config)) else None,
        "blocks": entry.blocks,
        "planned_blocks": entry.panel.record.repetitions,
        "lengthened": entry.panel.lengthened,
    }
