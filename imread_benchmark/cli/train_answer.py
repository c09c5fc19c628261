"""Print what `train compare` found."""

from dataclasses import replace

from imread_benchmark.analysis.cells import Row
from imread_benchmark.analysis.claims import SCOPES, claim_of
from imread_benchmark.analysis.training import PipelineResult, Share, worst_psnr
from imread_benchmark.cli.answer import (
    TRY_PROFILE,
    job_record,
    print_evidence,
    print_verdicts,
    sample_text,
)
from imread_benchmark.cli.brief import Brief, import_step
from imread_benchmark.core.text import path_text
from imread_benchmark.plans.configuration import Configuration
from imread_benchmark.report import records, terminal, training
from imread_benchmark.report.changes import gain_records
from imread_benchmark.report.console import heading, line, make_console, paragraph, print_table
from imread_benchmark.report.records import Json
from imread_benchmark.report.verdict import Verdict
from imread_benchmark.workflows.train.job import TrainingAnswer
from imread_benchmark.workflows.train.stages import purpose

_NO_VERDICT = "No answer: runs have failed"


def answer_record(answer: TrainingAnswer) -> Json:
    job, step = answer.job, _step(answer)
    claim = claim_of(step.protocol_id) or ""
    return job_record(job) | {
        "model": step.model and step.model.model,
        "device": step.model and step.model.device,
        "accelerator": step.accelerator,
        "simulated": not step.model,
        "claim": claim,
        "scope": SCOPES[claim],
        "diagnosis": answer.finding and _diagnosis(answer.finding.present, job.verdicts[0]),
        "recommendation": _recommendation(answer),
        "results": [
            {"stage": stage.name.removeprefix("train-"), **_row_record(row)}
            for stage in job.stages
            for row in stage.outcome.rows
        ],
    }


def _step(answer: TrainingAnswer) -> Configuration:
    return answer.job.outcomes[0].record.runs[0].config


def _row_record(row: Row) -> Json:
    if row.cell.config.step:
        return training.step_record(row)
    return records.row_record(row) | {"name": training.pipeline_name(row.cell.config)}


def _pipeline(result: PipelineResult) -> Json:
    ratio = result.ratio_to_ceiling
    return records.config_record(result.cell.config) | {
        "name": training.pipeline_name(result.cell.config),
        "images_per_second": result.cell.images_per_second,
        "ratio_to_ceiling": ratio and ratio.value,
        "ratio_to_ceiling_interval": ratio and ratio.interval,
        **training.share_record("td_share", result.td_share),
        **training.share_record("lost_share", result.lost),
    }


def _diagnosis(present: PipelineResult, verdict: Verdict) -> Json:
    return _pipeline(present) | {
        "bottleneck": present.is_held_back,
        "proven": present.is_proven,
        "summary": " ".join([f"{verdict.headline}.", *verdict.sentences]),
    }


def _recommendation(answer: TrainingAnswer) -> Json | None:
    if not (answer.module and (finding := answer.finding) and (chosen := finding.recommended)):
        return None
    gain = None if chosen is finding.present else finding.gain
    return _pipeline(chosen) | {
        "ratio_to_present": gain.value if gain else 1.0,
        "interval": gain and gain.interval,
        **training.share_record("won_back_share", Share.saved_by(gain) if gain else None),
        "changes": gain_records(answer.changes if gain else {}),
        "psnr_db": worst_psnr(chosen.cell),
        "module": answer.module,
        "python": answer.job.verdicts[0].python,
    }


def brief(answer: TrainingAnswer) -> Brief:
    job, steps = answer.job, []
    if answer.module:
        steps.append(import_step(answer.module, "make_loader"))
    tables = training.training_tables(job.outcomes[-1].rows) if job.verdicts else []
    # Kept memory has a ceiling of its own, and so a table.
    rows = [row[:4] for table in tables for row in table.rows]
    table = replace(tables[0], header=tables[0].header[:4], rows=rows) if tables else None
    return Brief(job, sample_text(job, path_text(answer.source)), _NO_VERDICT, table, steps)


def print_answer(answer: TrainingAnswer) -> None:
    console, job = make_console(), answer.job
    heading(console, sample_text(job, path_text(answer.source)))
    shown = []
    for stage in job.stages:
        name = stage.name.removeprefix("train-")
        heading(console, f"{name}: {purpose(name)}")
        rows = stage.outcome.rows
        steps = all(row.cell.config.step for row in rows)
        tables = training.training_tables(rows) if steps else [training.supply_table(rows)]
        shown += tables
        for table in tables:
            paragraph(console, table.caption, indent=0)
            print_table(console, table)
        terminal.print_libraries(console, rows)
    terminal.print_notes(console, shown)
    print_verdicts(console, job, _NO_VERDICT)
    console.print()
    paragraph(console, SCOPES[claim_of(_step(answer).protocol_id) or ""], indent=0)
    if answer.module:
        line(console, f"The pipeline as a module: {path_text(answer.module)}")
    line(console, TRY_PROFILE)
    print_evidence(console, job)
