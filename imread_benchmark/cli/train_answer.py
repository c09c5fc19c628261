"""Print what `train compare` found."""

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.claims import SCOPES, claim_of
from imread_benchmark.analysis.training import Finding, PipelineResult, Share, worst_psnr
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.execution.coordinator import run_counts
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report import records, terminal, training
from imread_benchmark.report.console import heading, line, make_console, paragraph
from imread_benchmark.report.records import Json
from imread_benchmark.workflows.train.answer import Answer
from imread_benchmark.workflows.train.stages import PURPOSES


def answer_record(answer: Answer) -> Json:
    finding, sample, step = answer.finding, answer.sample, _step(answer)
    chosen, claim = (
        finding.recommended if finding and answer.module else None,
        claim_of(step.protocol_id) or "",
    )
    return {
        "artifact_root": answer.artifact_root,
        "report": answer.report,
        "plans": [stage.plan for stage in answer.stages],
        "sample": {
            "descriptor": sample.package.path,
            "found_files": sample.found,
            "sampled_files": len(sample.headers),
        },
        "run_counts": run_counts(answer.outcomes),
        "model": step.model and step.model.model,
        "device": step.model and step.model.device,
        "accelerator": step.accelerator,
        "simulated": not step.model,
        "claim": claim,
        "scope": SCOPES[claim],
        "diagnosis": finding and _diagnosis(answer, finding),
        "recommendation": _recommendation(answer, finding, chosen) if finding and chosen else None,
        "results": [
            {"stage": stage.name, **_row_record(row)}
            for stage in answer.stages
            for row in stage.outcome.rows
        ],
        "excluded": [each.model_dump() for each in answer.excluded],
        "failures": [records.hole_record(h) for each in answer.outcomes for h in each.failed],
        "warnings": [records.advice_record(warning) for warning in answer.warnings],
    }


def _step(answer: Answer) -> Configuration:
    return answer.outcomes[0].record.runs[0].config


def _row_record(row: Row) -> Json:
    if row.cell.config.step:
        return training.step_record(row)
    return records.row_record(row) | {"name": training.pipeline_name(row.cell.config)}


def _pipeline(own: PipelineResult) -> Json:
    ratio = own.ceiling and own.cell.ratio_to(own.ceiling)
    return records.config_record(own.cell.config) | {
        "name": training.pipeline_name(own.cell.config),
        "images_per_second": own.cell.images_per_second,
        "ratio_to_ceiling": ratio and ratio.value,
        "ratio_to_ceiling_interval": ratio and ratio.interval,
        **training.share_record("td_share", own.td_share),
        **training.share_record("lost_share", own.lost),
    }


def _diagnosis(answer: Answer, finding: Finding) -> Json:
    sentences = training.finding_sentences(finding, answer.note)
    return _pipeline(finding.present) | {
        "bottleneck": finding.present.is_held_back,
        "proven": finding.present.is_proven,
        "summary": " ".join([f"{training.headline(finding)}.", *sentences]),
    }


def _recommendation(answer: Answer, finding: Finding, chosen: PipelineResult) -> Json:
    gain = None if chosen is finding.present else finding.gain
    return _pipeline(chosen) | {
        "ratio_to_present": gain.value if gain else 1.0,
        "interval": gain and gain.interval,
        **training.share_record("won_back_share", Share.saved_by(gain) if gain else None),
        "psnr_db": worst_psnr(chosen.cell),
        "module": answer.module,
        "python": answer.python,
    }


def print_answer(answer: Answer) -> None:
    console, sample, finding = make_console(), answer.sample, answer.finding
    found = plural(sample.found, "image")
    heading(console, f"{len(sample.headers):,} of {found} from {path_text(answer.source)}")
    notes: dict[str, None] = {}
    for stage in answer.stages:
        heading(console, f"{stage.name}: {PURPOSES[stage.name]}")
        rows = stage.outcome.rows
        steps = all(row.cell.config.step for row in rows)
        tables = training.training_tables(rows) if steps else [training.supply_table(rows)]
        notes |= dict.fromkeys(note for table in tables for note in table.notes)
        for table in tables:
            paragraph(console, table.caption, indent=0)
            terminal.print_table(console, table)
        terminal.print_libraries(console, rows)
    for note in notes:
        console.print()
        paragraph(console, note)
    terminal.print_exclusions(console, answer.excluded)
    terminal.print_holes(console, [hole for each in answer.outcomes for hole in each.failed])
    terminal.print_warnings(console, answer.warnings)
    heading(console, training.headline(finding) if finding else "No answer: runs have failed")
    for sentence in training.finding_sentences(finding, answer.note) if finding else ():
        paragraph(console, sentence)
    console.print()
    paragraph(console, SCOPES[claim_of(_step(answer).protocol_id) or ""], indent=0)
    if answer.module:
        line(console, f"The pipeline as a module: {path_text(answer.module)}")
    counts = run_counts(answer.outcomes)
    terminal.print_evidence(
        console, counts["completed"], counts["skipped"], answer.artifact_root, answer.report
    )
