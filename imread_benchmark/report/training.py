"""Training steps in tables, words and JSON, for the terminal, the page and a paper."""

from collections.abc import Mapping, Sequence

from imread_benchmark.analysis.cells import Cell, Row
from imread_benchmark.analysis.statistics import MARGIN_PERCENT, Ratio
from imread_benchmark.analysis.training import (
    TOLERATED_LOSS,
    Finding,
    PipelineResult,
    Share,
    worst_psnr,
)
from imread_benchmark.artifacts.job import TrainingNote
from imread_benchmark.core.text import plural
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report.changes import changes_sentence
from imread_benchmark.report.names import (
    Labels,
    by_baseline,
    interval_text,
    rate_text,
    ratio_text,
    row_name,
)
from imread_benchmark.report.records import Json, row_record
from imread_benchmark.report.tables import Entry, Table
from imread_benchmark.report.verdict import Verdict, times, times_baseline

_COLUMNS = (
    "The ceiling takes the same steps on cached batches. td is a step's wait for data, and compute "
    "the rest of it; on a CPU, loading can slow that too. Brackets are 95% intervals."
)


def step_record(row: Row) -> Json:
    result = PipelineResult(row.cell, row.baseline)
    losses = result.losses
    return row_record(row) | {
        "name": pipeline_name(row.cell.config),
        "is_ceiling": row.cell.config.is_ceiling,
        "accelerator": row.cell.config.accelerator,
        "td_seconds": result.td_seconds,
        "compute_seconds": result.compute_seconds,
        **share_record("td_share", result.td_share),
        "first_loss": losses and losses[0],
        "last_loss": losses and losses[1],
    }


def share_record(name: str, share: Share | None) -> Json:
    return {name: share and share.value, f"{name}_interval": share and share.interval}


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


def supply_table(rows: Sequence[Row]) -> Table:
    """Of pipelines that were measured with no step."""
    label = Labels.of(row.cell.config for row in rows)
    body: list[list[Entry]] = []
    for row in rows:
        ratio = times_baseline(row)
        body.append([row_name(row, label), rate_text(row.cell.images_per_second), ratio])
    facts = ", ".join([plural(rows[0].planned_blocks, "block"), *label.shared])
    caption = f"{rows[0].cell.config.protocol_id}: {facts}."
    return Table(caption, ["Pipeline", "Images/s", "Over Pillow"], body)


def _headline(finding: Finding) -> str:
    present = finding.present
    said = "The input pipeline is not the bottleneck"
    if present.is_slowed:
        said = f"Training loses {percent(present.lost)} of the time to its input pipeline"
    elif present.is_held_back:
        said = f"Training waits on its input pipeline {percent(present.lost)} of the time"
    said += "" if present.is_proven else " (not proven)"
    return said if present.cell.config.model else f"Simulated: {said[0].lower()}{said[1:]}"


def training_verdict(
    finding: Finding, job: TrainingNote | None = None, changes: Mapping[str, Ratio] | None = None
) -> Verdict:
    present, rival, chosen = finding.present, finding.rival, finding.recommended
    sentences = [_figures(present), *_slowing(present), *_doubt(present), *_cost(present.cell)]
    if chosen and not present.is_held_back:
        if chosen is not present:
            sentences += [_figures(chosen), *_doubt(chosen)]
        if job:
            sentences.append(_workers(chosen.cell.config.workers or 0, job))
    elif rival and finding.gain:
        name, saved = pipeline_name(rival.cell.config), percent(Share.saved_by(finding.gain))
        said = f"{name} wins back {saved} of the time, at {times(finding.gain)} the rate."
        unproven = f"{name} ran at {times(finding.gain)} the rate, so no gain is proven."
        gained = [changes_sentence(changes, rival.cell.config)] if changes else []
        details = [said, *gained, _figures(rival, "It"), *_cost(rival.cell)]
        sentences += details if chosen else [unproven]
    elif job and job.is_complete:
        sentences.append(f"No contender measured over {MARGIN_PERCENT:g}% faster.")
    elif job:
        sentences.append("Runs have failed, so no contender is confirmed.")
    if losses := present.losses:
        way = "fell" if losses[1] < losses[0] else "did not fall: it went"
        sentences.append(f"The loss {way} from {losses[0]:.3g} to {losses[1]:.3g}.")
    protocol_id, config = present.cell.config.protocol_id, chosen.cell.config if chosen else None
    return Verdict(_headline(finding), sentences, protocol_id, config)


def percent(share: Share) -> str:
    return " ".join(_parts(share)).strip()


def _parts(share: Share) -> tuple[str, str]:
    def number(value: float) -> str:
        return f"{100 * value:z.{int(abs(value) < 0.0995)}f}" if value > -10 else "far below 0"

    interval = f"({' to '.join(map(number, share.interval))})" if share.interval else ""
    return f"{number(share.value)}%", interval


def _figures(result: PipelineResult, subject: str = "") -> str:
    ratio = result.ratio_to_ceiling
    return (
        f"{subject or pipeline_name(result.cell.config)} gives "
        f"{rate_text(result.cell.images_per_second)} images/s"
        + (f", {times(ratio)} the ceiling" if ratio else "")
        + f", and td is {percent(result.td_share)} of a step."
    )


def _slowing(result: PipelineResult) -> list[str]:
    if not (result.is_slowed and result.ceiling):
        return []
    steps = (1000 * side.compute_seconds for side in (result, PipelineResult(result.ceiling, None)))
    return ["The step itself took {:,.1f} ms, against {:,.1f} ms at the ceiling.".format(*steps)]


def _workers(count: int, job: TrainingNote) -> str:
    if count != job.fewest_workers:
        has_fewer = count > (job.fewest_workers or min(job.tried_workers, default=0))
        reason = ": fewer were not confirmed to be enough" if has_fewer else ""
        return f"Keep {plural(count, 'worker')}{reason}."
    return (
        f"Use {plural(count, 'worker')}: of {', '.join(map(str, job.tried_workers))}, the fewest "
        f"that lost no more than {TOLERATED_LOSS:.0%} of the time."
    )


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
