"""Print what `run` found."""

from rich.text import Text

from imread_benchmark.core.progress import Progress
from imread_benchmark.core.text import path_text, plural
from imread_benchmark.decode.job import RunAnswer
from imread_benchmark.evidence.cells import Row
from imread_benchmark.evidence.job import Step
from imread_benchmark.jobs.answer import (
    TRY_PROFILE,
    Brief,
    choice_record,
    job_record,
    print_evidence,
    print_verdicts,
    sample_text,
)
from imread_benchmark.plans.protocols.registry import LOADER_SUPPLY
from imread_benchmark.report import records, terminal
from imread_benchmark.report.console import heading, line, make_console, paragraph
from imread_benchmark.report.names import baseline_text, rate_text
from imread_benchmark.report.records import Json
from imread_benchmark.report.verdict import Verdict

_NO_VERDICT = "No recommendation: no decoder got through without a fault"


def print_first_ranking(progress: Progress, rows: list[Row]) -> None:
    if rows:
        images = plural(rows[0].cell.item_count, "image")
        progress.note(f"First ranking (decoding alone, {images}; provisional, with no verdict):")
    for row in rows:
        rate = rate_text(row.cell.images_per_second)
        ratio = f"  {row.ratio.value:.2f}x {baseline_text(rows)}" if row.ratio else ""
        progress.note(f"  {row.cell.config.decoder:<12} {rate:>7} images/s{ratio}")


def answer_record(answer: RunAnswer) -> Json:
    job, set_aside = answer.job, answer.candidates.set_aside
    return job_record(job, skipped_files=answer.sample.draw.source.skipped.total()) | {
        "worker_python": job.session.environment.interpreter.python,
        "demonstration": answer.sample.demonstration,
        "results": [records.row_record(row) for row in answer.rows],
        "recommendation": _recommendation(answer, job.verdicts[0]) if job.verdicts else None,
        "set_aside": [{"decoder": k, "reason": v} for k, v in set_aside.items()],
        "screened_out": [{"decoder": k, "reason": v} for k, v in answer.screened_out.items()],
    }


def _recommendation(answer: RunAnswer, verdict: Verdict) -> Json:
    assert verdict.selection
    fastest = records.config_record(verdict.selection.fastest.config)
    return choice_record(verdict) | {
        "fastest": fastest | {"ratio_to_recommended": verdict.selection.lead},
        "unmeasured_ties": answer.unmeasured_ties,
        "has_verdict": bool(verdict.advice),
        "python": verdict.python,
        "module": answer.module,
    }


def _title(answer: RunAnswer) -> str:
    if answer.sample.demonstration:
        return f"Demonstration: {sample_text(answer.job, 'the built-in sample')}"
    return sample_text(answer.job, path_text(answer.sample.draw.source.path))


def brief(answer: RunAnswer) -> Brief:
    job, steps = answer.job, []
    if answer.module:
        has_loader = job.verdicts[0].protocol_id == LOADER_SUPPLY.name
        names = "load_image, make_loader" if has_loader else "load_image"
        title = f"Copy {path_text(answer.module)} beside your script, and in it"
        steps.append(Step(title=title, text=f"from {answer.module.stem} import {names}"))
    rows, sample = job.outcomes[-1].rows, _title(answer)
    if answer.screened_out:
        sample += f"; a screen left out {plural(len(answer.screened_out), 'other decoder')}"
    return Brief(job, sample, _NO_VERDICT, terminal.protocol_table(rows) if rows else None, steps)


def print_answer(answer: RunAnswer) -> None:
    console, job, source = make_console(), answer.job, answer.sample.draw.source
    heading(console, _title(answer))
    line(console, f"  Measured in {path_text(job.session.environment.interpreter.python)}")
    if source.skipped:
        paragraph(console, f"Skipped {source.skipped_text()}.")
    terminal.print_results(console, answer.rows)
    if answer.screened_out:
        heading(console, "Left out of the DataLoader (--all lifts the screen)")
    for name, cause in answer.screened_out.items():
        paragraph(console, f"{name}: {cause}")
    print_verdicts(console, job, _NO_VERDICT)
    for verdict in job.verdicts:
        paragraph(console, verdict.scope)
        console.print()
        console.print(Text(verdict.python or ""), soft_wrap=True)
    console.print()
    line(console, TRY_PROFILE)
    print_evidence(console, job)
