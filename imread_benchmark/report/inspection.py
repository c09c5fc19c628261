"""What a dataset holds, as JSON and as tables."""

from collections import Counter
from collections.abc import Mapping

from rich.console import Console

from imread_benchmark.core.text import plural, printable, size_text
from imread_benchmark.datasets.image_stats import POINTS, ImageStats
from imread_benchmark.datasets.inspection import Inspection
from imread_benchmark.report.console import heading, line, paragraph, print_table
from imread_benchmark.report.tables import Table

_COMMONEST = 5
_EXAMPLES = 3


def inspection_record(found: Inspection) -> dict[str, object]:
    return {
        **found.tally.stats().model_dump(),
        "skipped_files": dict(found.skipped),
        "resolutions": [
            {"width": width, "height": height, "count": count}
            for (width, height), count in _resolutions(found)
        ],
        "quality_estimates": dict(sorted(found.tally.quality_estimates.items())),
        "odd_files": [
            {"path": path, "kind": kind, "reason": found.reasons[kind]}
            for kind, paths in found.odd_files.items()
            for path in paths
        ],
    }


def print_inspection(console: Console, title: str, found: Inspection) -> None:
    stats = found.tally.stats()
    heading(console, f"{title}: {plural(stats.file_count, 'image file')}, {size_text(stats.bytes)}")
    if rows := list(spread_rows(stats)):
        print_table(console, Table("", ["", *POINTS], rows))
        console.print()
    for name, counts in (
        ("Formats", stats.formats),
        ("Resolutions", {f"{w}x{h}": count for (w, h), count in _resolutions(found)}),
        ("Subsampling", stats.subsampling),
        ("Skipped files", found.skipped),
    ):
        if counts:
            paragraph(console, f"{name}: {shares_text(counts)}", indent=0)
    if stats.progressive_share is not None:
        jpegs = plural(sum(stats.subsampling.values()), "JPEG")
        share = f"{found.tally.progressive_count:,} of {jpegs} ({stats.progressive_share:.1%})"
        line(console, f"Progressive: {share}")
        line(console, "Quality is an estimate from the tables: the nearest libjpeg setting.")
    _print_odd_files(console, found)


def spread_rows(stats: ImageStats) -> list[list[str]]:
    rows = (
        ("long edge", stats.long_edge, 0),
        ("megapixels", stats.megapixels, 3),
        ("bits per pixel", stats.bits_per_pixel, 2),
        ("estimated quality", stats.quality_estimate, 0),
    )
    return [
        [name, *(f"{spread.get(point, 0):,.{digits}f}" for point in POINTS)]
        for name, spread, digits in rows
        if spread
    ]


def shares_text(counts: Mapping[str, int]) -> str:
    top, total = Counter(counts).most_common(_COMMONEST), max(sum(counts.values()), 1)
    parts = [f"{printable(name)} {count:,} ({count / total:.0%})" for name, count in top]
    if len(counts) > len(top):
        rest = total - sum(count for _, count in top)
        parts.append(f"all others {rest:,} ({rest / total:.0%})")
    return ", ".join(parts)


def _resolutions(found: Inspection) -> list[tuple[tuple[int, int], int]]:
    return sorted(found.tally.resolutions.items(), key=lambda pair: (-pair[1], pair[0]))


def _print_odd_files(console: Console, found: Inspection) -> None:
    odd = {kind: paths for kind, paths in found.odd_files.items() if paths}
    count = len({path for paths in odd.values() for path in paths})
    heading(console, f"Odd files: {count:,}" if odd else "No odd files")
    for kind, paths in odd.items():
        line(console, f"  {found.reasons[kind]}: {len(paths):,}")
        for path in paths[:_EXAMPLES]:
            line(console, f"      {path}")
        if more := len(paths[_EXAMPLES:]):
            line(console, f"      and {more:,} more; --json lists them all")
