"""What each change gained, from the two configurations that a job's note names for it."""

from collections.abc import Iterable, Sequence

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.artifacts.job import Comparison


def gains(comparisons: Iterable[Comparison], stages: Sequence[Sequence[Row]]) -> dict[str, Ratio]:
    """The largest first. Each is from the last stage that has every block of both."""
    tables = [{r.cell.config.config_id: r.cell for r in rows if r.is_whole} for rows in stages]
    found = {}
    for one in comparisons:
        cells = next(
            (t for t in reversed(tables) if {one.changed, one.unchanged} <= t.keys()), None
        )
        if cells and (ratio := cells[one.changed].ratio_to(cells[one.unchanged])):
            found[one.name] = ratio
    return dict(sorted(found.items(), key=lambda pair: -pair[1].value))
