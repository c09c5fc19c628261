"""Which decoder and how many workers: one answer, for the terminal, the JSON and the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from imread_benchmark.analysis.cells import Cell, Row
from imread_benchmark.analysis.selection import Selection, select
from imread_benchmark.analysis.statistics import Ratio
from imread_benchmark.core.text import plural
from imread_benchmark.report.names import (
    Labels,
    baseline_text,
    decoder_text,
    interval_text,
    rate_text,
    ratio_text,
)


@dataclass(frozen=True)
class DecoderChoice:
    selection: Selection
    name: str
    sentences: list[str]
    no_verdict: str | None
    """The headline, where the evidence cannot carry a recommendation."""


def choose_decoder(
    rows: Sequence[Row], cells: list[Cell], unmeasured_ties: Sequence[str]
) -> DecoderChoice:
    """`cells` are those of the rows that may be chosen."""
    selection, label = select(cells), Labels.of((row.cell.config for row in rows), workers=False)

    def name(cell: Cell) -> str:
        workers, decoder = cell.config.workers, decoder_text(cell.config)
        count = "" if workers is None else f" with {plural(workers, 'worker')}"
        return label(cell.config).replace(decoder, decoder + count, 1)

    [row] = [row for row in rows if row.cell is selection.chosen]
    doubt = f"No verdict from one block; the cautious choice is {name(row.cell)}"
    sentences = _sentences(selection, row, name, unmeasured_ties)
    return DecoderChoice(
        selection, name(row.cell), sentences, doubt if row.planned_blocks == 1 else None
    )


def _sentences(
    selection: Selection, row: Row, name: Callable[[Cell], str], unmeasured_ties: Sequence[str]
) -> list[str]:
    chosen, to_baseline, baseline = selection.chosen, row.ratio, baseline_text([row])
    rate = f"{rate_text(chosen.images_per_second)} images/s"
    if to_baseline:
        same = "" if chosen.config.workers is None else " with the same workers"
        rate += f", {times(to_baseline)} the rate of {baseline}{same}"
    sentences = [f"{rate}."]
    if to_baseline and to_baseline.verdict() == "inconclusive":
        sentences.append(
            f"Against {baseline} that is inconclusive: the gain may be too small to matter."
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
