"""How well one protocol's ranking predicts another's, and what trusting it would cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import StatisticsError, correlation

from imread_benchmark.evidence.cells import Cell
from imread_benchmark.evidence.selection import near_best
from imread_benchmark.evidence.statistics import Ratio


@dataclass(frozen=True)
class Agreement:
    pairs: list[tuple[Cell, Cell]]
    """Each decoder's cell in the predicting protocol, and in the one that matters."""
    lacks_winner: bool
    """The first protocol's real winner has no cell in the second, so `chosen` is a runner-up."""
    spearman: float | None
    chosen: Cell
    """In the second protocol, the decoder that won the first."""
    fastest: Cell
    cost: Ratio | None
    """The chosen one's rate over the fastest's. None if they are one."""
    shown_slower: bool
    """With all the comparisons allowed for: among equals, the fastest is only the luckiest."""


def agreement(predicting: list[Cell], deciding: list[Cell]) -> Agreement | None:
    """On the decoders that both have. None if that is fewer than two."""
    first = {(cell.config.decoder, cell.config.threads): cell for cell in predicting}
    pairs = [
        (first[key], cell)
        for cell in deciding
        if (key := (cell.config.decoder, cell.config.threads)) in first
    ]
    if len(pairs) < 2:
        return None
    winner, chosen = max(pairs, key=lambda pair: pair[0].images_per_second)
    ties = near_best([cell for _, cell in pairs])
    rates = [[pair[side].images_per_second for pair in pairs] for side in (0, 1)]
    return Agreement(
        pairs=pairs,
        lacks_winner=any(cell.images_per_second > winner.images_per_second for cell in predicting),
        spearman=spearman(*rates),
        chosen=chosen,
        fastest=ties[0],
        cost=None if chosen is ties[0] else chosen.ratio_to(ties[0]),
        shown_slower=all(cell is not chosen for cell in ties),
    )


def ranks(values: Sequence[float]) -> list[float]:
    """1 is the highest. Equal values share the mean of their places."""
    return [sum(other > v for other in values) + (values.count(v) + 1) / 2 for v in values]


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    """None for fewer than three values, which could only give 1 or -1."""
    try:
        return correlation(ranks(first), ranks(second)) if len(first) > 2 else None
    except StatisticsError:  # one side is all ties
        return None
