"""When a configuration is dropped. Stored campaigns are read by this rule, so it never changes."""

from collections.abc import Container, Iterable, Mapping

from imread_benchmark.evidence.statistics import LOOK_ALPHA, paired_ratio

Rates = Mapping[int, float]
"""By block."""


def is_clear_loser(rates: Rates, rivals: Iterable[Rates], looks: Container[int]) -> bool:
    """Whether it ends at a look, in whose blocks two rivals were each clearly faster.

    So the best two always stay, and a rival with more runs can never bring a loser back.
    """
    blocks = range(len(rates))
    if len(rates) not in looks or rates.keys() != set(blocks):
        return False
    ratios = (
        paired_ratio([rates[block] for block in blocks], [rival[block] for block in blocks])
        for rival in rivals
        if rival.keys() >= set(blocks)
    )
    return sum(ratio.is_below(1, LOOK_ALPHA / 2) for ratio in ratios) >= 2
