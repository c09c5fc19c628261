"""Print what `profile` found."""

from dataclasses import asdict
from pathlib import Path

from imread_benchmark.core.advice import Advice
from imread_benchmark.core.text import path_text
from imread_benchmark.report import records
from imread_benchmark.report.console import heading, line, make_console, paragraph
from imread_benchmark.report.records import Json
from imread_benchmark.report.script_profile import (
    fix_record,
    print_fix,
    print_profile,
    profile_record,
)
from imread_benchmark.workflows.profile.job import LOG, ProfileAnswer

_MINOR = {"outlier", "wide-interval"}


def answer_record(answer: ProfileAnswer, output: Path) -> Json:
    job, profile = answer.job, answer.profile
    warnings = [*(Advice(*fault) for fault in profile.faults), *(job.warnings if job else [])]
    return profile_record(profile) | {
        "fix": answer.fix and fix_record(answer.fix, profile) | {"module": answer.module},
        "results": [
            {"stage": stage.name.removeprefix("profile-"), **records.row_record(row)}
            for stage in (job.stages if job else [])
            for row in stage.outcome.rows
        ],
        "warnings": list(map(asdict, warnings)),
        "artifact_root": job.output if job else None,
        "log": output / LOG,
    }


def print_answer(answer: ProfileAnswer, *, searches: bool) -> None:
    console, profile = make_console(), answer.profile
    print_profile(console, profile)
    if answer.fix:
        print_fix(console, answer.fix, profile)
    elif answer.job:
        heading(console, "No fix was found for this loader")
    elif searches and not profile.is_searchable:
        line(
            console,
            "No fix was searched for: that needs Linux, Pillow and a map-style Dataset.",
        )
    elif searches:
        line(console, "No fix was searched for, since training does not wait.")
    if answer.module:
        line(
            console,
            f"  Put `apply` in place of `profile`, or use speed_up from {path_text(answer.module)}",
        )
    for warning in answer.job.warnings if answer.job else ():
        if warning.kind not in _MINOR:
            paragraph(console, f"Warning: {warning.message} {warning.advice}", indent=0)
