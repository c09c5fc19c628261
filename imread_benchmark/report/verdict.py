"""An answer and its words, as one value that the terminal, the JSON and the page all show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.claims import SCOPES, claim_of
from imread_benchmark.evidence.job import Step
from imread_benchmark.evidence.selection import Selection, select
from imread_benchmark.evidence.statistics import Ratio
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import (
    Labels,
    baseline_text,
    decoder_text,
    interval_text,
    rate_text,
    ratio_text,
)


@dataclass(frozen=True)
class Verdict:
    headline: str
    sentences: list[str]
    protocol_id: str = ""
    chosen: Configuration | None = None
    selection: Selection | None = None
    """Where the choice was among the cells of one stage."""
    advice: str | None = None
    """What to use, in a few words. None where the headline says something else."""
    python: str | None = None
    steps: Sequence[Step] = ()

    @classmethod
    def of(cls, selection: Selection, name: str, sentences: list[str]) -> "Verdict":
        config = selection.chosen.config
        return cls(f"Use {name}", sentences, config.protocol_id, config, selection, name)

    @property
    def claim(self) -> str:
        return claim_of(self.protocol_id) or ""

    @property
    def scope(self) -> str:
        return SCOPES.get(self.claim, "")


def decoder_verdict(
    rows: Sequence[Row], cells: list[Cell], unmeasured_ties: Sequence[str]
) -> Verdict:
    """Which decoder, and how many workers. `cells` are those of the rows that may be chosen."""
    selection, label = select(cells), Labels.of((row.cell.config for row in rows), workers=False)

    def name(cell: Cell) -> str:
        workers, decoder = cell.config.workers, decoder_text(cell.config)
        count = "" if workers is None else f" with {plural(workers, 'worker')}"
        return label(cell.config).replace(decoder, decoder + count, 1)

    [row] = [row for row in rows if row.cell is selection.chosen]
    chosen, baseline = row.cell, baseline_text([row])
    rate = f"{rate_text(chosen.images_per_second)} images/s"
    if row.ratio:
        same = "" if chosen.config.workers is None else " with the same workers"
        rate += f", {times(row.ratio)} the rate of {baseline}{same}"
    sentences = [f"{rate}."]
    if row.ratio and row.ratio.verdict() == "inconclusive":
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
    preference = "proven, so fewer workers and no change of library are preferred"
    sentences += unproven_lead(selection, name(selection.fastest), preference)
    verdict = Verdict.of(selection, name(chosen), sentences)
    if row.planned_blocks > 1:
        return verdict
    headline = f"No verdict from one block; the cautious choice is {name(chosen)}"
    return replace(verdict, headline=headline, advice=None)


def unproven_lead(selection: Selection, fastest: str, preference: str) -> list[str]:
    """Why the fastest was not chosen, if it was not."""
    lead = selection.fastest.ratio_to(selection.chosen)
    if selection.chosen is selection.fastest or not lead:
        return []
    return [
        f"The fastest was {fastest}, at {times(lead)} this rate. With all the comparisons allowed "
        f"for, that lead is not {preference}."
    ]


def times_baseline(row: Row) -> str:
    return times(row.ratio) if row.ratio else "1.00x" if row.is_baseline else ""


def times(ratio: Ratio) -> str:
    interval = f" ({interval_text(ratio)})" if ratio.interval else ""
    return f"{ratio_text(ratio.value)}x{interval}"
