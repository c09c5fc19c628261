"""Print what `run` found."""

from rich.console import Console
from rich.text import Text

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.claims import SCOPES
from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.report import records, terminal
from imread_benchmark.report.console import heading, line, make_console, paragraph
from imread_benchmark.report.names import baseline_text, rate_text
from imread_benchmark.report.records import Json
from imread_benchmark.workflows.run.answer import Answer, Recommendation


def print_first_ranking(progress: Progress, rows: list[Row]) -> None:
    if rows:
        images = plural(rows[0].cell.item_count, "image")
        progress.note(f"First ranking (decoding alone, {images}; provisional, with no verdict):")
    for row in rows:
        rate = rate_text(row.cell.images_per_second)
        ratio = f"  {row.ratio.value:.2f}x {baseline_text(rows)}" if row.ratio else ""
        progress.note(f"  {row.cell.config.decoder:<12} {rate:>7} images/s{ratio}")


def answer_record(answer: Answer) -> Json:
    sampled, source = answer.sampled, answer.sampled.sample.source
    return {
        "artifact_root": answer.artifact_root,
        "report": answer.report,
        "worker_python": answer.worker_python,
        "demonstration": sampled.demonstration,
        "sample": {
            "descriptor": sampled.package.path,
            "found_files": source.image_count,
            "sampled_files": len(sampled.workload.entries),
            "skipped_files": source.skipped.total(),
        },
        "plans": answer.plans,
        "run_counts": {
            "completed": answer.completed,
            "skipped": answer.skipped,
            "failed": len(answer.failed),
        },
        "results": [records.row_record(row) for row in answer.rows],
        "recommendation": answer.recommendation
        and _recommendation_record(answer, answer.recommendation),
        "set_aside": [{"decoder": k, "reason": v} for k, v in answer.set_aside.items()],
        "screened_out": [{"decoder": k, "reason": v} for k, v in answer.screened_out.items()],
        "excluded": [each.model_dump() for each in answer.excluded],
        "failures": [records.hole_record(hole) for hole in answer.failed],
        "warnings": [records.advice_record(warning) for warning in answer.warnings],
    }


def _recommendation_record(answer: Answer, recommendation: Recommendation) -> Json:
    selection = recommendation.choice.selection
    return records.config_record(selection.chosen.config) | {
        "tied_with": [records.config_record(cell.config) for cell in selection.tied_with],
        "fastest": records.config_record(selection.fastest.config)
        | {"ratio_to_recommended": selection.lead},
        "unmeasured_ties": answer.unmeasured_ties,
        "summary": " ".join(recommendation.choice.sentences),
        "has_verdict": not recommendation.choice.no_verdict,
        "claim": recommendation.claim,
        "scope": SCOPES[recommendation.claim],
        "python": recommendation.python,
    }


def print_answer(answer: Answer) -> None:
    console, source = make_console(), answer.sampled.sample.source
    where = "the built-in sample" if answer.sampled.demonstration else path_text(source.path)
    taken = f"{len(answer.sampled.workload.entries):,} of {plural(source.image_count, 'image')}"
    title = "Demonstration: " if answer.sampled.demonstration else ""
    heading(console, f"{title}{taken} from {where}")
    line(console, f"  Measured in {path_text(answer.worker_python)}")
    if source.skipped:
        paragraph(console, f"Skipped {source.skipped_text()}.")
    terminal.print_results(console, answer.rows)
    if answer.screened_out:
        heading(console, "Left out of the DataLoader (--all lifts the screen)")
    for name, cause in answer.screened_out.items():
        paragraph(console, f"{name}: {cause}")
    terminal.print_exclusions(console, answer.excluded)
    terminal.print_holes(console, answer.failed)
    terminal.print_warnings(console, answer.warnings)
    if answer.recommendation:
        _print_recommendation(console, answer.recommendation)
    else:
        heading(console, "No recommendation: no decoder got through without a fault")
    console.print()
    terminal.print_evidence(
        console, answer.completed, answer.skipped, answer.artifact_root, answer.report
    )


def _print_recommendation(console: Console, recommendation: Recommendation) -> None:
    choice = recommendation.choice
    heading(console, choice.no_verdict or f"Recommendation: {choice.name}")
    for sentence in (*choice.sentences, SCOPES[recommendation.claim]):
        paragraph(console, sentence)
    console.print()
    console.print(Text(recommendation.python), soft_wrap=True)
