"""Print what `train compare` found: a profile, and what it was taken of."""

from dataclasses import asdict
from typing import Any

from imread_benchmark.core.text import count_text
from imread_benchmark.evidence.claims import SCOPES
from imread_benchmark.measure.coordinator import run_counts
from imread_benchmark.plans.protocols.registry import SCRIPT_SUPPLY
from imread_benchmark.profile import answer as profile_answer
from imread_benchmark.profile.note import Fix, ScriptProfile
from imread_benchmark.profile.train.job import TrainingAnswer
from imread_benchmark.report import records, terminal
from imread_benchmark.report.console import make_console, paragraph
from imread_benchmark.report.records import Json

_UNMEASURED = dict.fromkeys(
    key + ending
    for key in ("ratio_to_ceiling", "td_share", "lost_share")
    for ending in ("", "_interval")
) | dict.fromkeys(("config_id", "protocol", "decoder", "threads", "settings", "images_per_second"))
"""The keys of a pipeline that a plan's `train-step` measures, and a profile does not."""


def answer_record(answer: TrainingAnswer) -> Json:
    profiled, sample = answer.profiled, answer.sample
    record: dict[str, Any] = profile_answer.answer_record(profiled)
    job, fix, profile = profiled.job, profiled.finding.fix, profiled.finding.note.profile
    return record | {
        "model": answer.model,
        "device": answer.device,
        "accelerator": answer.accelerator,
        "simulated": not answer.model,
        "claim": SCRIPT_SUPPLY.claim,
        "scope": SCOPES[SCRIPT_SUPPLY.claim],
        "diagnosis": _diagnosis(profile, record["diagnosis"]),
        "recommendation": _recommendation(fix, profile, record["fix"]) if fix else None,
        "plans": [stage.plan for stage in job.stages] if job else [],
        "sample": {
            "descriptor": sample.package.path,
            "found_files": sample.found,
            "found_files_is_estimate": sample.found_is_estimate,
            "sampled_files": sample.taken,
        },
        "run_counts": run_counts(job.outcomes if job else []),
        **records.problems_record(sample.exclusions, job.failed if job else [], []),
        "warnings": [*record["warnings"], *map(asdict, sample.warnings())],
    }


def _diagnosis(profile: ScriptProfile, seen: Json) -> Json | None:
    if not (wait := profile.wait):
        return None
    loader = profile.loaders[0]
    return _UNMEASURED | {
        **seen,
        "name": loader.dataset,
        "workers": loader.workers,
        "images_per_second": (loader.batch_size or 1) / (wait.wait_seconds + wait.compute_seconds),
        "lost_share": wait.share,
        "proven": None,
    }


def _recommendation(fix: Fix, profile: ScriptProfile, record: Json) -> Json | None:
    if not (fix.is_proven and (gain := fix.training_gain(profile))):
        return None
    return _UNMEASURED | {
        **records.config_record(fix.fixed.config),
        **{key: record[key] for key in ("changes", "psnr_db", "module")},
        "name": "apply",
        "ratio_to_present": gain,
        "won_back_share": 1 - 1 / gain,
        **dict.fromkeys(("interval", "won_back_share_interval", "python")),
    }


def print_answer(answer: TrainingAnswer, *, verbose: bool) -> None:
    console, sample = make_console(), answer.sample
    profile_answer.print_fix(answer.profiled)
    found = count_text(sample.found, "image", sample.found_is_estimate)
    step = f", and {answer.model} on {answer.accelerator or answer.device}" if answer.model else ""
    paragraph(console, f"A built-in script, on {sample.taken:,} of {found}{step}.", indent=0)
    terminal.print_exclusions(console, sample.exclusions)
    terminal.print_warnings(console, sample.warnings())
    if verbose and (job := answer.profiled.job):
        for outcome in job.outcomes:
            terminal.print_results(console, outcome.rows)
