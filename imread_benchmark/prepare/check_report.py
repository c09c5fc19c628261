"""What `dataset check` found, as tables, CSV and JSON."""

import itertools
from collections import Counter
from pathlib import Path

from rich.console import Console

from imread_benchmark.core.text import path_text, plural
from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.evidence.grouping import group_by
from imread_benchmark.prepare.check import Checked, Fault
from imread_benchmark.report.console import heading, line, paragraph, print_table
from imread_benchmark.report.csv import csv_bytes, looks_like_formula
from imread_benchmark.report.tables import Table

# The worst first: these end a training run, or silently spoil it.
_KINDS = (
    "crashed",
    "hung",
    "wrong-pixels",
    "damaged",
    "unsuitable",
    "unreadable",
    "malformed",
    "too-large",
    "refused",
)
_COUNTED = ("refused", "wrong-pixels", "crashed", "hung")
_LISTED_FILES = 40


def check_csv(checked: Checked) -> bytes:
    rows = (
        # With "./" it is still the file's path, and no longer a formula.
        fault._replace(path=f"./{fault.path}") if looks_like_formula(fault.path) else fault
        for fault in _ordered(checked)
    )
    return csv_bytes(Fault._fields, rows)


def check_record(checked: Checked) -> dict[str, object]:
    return {
        "file_count": checked.done,
        "skipped_files": dict(checked.skipped),
        "faulty_file_count": len(_by_file(checked)),
        "decoders": [{"decoder": name, **counts} for name, counts in _counts(checked).items()],
        "findings": [fault._asdict() for fault in _ordered(checked)],
        "unavailable": [{"decoder": k, "reason": v} for k, v in checked.unavailable.items()],
        "given_up": [{"decoder": k, "reason": v} for k, v in checked.given_up.items()],
    }


def print_check(console: Console, checked: Checked, csv: Path) -> None:
    heading(console, f"Checked {plural(checked.done, 'file')}")
    if checked.skipped:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in checked.skipped.most_common(8))
        paragraph(console, f"Not checked, as they are not images: {kinds}.")
    header = ["decoder", "ok", "unverified", "other format", *_COUNTED]
    rows = [[name, *map("{:,}".format, found.values())] for name, found in _counts(checked).items()]
    print_table(console, Table("", header, rows))
    if checked.unverified:
        paragraph(console, "Unverified: it read a file that the reference does not.")
    if checked.other_format:
        paragraph(console, "Other format: it is not made for those files, which is no finding.")
    if checked.unavailable:
        names = ", ".join(checked.unavailable)
        paragraph(console, f"Not checked, as they do not work here (see list-decoders): {names}.")
    for name, cause in checked.given_up.items():
        paragraph(console, f"{name} was given up, so its counts are partial: it {cause}.")
    _print_files(console, checked)
    console.print()
    line(console, f"Every finding: {path_text(csv)}")


def _print_files(console: Console, checked: Checked) -> None:
    files = _by_file(checked)
    heading(console, f"Files with a finding: {len(files):,}" if files else "No file has a finding")
    rows = []
    for (workload_id, path), faults in itertools.islice(files.items(), _LISTED_FILES):
        name = f"{workload_id}: {path}" if workload_id else path
        for kind, group in itertools.groupby(faults, key=lambda fault: fault.kind):
            first, *others = alike = list(group)
            who = [fault.decoder for fault in alike if fault.decoder]
            names = "all" if others and len(who) == len(checked.decoders) else ", ".join(who)
            if any(other.reason != first.reason for other in others):
                names += f"; in {first.decoder}"
            rows.append([name, kind, ": ".join(filter(None, (names, first.reason)))])
            name = ""
    if files:
        print_table(
            console, Table("", ["file", "finding", "decoders, and why"], rows, text_columns=3)
        )
    if len(files) > _LISTED_FILES:
        paragraph(console, f"and {len(files) - _LISTED_FILES:,} more")


def _counts(checked: Checked) -> dict[str, dict[str, int]]:
    found = Counter((fault.decoder, fault.kind) for fault in checked.faults)
    return {
        name: {
            "ok": checked.read[name],
            "unverified": checked.unverified[name],
            "other_format": checked.other_format[name],
            **{kind.replace("-", "_"): found[name, kind] for kind in _COUNTED},
        }
        for name in checked.decoders
    }


def _by_file(checked: Checked) -> dict[tuple[str | None, str], list[Fault]]:
    """Files by their worst finding, then those that Pillow refuses, then by name."""
    ordered = sorted(checked.faults, key=_severity)
    return group_by(ordered, lambda fault: (fault.workload_id, fault.path))


def _severity(fault: Fault) -> tuple[object, ...]:
    place = (fault.workload_id or "", fault.path, fault.decoder or "")
    return (_KINDS.index(fault.kind), fault.decoder != REFERENCE, *place)


def _ordered(checked: Checked) -> list[Fault]:
    return [fault for faults in _by_file(checked).values() for fault in faults]
