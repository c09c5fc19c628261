"""A recommendation in words, the same on the terminal and on the page."""

from collections.abc import Callable, Sequence

from imread_benchmark.analysis.cells import Cell
from imread_benchmark.analysis.selection import Selection
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.report.names import interval_text, rate_text, ratio_text


def selection_sentences(
    selection: Selection,
    to_baseline: Ratio | None,
    name: Callable[[Cell], str],
    unmeasured_ties: Sequence[str],
) -> list[str]:
    chosen = selection.chosen
    rate = f"{rate_text(chosen.images_per_second)} images/s"
    if to_baseline:
        same = "" if chosen.config.workers is None else " with the same workers"
        rate += f", {times(to_baseline)} the rate of Pillow{same}"
    sentences = [f"{rate}."]
    if to_baseline and to_baseline.verdict() == "inconclusive":
        sentences.append(
            "Against Pillow that is inconclusive: the gain may be too small to matter."
        )
    if selection.tied_with:
        start = "Tied with" if len(chosen.blocks) > 1 else "One block cannot tell it from"
        sentences.append(f"{start}: {'; '.join(map(name, selection.tied_with))}.")
    elif not unmeasured_ties:
        sentences.append("No ties.")
    if unmeasured_ties:
        sentences.append(
            "Among the fastest in decoding, but not measured in the DataLoader, so perhaps as good "
            f"or better: {', '.join(unmeasured_ties)}."
        )
    if chosen is not selection.fastest and (lead := selection.fastest.ratio_to(chosen)):
        sentences.append(
            f"The fastest was {name(selection.fastest)}, at {times(lead)} this rate. With all the "
            "comparisons allowed for, that lead is not proven, so fewer workers and no change of "
            "library are preferred."
        )
    return sentences


def times(ratio: Ratio) -> str:
    interval = f" ({interval_text(ratio)})" if ratio.interval else ""
    return f"{ratio_text(ratio.value)}x{interval}"
