"""Print what `profile` found."""

import shlex
from dataclasses import asdict

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import path_text
from imread_benchmark.report import records
from imread_benchmark.report.console import heading, line, make_console, paragraph
from imread_benchmark.report.records import Json
from imread_benchmark.report.script_profile import (
    advice_steps,
    fix_record,
    fix_verdict,
    print_profile,
    profile_record,
)
from imread_benchmark.report.training import pipeline_name
from imread_benchmark.workflows.profile.job import ProfileAnswer
from imread_benchmark.workflows.profile.options import Options

_MINOR = {"outlier", "wide-interval", "page-faults"}


def answer_record(answer: ProfileAnswer) -> Json:
    job, finding, note = answer.job, answer.finding, answer.finding.note
    warnings = [*(Advice(*fault) for fault in note.profile.faults), *note.warnings]
    advice = zip(finding.advice.items(), advice_steps(finding), strict=True)
    return profile_record(note.profile) | {
        "fix": finding.fix and fix_record(finding.fix, note.profile) | {"module": answer.module},
        "not_searched": note.not_searched,
        "advice": [
            {"name": name, "gain": gain.value, "interval": gain.interval}
            | {"summary": step.title, "command": step.text or None}
            for (name, gain), step in advice
        ],
        "results": [
            records.row_record(row)
            | {"stage": stage.name.removeprefix("profile-"), "name": pipeline_name(row.cell.config)}
            for stage in (job.stages if job else [])
            for row in stage.outcome.rows
        ],
        "warnings": list(map(asdict, warnings)),
        "artifact_root": job.output if job else None,
        "script_files": asdict(answer.files),
        "report": answer.report,
        "log": answer.options.log,
    }


def print_answer(answer: ProfileAnswer) -> None:
    console, finding = make_console(), answer.finding
    print_profile(console, finding.note.profile)
    verdict = fix_verdict(finding)
    heading(console, verdict.headline)
    paragraph(console, " ".join(verdict.sentences))
    if answer.module and finding.fix and finding.fix.is_proven:
        line(console, f"  {_apply_command(answer.options)}")
        line(console, f"  Or use speed_up from {path_text(answer.module)}")
    for step in advice_steps(finding):
        paragraph(console, step.title, indent=0)
        if step.text:
            line(console, f"  {step.text}")
    for warning in finding.note.warnings:
        if warning.kind not in _MINOR:
            paragraph(console, f"Warning: {warning.message} {warning.advice}", indent=0)
    for text in answer.files.lines:
        line(console, text)
    line(console, f"Report: {path_text(answer.report)}")


def _apply_command(options: Options) -> str:
    words = ["imread-benchmark", "apply"]
    if options.cache_gb is not None:
        words.append(f"--cache-gb={options.cache_gb:g}")
    if options.accepts_other_pixels:
        words.append("--accept-other-pixels")
    return f"Train with it: {shlex.join(words)} -- YOUR COMMAND"
