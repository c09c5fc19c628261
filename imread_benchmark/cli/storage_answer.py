"""Print what `storage compare` found."""

from imread_benchmark.analysis.claims import SCOPES
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.execution.coordinator import run_counts
from imread_benchmark.protocols.registry import STORAGE_SUPPLY
from imread_benchmark.report import records, storage, terminal
from imread_benchmark.report.console import heading, line, make_console, paragraph
from imread_benchmark.report.names import Labels
from imread_benchmark.report.records import Json
from imread_benchmark.workflows.storage.answer import Answer, Recommendation


def answer_record(answer: Answer) -> Json:
    outcome, sample = answer.outcome, answer.sample
    chosen = [_recommendation_record(answer, each) for each in answer.recommendations]
    return {
        "artifact_root": answer.artifact_root,
        "report": answer.report,
        "plans": [answer.plan],
        "demonstration": answer.is_exercise,
        "sample": {
            "descriptor": sample.package.path,
            "found_files": sample.found,
            "sampled_files": len(sample.headers),
            "projection_factor": answer.projection,
        },
        "run_counts": run_counts([outcome]),
        "results": [storage.layout_record(row, answer.projection) for row in answer.rows],
        "disk_comparisons": [
            {
                "config_id": cell.config.config_id,
                "against_config_id": other.config.config_id,
                "ratio": ratio.value,
                "interval": ratio.interval,
                "verdict": ratio.verdict(),
            }
            for cell, other in storage.disk_pairs(answer.rows)
            if (ratio := cell.ratio_to(other))
        ],
        "recommendation": chosen[0] if chosen else None,
        "alternative": chosen[1] if chosen[1:] else None,
        "excluded": [each.model_dump() for each in answer.excluded],
        "failures": [records.hole_record(hole) for hole in outcome.failed],
        "warnings": [records.advice_record(warning) for warning in answer.warnings],
    }


def _recommendation_record(answer: Answer, recommendation: Recommendation) -> Json:
    selection, application = recommendation.selection, recommendation.application
    return records.config_record(selection.chosen.config) | {
        "layout": application.source.layout,
        "name": application.source.name,
        "audience": recommendation.audience,
        "tied_with": [records.config_record(cell.config) for cell in selection.tied_with],
        "summary": " ".join(storage.layout_sentences(selection, answer.rows)),
        "commands": application.commands,
        "option_lines": application.option_lines,
        "python": application.python,
        "standalone_python": application.standalone_python,
        "module": application.module,
        "claim": STORAGE_SUPPLY.claim,
        "scope": SCOPES[STORAGE_SUPPLY.claim],
    }


def print_answer(answer: Answer) -> None:
    console, sample, outcome = make_console(), answer.sample, answer.outcome
    found = plural(sample.found, "pair" if answer.roots[0].lr else "image")
    where = ", ".join(path_text(roots.hr) for roots in answer.roots)
    title = f"{len(sample.headers):,} of {found} from {where}"
    heading(console, "The 50-pair exercise" if answer.is_exercise else title)
    terminal.print_tables(console, storage.storage_tables(answer.rows, answer.projection))
    terminal.print_exclusions(console, answer.excluded)
    terminal.print_holes(console, outcome.failed)
    terminal.print_warnings(console, answer.warnings)
    label = Labels.of(row.cell.config for row in answer.rows)
    for title, each in zip(("Recommendation", "Or"), answer.recommendations, strict=False):
        heading(console, f"{title}: {label(each.selection.chosen.config)}, {each.audience}")
        for sentence in storage.layout_sentences(each.selection, answer.rows):
            paragraph(console, sentence)
        for step in each.application.steps():
            console.print()
            line(console, f"  {step.title}:")
            for text in step.text.split("\n"):
                line(console, text)
    if not answer.recommendations:
        heading(console, "No recommendation: no layout has all its runs")
    console.print()
    paragraph(console, SCOPES[STORAGE_SUPPLY.claim], indent=0)
    terminal.print_evidence(
        console, outcome.completed, outcome.skipped, answer.artifact_root, answer.report
    )
