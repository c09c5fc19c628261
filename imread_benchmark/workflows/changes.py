"""The search that `profile` and `train compare` share: which of some changes are worth making."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.artifacts.job import Comparison
from imread_benchmark.core.advice import Advice
from imread_benchmark.decoders.libturbojpeg import INSTALL_HELP
from imread_benchmark.pipeline.fix.catalogue import CHANGES

NO_REGIONS = Advice(
    "no-libturbojpeg",
    "With libturbojpeg 3, only each crop's region would be decoded. In our benchmarks, that adds "
    "about 1.2x on small JPEGs and 1.3x on camera files.",
    f"{INSTALL_HELP}.",
)
_MUCH_FASTER, _LARGE_GAIN = 1.15, 1.25
_WORTH, _WORTH_OTHER_PIXELS = 1.02, 1.05

Names = tuple[str, ...]
Measure = Callable[[list[Names], bool], dict[Names, Cell]]
"""It is told whether these are measured again, which takes more blocks. It leaves out a pipeline
whose runs failed, or whose pixels lie too far from the original's."""


@dataclass(frozen=True)
class Worthwhile:
    changes: list[Comparison]
    """Each against the same pipeline without it, since one may pay only beside another."""
    advice: list[Comparison]

    @property
    def names(self) -> Names:
        return tuple(change.name for change in self.changes)


def search_changes(
    measure: Measure, decoders: Sequence[str], others: Sequence[str], advised: Sequence[str] = ()
) -> Worthwhile:
    """At most one of `decoders` is kept. Each of `advised` is only measured, on top of all."""
    whole = (*decoders[:1], *others)
    rivals = {name: (name, *others) for name in decoders}
    without = {name: tuple(other for other in whole if other != name) for name in whole}
    advice = {name: (*whole, name) for name in advised}
    if not (whole or advice):
        return Worthwhile([], [])
    variants = [whole, *rivals.values(), *without.values(), *advice.values()]
    cells = measure(list(dict.fromkeys(variants)), False)
    if whole not in cells:
        if "reduce" in others:
            return search_changes(measure, decoders, [n for n in others if n != "reduce"], advised)
        if decoders:
            return search_changes(measure, decoders[1:], others, advised)
        return Worthwhile([], [])
    choices = [names for names in (*rivals.values(), tuple(others)) if names in cells]
    best = max(choices, key=lambda names: cells[names].images_per_second)
    decoder = [name for name in best if name in decoders]
    if cells[best].images_per_second > _MUCH_FASTER * cells[whole].images_per_second:
        return search_changes(measure, decoder, others, advised)  # the rest may gain more with it
    pairs = dict.fromkeys(decoder, (best, tuple(others)))
    pairs |= {name: (whole, without[name]) for name in others}
    doubtful = [name for name, pair in pairs.items() if _may_be_missed(name, pair, cells)]
    again = [names for name in doubtful for names in pairs[name]]
    fresh = measure(list(dict.fromkeys(again)), True) if again else {}
    kept = []
    for name, pair in pairs.items():
        deciding = fresh if set(pair) <= fresh.keys() else cells
        if (gain := _gain(pair, deciding)) and gain.value > _worth(name):
            kept.append(comparison(name, deciding[pair[0]], deciding[pair[1]]))
    measured = {name: cells[names] for name, names in advice.items() if names in cells}
    return Worthwhile(kept, [comparison(n, cell, cells[whole]) for n, cell in measured.items()])


def _gain(pair: tuple[Names, Names], cells: dict[Names, Cell]) -> Ratio | None:
    return cells[pair[0]].ratio_to(cells[pair[1]]) if set(pair) <= cells.keys() else None


def _may_be_missed(name: str, pair: tuple[Names, Names], cells: dict[Names, Cell]) -> bool:
    """Whether it would be dropped, though noise could hide a large gain."""
    gain = _gain(pair, cells)
    return bool(
        gain and gain.interval and gain.value <= _worth(name) and gain.interval[1] > _LARGE_GAIN
    )


def _worth(name: str) -> float:
    """What a change must gain."""
    return _WORTH_OTHER_PIXELS if name in CHANGES and not CHANGES[name].keeps_pixels else _WORTH


def comparison(name: str, changed: Cell, unchanged: Cell) -> Comparison:
    return Comparison(
        name=name, changed=changed.config.config_id, unchanged=unchanged.config.config_id
    )
