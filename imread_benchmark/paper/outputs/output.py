"""What an output is, and the wording that all of them share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.claims import SCOPES, claim_of
from imread_benchmark.evidence.panels import Panel
from imread_benchmark.evidence.statistics import Ratio
from imread_benchmark.evidence.training import worst_psnr
from imread_benchmark.paper.selection import Selection
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.charts import Chart
from imread_benchmark.report.names import interval_text, ratio_text, settings_parts
from imread_benchmark.report.tables import Table

Record = dict[str, object]

# The warnings that an interval cannot show, since they may hit every block alike.
_DISTURBANCES = {
    "page-faults": "some decoders lost much time to the allocator's page faults",
    "start-up": "starting the workers took much of each pass",
    "other-load": "other programs used the CPU",
    "steal": "the hypervisor took CPU time",
    "throttled": "a CPU quota throttled some runs",
    "waiting-cpu": "waiting processes used the CPU",
    "swap": "the machine swapped",
    "remote-cache": "the cache of the disk's hypervisor or server stayed warm",
    "partial-batches": "cold turns were too short for full batches",
    "short-cold": "starting took much of each cold turn",
}


@dataclass
class Output:
    tables: list[Table] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    """The CSV: one observation a row, as numbers."""
    charts: dict[str, Chart] = field(default_factory=dict)
    """By what follows the output's name in the file's."""


def place_columns(selection: Selection, panel: Panel) -> Record:
    platform, workload = selection.title(panel)
    return {"platform": platform, "platform_id": panel.record.platform_id, "workload": workload}


def config_columns(config: Configuration) -> Record:
    return {
        "protocol": config.protocol_id,
        "decoder": config.decoder,
        "threads": config.threads or "default",
        "workers": config.workers,
        "settings": ", ".join(settings_parts(config, workers=False)),
    }


def record(
    selection: Selection, panel: Panel, config: Configuration, values: Record, blocks: int
) -> Record:
    """A CSV row of one configuration: what was measured, its values, and what they rest on."""
    cell = panel.cell(config)
    return {
        **place_columns(selection, panel),
        **config_columns(config),
        **values,
        "files": cell and cell.item_count,
        "blocks": blocks,
        "planned_blocks": panel.record.repetitions,
        "lengthened": panel.lengthened,
    }


def interval_columns(interval: tuple[float, float] | None, prefix: str = "") -> Record:
    low, high = interval or (None, None)
    return {f"{prefix}low": low, f"{prefix}high": high}


def ratio_record(ratio: Ratio | None, margin_percent: float) -> Record:
    return {
        "ratio": ratio and ratio.value,
        **interval_columns(ratio.interval if ratio else None),
        "verdict": ratio and ratio.verdict(margin_percent),
        "paired": ratio and ratio.paired,
    }


def ratio_parts(ratio: Ratio, margin_percent: float) -> tuple[str, ...]:
    if not ratio.interval:
        return ratio_text(ratio.value), "(no interval)"
    return ratio_text(ratio.value), f"({interval_text(ratio)})", ratio.verdict(margin_percent) or ""


def ratio_blocks(row: Row | None) -> int:
    return row.cell.compared_blocks(row.baseline) if row and row.baseline else 0


def caveats(panel: Panel, blocks: int, ratio: Ratio | None = None) -> list[str]:
    """They stand in the cell itself, so that no excerpt of a table can lose them."""
    marks = ["[unpaired]"] if ratio and not ratio.paired else []
    if blocks < panel.record.repetitions:
        marks.append(f"[{blocks} of {panel.record.repetitions} blocks]")
    if panel.lengthened:
        marks.append("[lengthened]")
    return marks


def dot_text(parts: Iterable[str]) -> str:
    """A table's entry without its interval, which the chart draws."""
    return " ".join(part for part in parts if not part.startswith("("))


def marked_place(selection: Selection, panel: Panel) -> str:
    return selection.place(panel) + (" [lengthened]" if panel.lengthened else "")


def method_notes(panels: Sequence[Panel]) -> list[str]:
    counts = sorted({panel.record.repetitions for panel in panels})
    blocks = " or ".join([*map(str, counts[:-1]), plural(counts[-1], "block")])
    notes = [f"{blocks} planned; each gives one value, from one fresh process."]
    if any(panel.record.start == "fork" for panel in panels):
        notes[0] += " Processes were forked from a parent that had only done imports."
    if any(cell.is_dropped for panel in panels for cell in panel.cells):
        notes[0] += (
            " Clear losers were dropped at looks that were fixed beforehand, and are marked with "
            "the blocks that they have. The intervals allow for those looks."
        )
    if any(panel.missing_runs for panel in panels):
        notes[0] += (
            " Some runs are missing, as marked or left blank; if they failed, the rest may flatter."
        )
    if any(panel.lengthened for panel in panels):
        notes[0] += (
            " A campaign marked lengthened got more blocks after it began; if its results led to "
            "that, its verdicts are surer than they should be."
        )
    kinds = {warning.kind for panel in panels for warning in panel.warnings}
    if disturbances := [text for kind, text in _DISTURBANCES.items() if kind in kinds]:
        notes.append(f"While these were timed, {'; '.join(disturbances)} (see results.json).")
    if "measured-apart" in kinds:
        notes.append(
            "Some runs were measured later, apart from their blocks: what changed on the machine "
            "meanwhile is in their ratios, and not in their intervals (see results.json)."
        )
    if disks := {str(b.run.layout.disk) for p in panels for b in p.bundles if b.run.layout}:
        notes.append(f"Read from {'; '.join(sorted(disks))}.")
    if psnrs := [found for p in panels for c in p.cells if (found := worst_psnr(c)) is not None]:
        notes.append(
            f"A reduced decode gives other pixels: the worst image's PSNR is {min(psnrs):.1f} dB."
        )
    claims = {claim_of(panel.protocol_id) for panel in panels}
    nearest = [claim for claim in SCOPES if claim in claims][-1:]
    return notes + [
        SCOPES[claim] for claim in SCOPES if claim in claims & {"loader-sizing", *nearest}
    ]


def verdict_note(margin_percent: float, verdicts: str = "Faster or slower") -> str:
    return (
        f"{verdicts}: the whole 95% interval lies beyond ±{margin_percent:g}%; equivalent: "
        "within it; otherwise inconclusive. Intervals are not adjusted for the number of cells."
    )


def with_settings(text: str, shared: Iterable[str]) -> str:
    settings = ", ".join(shared)
    return f"{text} ({settings})" if settings else text
