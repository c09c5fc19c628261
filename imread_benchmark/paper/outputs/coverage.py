"""Coverage: what each decoder could not read, as the campaigns' audits found it."""

from collections import Counter

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.reader import load_workload
from imread_benchmark.evidence.support_set import Exclusion
from imread_benchmark.paper.outputs import output
from imread_benchmark.paper.outputs.output import Output
from imread_benchmark.paper.selection import Selection
from imread_benchmark.report.charts import Dot, DotChart
from imread_benchmark.report.tables import Entry, Table

_KINDS = {"refused": "Refused", "wrong-pixels": "Wrong pixels", "crashed": "Crashed or hung"}
_LISTED = 200
_NOTE = (
    "Pillow is the reference for pixels, so a file that it refuses is timed for no decoder. A file "
    "over the pixel limit is shown to none."
)


def coverage_output(selection: Selection) -> Output:
    places = group_by(selection.first_stages() or selection.panels, selection.title)
    result, plots = Output(), []
    for (platform, workload), panels in places.items():
        fields = ("dataset.package_id", "environment.environment_id")
        selection.check_alike(f"the coverage of {workload} on {platform}", panels, fields)
        title, found = f"{workload}, {platform}", _exclusions(panels)
        known = load_workload(selection.evidence.root, panels[0].record.dataset)
        total = known.makeup.file_count if known else None
        counts = Counter[tuple[str | None, str]]((e.decoder, e.kind) for e in found)
        rows: list[list[Entry]] = []
        dots = []
        for decoder in sorted({config.decoder for panel in panels for config in panel.configs}):
            timed = min(
                (c.item_count for p in panels for c in p.cells if c.config.decoder == decoder),
                default=None,
            )
            faults = [counts[decoder, kind] for kind in _KINDS]
            # A decoder that crashes again and again is given up, and is not shown the other files.
            mark = "" if timed else "[no run; its audit may be partial]"
            rows.append([(decoder, mark), *(f"{n:,}" for n in faults), f"{timed or 0:,}"])
            dots.append(Dot(decoder, sum(faults), None, f"{sum(faults):,} {mark}".strip()))
            result.records.append(
                output.place_columns(selection, panels[0])
                | {"decoder": decoder, "files": total, "timed_files": timed}
                | {kind.replace("-", "_"): n for kind, n in zip(_KINDS, faults, strict=True)}
            )
        caption = f"Files that each decoder could not read{f', of {total:,}' if total else ''}"
        header = ["Decoder", *_KINDS.values(), "Files timed"]
        result.tables.append(Table(f"{caption}: {title}.", header, rows, [_NOTE]))
        if found:
            result.tables.append(_files(found, title))
        plots.append((output.with_settings(title, [plural(total, "file")] if total else []), dots))
    result.charts[""] = DotChart(plots, "files that it could not read", _NOTE, counts=True)
    return result


def _exclusions(panels: list[Panel]) -> list[Exclusion]:
    """Those of decoders outside the selection too: they shrank the common set."""
    found = {(e.path, e.decoder or ""): e for p in reversed(panels) for e in p.record.exclusions}
    return [found[key] for key in sorted(found)]


def _files(found: list[Exclusion], title: str) -> Table:
    alike = group_by(found, lambda exclusion: (exclusion.path, exclusion.kind))
    rows = [[*key, ", ".join(e.decoder or "all" for e in group)] for key, group in alike.items()]
    notes = [f"And {len(rows) - _LISTED:,} more."] if len(rows) > _LISTED else []
    notes.append("The file results.json gives each reason.")
    header = ["File", "Finding", "Decoders"]
    return Table(f"The files: {title}.", header, rows[:_LISTED], notes, text_columns=3)
