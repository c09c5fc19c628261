"""Training steps in tables and words, for the terminal, the page and a paper."""

from collections.abc import Sequence

from imread_benchmark.core.text import plural
from imread_benchmark.evidence.cells import Cell, Row
from imread_benchmark.evidence.training import (
    TOLERATED_LOSS,
    PipelineResult,
    Share,
    worst_psnr,
)
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.names import (
    Labels,
    by_baseline,
    interval_text,
    rate_text,
    ratio_text,
    row_name,
)
from imread_benchmark.report.tables import Entry, Table
from imread_benchmark.report.verdict import Verdict, times

_COLUMNS = (
    "The ceiling takes the same steps on cached batches. td is a step's wait for data, and compute "
    "the rest of it; on a CPU, loading can slow that too. Brackets are 95% intervals."
)


def pipeline_name(config: Configuration) -> str:
    subject = Labels([], workers=False).subject(config)
    return subject if config.is_ceiling else f"{subject}, {plural(config.workers or 0, 'worker')}"


def training_tables(rows: Sequence[Row]) -> list[Table]:
    """One for each ceiling."""
    return list(map(_table, by_baseline(rows, lambda row: -row.cell.images_per_second)))


def _table(rows: list[Row]) -> Table:
    label, first = Labels.of(row.cell.config for row in rows), rows[0].cell
    body: list[list[Entry]] = []
    for row in rows:
        result, ratio = PipelineResult(row.cell, row.baseline), row.ratio
        of_ceiling: Entry = "1.00" if row.is_baseline else "no ceiling"
        if ratio:
            of_ceiling = ratio_text(ratio.value), f"({interval_text(ratio) or 'no interval'})"
        waits = "" if row.is_baseline else _parts(result.td_share)
        spans = (
            f"{1000 * seconds:,.1f}" for seconds in (result.td_seconds, result.compute_seconds)
        )
        rate = rate_text(row.cell.images_per_second)
        body.append([row_name(row, label), rate, of_ceiling, waits, *spans])
    facts = [plural(first.item_count, "image"), plural(rows[0].planned_blocks, "block")]
    facts += [*label.shared, *filter(None, [first.config.accelerator])]
    header: list[Entry] = ["Pipeline", "Images/s", "Of the ceiling", "Waits for data"]
    header += ["td, ms", "Compute, ms"]
    if not any(row.baseline for row in rows):
        header, *body = ([*line[:2], *line[3:]] for line in (header, *body))
    return Table(f"{first.config.protocol_id}: {', '.join(facts)}.", header, body, [_COLUMNS])


def _headline(present: PipelineResult) -> str:
    said = "The input pipeline is not the bottleneck"
    if present.is_slowed:
        said = f"Training loses {percent(present.lost)} of the time to its input pipeline"
    elif present.is_held_back:
        said = f"Training waits on its input pipeline {percent(present.lost)} of the time"
    said += "" if present.is_proven else " (not proven)"
    return said if present.cell.config.model else f"Simulated: {said[0].lower()}{said[1:]}"


def training_verdict(result: PipelineResult) -> Verdict:
    sentences = [_figures(result), *_slowing(result), *_doubt(result), *_cost(result.cell)]
    if losses := result.losses:
        way = "fell" if losses[1] < losses[0] else "did not fall: it went"
        sentences.append(f"The loss {way} from {losses[0]:.3g} to {losses[1]:.3g}.")
    return Verdict(_headline(result), sentences, result.cell.config.protocol_id, result.cell.config)


def percent(share: Share) -> str:
    return " ".join(_parts(share)).strip()


def _parts(share: Share) -> tuple[str, str]:
    def number(value: float) -> str:
        return f"{100 * value:z.{int(abs(value) < 0.0995)}f}" if value > -10 else "far below 0"

    interval = f"({' to '.join(map(number, share.interval))})" if share.interval else ""
    return f"{number(share.value)}%", interval


def _figures(result: PipelineResult) -> str:
    ratio = result.ratio_to_ceiling
    return (
        f"{pipeline_name(result.cell.config)} gives "
        f"{rate_text(result.cell.images_per_second)} images/s"
        + (f", {times(ratio)} the ceiling" if ratio else "")
        + f", and td is {percent(result.td_share)} of a step."
    )


def _slowing(result: PipelineResult) -> list[str]:
    if not (result.is_slowed and result.ceiling):
        return []
    steps = (1000 * side.compute_seconds for side in (result, PipelineResult(result.ceiling, None)))
    return ["The step itself took {:,.1f} ms, against {:,.1f} ms at the ceiling.".format(*steps)]


def _doubt(result: PipelineResult) -> list[str]:
    if result.is_proven:
        return []
    limit = f"{'under' if result.is_held_back else 'over'} {TOLERATED_LOSS:.0%}"
    return [f"These blocks are too few or too noisy to rule out a loss of {limit}."]


def _cost(cell: Cell) -> list[str]:
    psnr, found = worst_psnr(cell), []
    if psnr is not None:
        found.append(
            f"Its pixels differ: the worst image has a PSNR of {psnr:.1f} dB. "
            "What that does to a model's accuracy is not measured."
        )
    pipeline = cell.config.pipeline
    if pipeline and pipeline.decoding.allocator and pipeline.model and pipeline.model.is_on_cpu:
        found.append("Keeping freed memory speeds a model on the CPU up too, which counts here.")
    return found
