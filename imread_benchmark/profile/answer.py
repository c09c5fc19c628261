"""Print what `profile` found."""

import shlex
from collections.abc import Callable
from dataclasses import asdict

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import path_text
from imread_benchmark.evidence.diagnostics import disturbed_steps
from imread_benchmark.jobs.progress import ConsoleProgress
from imread_benchmark.profile.fix_report import advice_steps, fix_record, fix_verdict, what_is_left
from imread_benchmark.profile.job import ProfileAnswer
from imread_benchmark.profile.note import ScriptProfile
from imread_benchmark.profile.options import Options
from imread_benchmark.profile.wait_report import print_profile, profile_record
from imread_benchmark.report import records
from imread_benchmark.report.console import heading, line, make_console, paragraph
from imread_benchmark.report.records import Json
from imread_benchmark.report.training import pipeline_name

_MINOR = {"outlier", "wide-interval", "page-faults"}


def answer_record(answer: ProfileAnswer) -> Json:
    job, finding, note = answer.job, answer.finding, answer.finding.note
    warnings = [*(Advice(*fault) for fault in note.profile.faults), *note.warnings]
    advice = zip(finding.advice.items(), advice_steps(finding), strict=True)
    return profile_record(note.profile) | {
        "fix": finding.fix and fix_record(finding.fix, note.profile) | {"module": answer.module},
        "not_searched": note.not_searched,
        "cores_needed": finding.fix and finding.fix.cores_needed(note.profile),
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


def diagnosis_printer(progress: ConsoleProgress, as_json: bool) -> Callable[[ScriptProfile], None]:
    """Under --json it goes to stderr."""

    def print_it(profile: ScriptProfile) -> None:
        with progress.paused():
            print_profile(make_console(stderr=as_json), profile)

    return print_it


def print_fix(answer: ProfileAnswer) -> None:
    console, finding = make_console(), answer.finding
    verdict = fix_verdict(finding)
    heading(console, verdict.headline)
    paragraph(console, " ".join(verdict.sentences))
    if answer.module and finding.fix and finding.fix.is_proven:
        line(console, f"  {_apply_command(answer.options)}")
    for step in advice_steps(finding):
        paragraph(console, step.title, indent=0)
        if step.text:
            line(console, f"  {step.text}")
    paragraph(console, " ".join(what_is_left(finding)), indent=0)
    said = set(disturbed_steps(finding.note.profile.disturbance))
    for warning in finding.note.warnings:
        if warning.kind not in _MINOR and warning not in said:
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
