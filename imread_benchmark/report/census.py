"""What a dataset holds, as JSON and as tables."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from rich.console import Console

from imread_benchmark.core.text import plural, printable, size_text
from imread_benchmark.datasets.census import Census
from imread_benchmark.datasets.oddities import ODDITIES
from imread_benchmark.report.console import heading, line, make_table, paragraph

N = TypeVar("N", int, float)

_POINTS = {"min": 0, "p10": 10, "median": 50, "p90": 90, "max": 100}
_ROWS = (("long edge", 0), ("megapixels", 3), ("bits per pixel", 2), ("estimated quality", 0))
_COMMONEST = 5
_EXAMPLES = 3


def census_record(census: Census) -> dict[str, object]:
    return {
        "file_count": census.file_count,
        "bytes": census.byte_count,
        "skipped_files": dict(census.skipped),
        "formats": dict(census.formats.most_common()),
        **_spreads(census),
        "resolutions": [
            {"width": width, "height": height, "count": count}
            for (width, height), count in _commonest(census.resolutions)
        ],
        "quality_estimates": dict(sorted(census.quality_estimates.items())),
        "subsampling": dict(census.subsampling.most_common()),
        "progressive_share": census.progressive_share,
        "odd_files": [
            {"path": path, "kind": kind, "reason": ODDITIES[kind]}
            for kind, paths in census.odd_files.items()
            for path in paths
        ],
    }


def print_census(console: Console, title: str, census: Census) -> None:
    size = size_text(census.byte_count)
    heading(console, f"{title}: {plural(census.file_count, 'image file')}, {size}")
    table = make_table("", *_POINTS, numeric=_POINTS)
    for (name, digits), spread in zip(_ROWS, _spreads(census).values(), strict=True):
        if spread:
            table.add_row(name, *(f"{value:,.{digits}f}" for value in spread.values()))
    if table.rows:
        console.print(table)
        console.print()
    sizes = Counter({f"{w}x{h}": n for (w, h), n in _commonest(census.resolutions)})
    for name, counts in (
        ("Formats", census.formats),
        ("Resolutions", sizes),
        ("Subsampling", census.subsampling),
        ("Skipped files", census.skipped),
    ):
        if counts:
            paragraph(console, f"{name}: {_shares(counts)}", indent=0)
    if census.progressive_share is not None:
        of = f"{census.progressive_count:,} of {plural(census.subsampling.total(), 'JPEG')}"
        line(console, f"Progressive: {of} ({census.progressive_share:.1%})")
        line(console, "Quality is an estimate from the tables: the nearest libjpeg setting.")
    _print_odd_files(console, census)


def _spreads(census: Census) -> dict[str, dict[str, float] | None]:
    def of_sizes(measure: Callable[[int, int], float]) -> Counter[float]:
        counts = Counter[float]()
        for size, count in census.resolutions.items():
            counts[measure(*size)] += count
        return counts

    return {
        "long_edge": percentiles(of_sizes(max)),
        "megapixels": percentiles(of_sizes(lambda width, height: width * height / 1e6)),
        "bits_per_pixel": percentiles(census.bits_per_pixel),
        "quality_estimate": percentiles(census.quality_estimates),
    }


def percentiles(counts: Counter[N]) -> dict[str, float] | None:
    """By nearest rank, so that each is the value of a real file."""
    total, seen, found = counts.total(), 0, dict[str, float]()
    for value, count in sorted(counts.items()):
        seen += count
        for name, percent in _POINTS.items():
            if 100 * seen >= percent * total:
                found.setdefault(name, value)
    return found or None


def _commonest(sizes: Counter[tuple[int, int]]) -> list[tuple[tuple[int, int], int]]:
    return sorted(sizes.items(), key=lambda pair: (-pair[1], pair[0]))


def _shares(counts: Counter[str]) -> str:
    top, total = counts.most_common(_COMMONEST), counts.total()
    parts = [f"{printable(name)} {count:,} ({count / total:.0%})" for name, count in top]
    if rest := total - sum(count for _, count in top):
        parts.append(f"{plural(len(counts) - len(top), 'other')} {rest:,} ({rest / total:.0%})")
    return ", ".join(parts)


def _print_odd_files(console: Console, census: Census) -> None:
    odd = {kind: paths for kind, paths in census.odd_files.items() if paths}
    count = len({path for paths in odd.values() for path in paths})
    heading(console, f"Odd files: {count:,}" if odd else "No odd files")
    for kind, paths in odd.items():
        line(console, f"  {ODDITIES[kind]}: {len(paths):,}")
        for path in paths[:_EXAMPLES]:
            line(console, f"      {path}")
        if more := len(paths[_EXAMPLES:]):
            line(console, f"      and {more:,} more; --json lists them all")
