"""Results, exclusions, missing runs and warnings, for a terminal."""

import itertools
from collections.abc import Sequence

from rich.console import Console

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import plural
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.evidence.status import MissingRun
from imread_benchmark.evidence.support_set import Exclusion, by_file
from imread_benchmark.report.console import heading, line, paragraph, print_table
from imread_benchmark.report.names import (
    Labels,
    baseline_text,
    blocks_text,
    interval_text,
    library_notes,
    rate_text,
    ratio_text,
)
from imread_benchmark.report.storage import storage_tables
from imread_benchmark.report.tables import Table
from imread_benchmark.report.training import training_tables

_LISTED = 20
_DROPPED = (
    "A decoder is dropped once two others are clearly faster. Its rate is from that many blocks, "
    "so compare the ratios."
)


def print_results(console: Console, rows: Sequence[Row]) -> None:
    for group in group_by(rows, lambda row: row.cell.config.protocol_id).values():
        if group[0].cell.config.step:
            print_tables(console, training_tables(group))
        elif group[0].cell.config.on_disk:
            print_tables(console, storage_tables(group, None))
        else:
            print_tables(console, [protocol_table(group)])
        for note in library_notes(row.cell for row in group):
            paragraph(console, note)


def print_tables(console: Console, tables: Sequence[Table]) -> None:
    """A note that several tables have is printed once."""
    for table in tables:
        heading(console, table.caption.removesuffix("."))
        print_table(console, table)
    for note in dict.fromkeys(note for table in tables for note in table.notes):
        console.print()
        paragraph(console, note)


def protocol_table(rows: Sequence[Row]) -> Table:
    """Of decoders, alone or in a DataLoader."""
    label = Labels.of(row.cell.config for row in rows)
    counts = {row.cell.item_count for row in rows}
    facts = [plural(rows[0].planned_blocks, "block"), *label.shared]
    if len(counts) == 1:
        facts.insert(0, plural(rows[0].cell.item_count, "file"))
    caption = f"{rows[0].cell.config.protocol_id}: {', '.join(facts)}"
    header = ["configuration", "images/s", f"vs {baseline_text(rows)}", "95% interval", "verdict"]
    body = []
    for row in rows:
        cpu, names = row.cell.cpu_seconds_per_image, [label(row.cell.config)]
        if len(counts) > 1:
            names.append(plural(row.cell.item_count, "file"))
        if not row.is_whole:
            names.append(blocks_text(row).removesuffix(" blocks" if row.cell.is_dropped else ""))
        rate = rate_text(row.cell.images_per_second)
        cost = "unknown" if cpu is None else f"{cpu * 1000:.2f}"
        body.append([", ".join(names), rate, *_comparison(row), cost])
    notes = [_DROPPED] if any(row.cell.is_dropped for row in rows) else []
    return Table(caption, [*header, "CPU ms/image"], body, notes)


def _comparison(row: Row) -> tuple[str, str, str]:
    if row.is_baseline:
        return "1.00x", "", "baseline"
    if (ratio := row.ratio) is None:
        return "", "", "not comparable" if row.baseline else "no baseline"
    verdict = f"{ratio.verdict() or 'none'}{'' if ratio.paired else ' (unpaired)'}"
    return f"{ratio_text(ratio.value)}x", interval_text(ratio) or "none", verdict


def print_exclusions(console: Console, excluded: Sequence[Exclusion]) -> None:
    """Files that fail alike are listed together."""
    faults = by_file(excluded)
    alike: dict[tuple[str, ...], list[str]] = {}
    for path, reasons in faults.items():
        texts = (f"{', '.join(who)}: {why}" if who else why for (_, why), who in reasons.items())
        alike.setdefault(tuple(texts), []).append(path)
    if faults:
        unsuited = any(entry.kind == "unsuitable" for entry in excluded)
        what = "were left out" if unsuited else "a decoder could not read"
        heading(console, f"Files that {what}: {len(faults):,}")
    listed = 0
    for causes, paths in itertools.islice(alike.items(), _LISTED):
        for path in paths[:_LISTED]:
            line(console, f"  {path}")
            listed += 1
        for cause in causes:
            line(console, f"      {cause}")
    if listed < len(faults):
        paragraph(console, f"and {len(faults) - listed:,} more; the JSON output lists them all")


def print_missing_runs(console: Console, missing: Sequence[MissingRun]) -> None:
    """A line for each configuration and cause, with the latest log."""
    alike = group_by(missing, lambda absent: (str(absent.run.config), absent.cause or absent.state))
    if missing:
        heading(console, f"Runs without a valid bundle: {len(missing):,}")
    for (config, cause), same in sorted(alike.items()):
        blocks = ", ".join(str(absent.run.block) for absent in same)
        line(console, f"  {config} (block{'s' if same[1:] else ''} {blocks}): {cause}")
        if same[-1].log:
            line(console, f"    log: {same[-1].log}")


def print_warnings(console: Console, warnings: Sequence[Advice]) -> None:
    if warnings:
        heading(console, "Warnings")
    for warning in warnings:
        paragraph(console, warning.message)
        paragraph(console, warning.advice, indent=4)
