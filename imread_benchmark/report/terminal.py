"""Results, exclusions, holes and warnings, for a terminal."""

import itertools
from collections.abc import Sequence

from rich.console import Console

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.status import MissingRun
from imread_benchmark.artifacts.support_set import Exclusion
from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import plural, printable
from imread_benchmark.report.console import heading, line, make_table, paragraph, show
from imread_benchmark.report.exclusions import by_file
from imread_benchmark.report.names import (
    Labels,
    baseline_text,
    interval_text,
    library_notes,
    rate_text,
    ratio_text,
)
from imread_benchmark.report.storage import storage_tables
from imread_benchmark.report.tables import Table, parts
from imread_benchmark.report.training import training_tables

_LISTED = 20


def print_results(console: Console, rows: Sequence[Row]) -> None:
    for protocol_id, group in itertools.groupby(rows, key=lambda r: r.cell.config.protocol_id):
        own = list(group)
        if own[0].cell.config.step:
            print_tables(console, training_tables(own))
        elif own[0].cell.config.on_disk:
            print_tables(console, storage_tables(own, None))
        else:
            _print_protocol(console, protocol_id, own)
        print_libraries(console, own)


def print_libraries(console: Console, rows: Sequence[Row]) -> None:
    for note in library_notes(row.cell for row in rows):
        paragraph(console, note)


def print_tables(console: Console, tables: Sequence[Table]) -> None:
    """A note that several tables have is printed once."""
    for each in tables:
        heading(console, each.caption.removesuffix("."))
        print_table(console, each)
    for note in dict.fromkeys(note for each in tables for note in each.notes):
        console.print()
        paragraph(console, note)


def print_table(console: Console, content: Table) -> None:
    header = ["\n".join(parts(entry)) for entry in content.header]
    table = make_table(*header, numeric=header[content.text_columns :])
    for row in content.rows:
        table.add_row(*(" ".join(parts(entry)) for entry in row))
    show(console, table)


def _print_protocol(console: Console, protocol_id: str, rows: list[Row]) -> None:
    label = Labels.of(row.cell.config for row in rows)
    counts = {row.cell.item_count for row in rows}
    facts = [plural(rows[0].planned_blocks, "block"), *label.shared]
    if len(counts) == 1:
        facts.insert(0, plural(rows[0].cell.item_count, "file"))
    heading(console, f"{protocol_id}: {', '.join(facts)}")
    numeric = ("images/s", f"vs {baseline_text(rows)}", "95% interval", "CPU ms/image")
    table = make_table("configuration", *numeric[:3], "verdict", numeric[3], numeric=numeric)
    for row in rows:
        cpu, names = row.cell.cpu_seconds_per_image, [label(row.cell.config)]
        if len(counts) > 1:
            names.append(plural(row.cell.item_count, "file"))
        if not row.is_whole:
            names.append(f"{len(row.cell.blocks)} of {row.planned_blocks} blocks")
        table.add_row(
            printable(", ".join(names)),
            rate_text(row.cell.images_per_second),
            *_comparison(row),
            "unknown" if cpu is None else f"{cpu * 1000:.2f}",
        )
    show(console, table)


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
        unsuited = any(each.kind == "unsuitable" for each in excluded)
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


def print_holes(console: Console, holes: Sequence[MissingRun]) -> None:
    """A line for each configuration and cause, with the latest log."""
    alike: dict[tuple[str, str], list[MissingRun]] = {}
    for hole in holes:
        alike.setdefault((str(hole.run.config), hole.cause or hole.state), []).append(hole)
    if holes:
        heading(console, f"Runs without a valid bundle: {len(holes):,}")
    for (config, cause), same in sorted(alike.items()):
        blocks = ", ".join(str(hole.run.block) for hole in same)
        line(console, f"  {config} (block{'s' if same[1:] else ''} {blocks}): {cause}")
        if same[-1].log:
            line(console, f"    log: {same[-1].log}")


def print_warnings(console: Console, warnings: Sequence[Advice]) -> None:
    if warnings:
        heading(console, "Warnings")
    for warning in warnings:
        paragraph(console, warning.message)
        paragraph(console, warning.advice, indent=4)
