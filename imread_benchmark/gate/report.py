"""A gate's or a comparison's judgement: as JSON, for a terminal, and for a pull request."""

from dataclasses import asdict

from rich.console import Console

from imread_benchmark.core.text import plural
from imread_benchmark.gate.regression import EXIT_STATUSES, Judged, Judgement
from imread_benchmark.report.console import heading, paragraph
from imread_benchmark.report.names import library_notes, rate_text
from imread_benchmark.report.records import Json
from imread_benchmark.report.tables import Table, markdown
from imread_benchmark.report.terminal import print_tables, print_warnings

_HEADLINES = {
    "pass": "No regression",
    "regression": "Regression",
    "inconclusive": "Inconclusive",
    "not-comparable": "Not comparable",
}
_LISTED_DIFFERENCES = 20


def judgement_record(judgement: Judgement) -> Json:
    return {
        "outcome": judgement.outcome,
        "exit_status": EXIT_STATUSES[judgement.outcome],
        "margin_percent": judgement.margin_percent,
        "confidence": 1 - judgement.alpha,
        "results": [_record(cell) for cell in judgement.cells],
        "differences": judgement.differences,
        "warnings": list(map(asdict, judgement.warnings)),
    }


def print_judgement(console: Console, judgement: Judgement) -> None:
    print_tables(console, [_table(judgement, _notes(judgement))])
    if judgement.differences:
        heading(console, "From the baseline to the candidate")
    for text in _differences(judgement):
        paragraph(console, text)
    print_warnings(console, judgement.warnings)


def summary_markdown(judgement: Judgement) -> str:
    notes = _notes(judgement)
    if judgement.differences:
        notes.append(f"From the baseline to the candidate: {'; '.join(_differences(judgement))}.")
    notes += [f"Warning: {warning.message} {warning.advice}" for warning in judgement.warnings]
    return markdown([_table(judgement, notes)])


def _record(cell: Judged) -> Json:
    timing = cell.timing
    return {
        "subject": cell.subject,
        "verdict": cell.verdict,
        "cause": cell.cause,
        "ratio": timing and timing.ratio.value,
        "interval": timing and timing.ratio.interval,
        "paired": timing and timing.ratio.paired,
        "blocks": timing and timing.blocks,
        "blocks_needed": cell.blocks_needed,
        "item_count": timing and timing.candidate.item_count,
        "baseline_images_per_second": timing and timing.baseline.images_per_second,
        "candidate_images_per_second": timing and timing.candidate.images_per_second,
        "baseline_native_codec": timing and timing.baseline.native_codec,
        "candidate_native_codec": timing and timing.candidate.native_codec,
        "baseline_decoder_threads": timing and timing.baseline.decoder_threads,
        "candidate_decoder_threads": timing and timing.candidate.decoder_threads,
    }


def _table(judgement: Judgement, notes: list[str]) -> Table:
    header = ["Measured", "Verdict", "Baseline/s", "Candidate/s", "Speed", "Interval"]
    rows = [[cell.subject, cell.verdict, *_numbers(cell)] for cell in judgement.cells]
    return Table(_HEADLINES[judgement.outcome], header, rows, notes, text_columns=2)


def _numbers(cell: Judged) -> list[str]:
    if not (timing := cell.timing):
        return [""] * 4
    rates = [rate_text(side.images_per_second) for side in (timing.baseline, timing.candidate)]
    # Three decimals, since a margin may be 1%.
    bounds = " to ".join(f"{bound:.3f}" for bound in timing.ratio.interval or ())
    return [*rates, f"{timing.ratio.value:.3f}x", bounds or "none"]


def _notes(judgement: Judgement) -> list[str]:
    notes = [f"{cell.subject}: {cell.cause}." for cell in judgement.cells if cell.cause]
    unsure = [cell for cell in judgement.cells if cell.verdict == "inconclusive"]
    if needed := [cell.blocks_needed for cell in unsure if cell.blocks_needed]:
        notes.append(f"For a verdict, a fresh gate would need about --blocks {max(needed)}.")
    if near := [cell.subject for cell in unsure if not cell.blocks_needed]:
        notes.append(
            f"Measured almost at the margin: {'; '.join(near)}. If that is the true ratio, no "
            "number of blocks gives a verdict; a wide interval leaves hope that it is not."
        )
    for timing in filter(None, (cell.timing for cell in judgement.cells)):
        notes += library_notes([timing.baseline, timing.candidate])
    if timings := [cell.timing for cell in judgement.cells if cell.timing]:
        blocks = plural(min(timing.blocks for timing in timings), "block")
        level = f"{100 * (1 - judgement.alpha):.4g}% intervals"
        if timings[1:]:
            level += f", so that all {len(timings)} hold together at 95%"
        if any(timing.ratio.alpha < judgement.alpha for timing in timings):
            level += ", widened since it could have ended earlier or later"
        notes.append(
            f"Rates are images a second. Speed is their ratio, from {blocks}, with {level}. "
            f"Slower or faster: the whole interval lies beyond ±{judgement.margin_percent:g}%; "
            "equivalent: within it."
        )
    return notes


def _differences(judgement: Judgement) -> list[str]:
    """What changed comes before what only one side has."""
    ordered = sorted(judgement.differences, key=lambda t: " none to " in t or t.endswith(" none"))
    if (more := len(ordered) - _LISTED_DIFFERENCES) > 0:
        return [*ordered[:_LISTED_DIFFERENCES], f"and {more:,} more, in the JSON output"]
    return ordered
