"""Choose among cells without crowning the winner of a lottery."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

from imread_benchmark.decoders.registry import REFERENCE
from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.training import is_faithful

RUNNER_UP_SHARE = 0.8


@dataclass(frozen=True)
class Selection:
    chosen: Cell
    tied_with: list[Cell]
    """The other cells that cannot be told from the best, fastest first."""
    fastest: Cell

    @property
    def lead(self) -> float:
        """The fastest one's rate over the chosen one's."""
        return self.fastest.images_per_second / self.chosen.images_per_second


def choosable(rows: Iterable[Row], barred: Container[str] = ()) -> list[Cell]:
    """The cells that have every block, pixels near a full decode's, and no barred decoder."""
    whole = (row.cell for row in rows if row.is_whole)
    return [cell for cell in whole if cell.config.decoder not in barred and is_faithful(cell)]


def near_best(cells: list[Cell], share: float = 1.0) -> list[Cell]:
    """The cells not shown to be below `share` of the best one's rate, fastest first.

    Each of the k - 1 comparisons is one-sided at ALPHA / (k - 1), so the true best is kept with a
    probability of at least 1 - ALPHA.
    """
    ranked = sorted(cells, key=lambda cell: -cell.images_per_second)
    kept, others = ranked[:1], ranked[1:]
    for cell in others:
        ratio = cell.ratio_to(ranked[0])
        if ratio is None:
            raise ValueError("cells on different support sets cannot be ranked")
        if not ratio.is_below(share, ratio.alpha / len(others)):
            kept.append(cell)
    return kept


def contenders(cells: list[Cell]) -> list[Cell]:
    """What deserves a costlier protocol: all ties for the best, or else a close runner-up too."""
    ties = near_best(cells)
    return ties if ties[1:] else near_best(cells, RUNNER_UP_SHARE)[:2]


def select(cells: list[Cell]) -> Selection:
    """Among the ties, prefer fewer workers, then no change of library, then speed."""
    ties = near_best(cells)
    chosen = min(ties, key=lambda c: (c.config.workers or 0, c.config.decoder != REFERENCE))
    return Selection(chosen, [cell for cell in ties if cell is not chosen], ties[0])
